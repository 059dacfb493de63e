"""Whether a log agrees with its graph, and can support the graph's queries."""

from causalrec.diagnose.checks import examine, quick_warnings
from causalrec.diagnose.result import Diagnosis

__all__ = ["Diagnosis", "examine", "quick_warnings"]
