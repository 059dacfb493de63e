"""A comparison as one page that needs no other file."""

from causalrec.report.page import ComparisonReport

__all__ = ["ComparisonReport"]
