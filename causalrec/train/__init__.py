"""Runs a plan's training steps on encoded rows, and chooses its settings on validation rows."""

from causalrec.train.backend import Backend
from causalrec.train.fit import Fitting
from causalrec.train.tables import Tables

__all__ = ["Backend", "Fitting", "Tables"]
