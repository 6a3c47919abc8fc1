"""A result folder's pages: as one HTML file to mail, as a complete site, or for `rpca review` to serve."""

from rpca_cli.outputs.report.frame_images import Status
from rpca_cli.outputs.report.single_file import SIZE_LIMIT, render_single_file
from rpca_cli.outputs.report.site import INDEX, Site
from rpca_cli.outputs.report.writing import Report, Workers

__all__ = ["INDEX", "SIZE_LIMIT", "Report", "Site", "Status", "Workers", "render_single_file"]
