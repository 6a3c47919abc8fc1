"""The only code that writes: atomic files, the model format, tables and result folders."""
