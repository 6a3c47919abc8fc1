"""A result folder's facts, in one SQLite file. No SQL stands outside this package."""

from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.label_rows import Kind, Label
from rpca_cli.results.catalogue.results import Results
from rpca_cli.results.catalogue.rows import Copy, StoredEvent, StoredFrame

__all__ = ["Catalogue", "Copy", "Kind", "Label", "Results", "StoredEvent", "StoredFrame"]
