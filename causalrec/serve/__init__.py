"""Runs generated code: on rows, and on every item for a user."""

from causalrec.serve.catalogue import top_items
from causalrec.serve.fitted import Fit
from causalrec.serve.lists import recommendations
from causalrec.serve.results import predictions
from causalrec.serve.running import Runnable, inputs_of
from causalrec.serve.scoring import score_catalogue, score_rows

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
