"""Runs generated code: on rows, and on every item for a user."""

from causalrec.serve.fitted import Fit
from causalrec.serve.results import predictions, recommendations
from causalrec.serve.running import Runnable, inputs_of
from causalrec.serve.scoring import score_catalogue, score_rows, top_items

__all__ = [
    "Fit",
    "Runnable",
    "inputs_of",
    "predictions",
    "recommendations",
    "score_catalogue",
    "score_rows",
    "top_items",
]
