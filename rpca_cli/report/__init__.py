"""A result folder as one self-contained HTML page."""

from rpca_cli.report.page import SIZE_LIMIT, Page, camera_page, survey_page

__all__ = ["SIZE_LIMIT", "Page", "camera_page", "survey_page"]
