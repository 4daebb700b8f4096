"""The review page: one HTML file that needs no server and no network."""

from fscal.review.page import REPORT_FILE, write_report

__all__ = ["REPORT_FILE", "write_report"]
