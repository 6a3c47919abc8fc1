"""The experiments of the two papers, rerun through the public Python functions."""
