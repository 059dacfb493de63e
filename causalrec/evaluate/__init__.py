"""Judges fitted models on test rows: one by itself, or several against baselines."""

from causalrec.evaluate.evaluation import Evaluation
from causalrec.evaluate.labels import Labels, labels_of
from causalrec.evaluate.measure import Protocol, evaluate, in_standard_order

__all__ = ["Evaluation", "Labels", "Protocol", "evaluate", "in_standard_order", "labels_of"]
