"""Opening a folder whose catalogue is of an earlier format, was lost, or is from a backup.

Few runs need this package, so its callers import it only when they do.
"""
