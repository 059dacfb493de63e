"""Decides whether each query can be answered from the log, and by what formula."""

from causalrec.identify.findings import find
from causalrec.identify.paths import separated
from causalrec.identify.queries import identify
from causalrec.identify.verdict import Finding, Identification, Kind, Rule, Verdict

__all__ = ["Finding", "Identification", "Kind", "Rule", "Verdict", "find", "identify", "separated"]
