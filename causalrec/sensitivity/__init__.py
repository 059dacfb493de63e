"""How strong a hidden confounder would have to be to overturn a backdoor answer."""

from causalrec.sensitivity.analysis import analyse
from causalrec.sensitivity.question import question_of
from causalrec.sensitivity.result import Benchmark, Check, Sensitivity

__all__ = ["Benchmark", "Check", "Sensitivity", "analyse", "question_of"]
