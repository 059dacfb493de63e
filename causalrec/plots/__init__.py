"""Plots of fitted models: first their numbers, as plain values, and only then a drawing."""

from causalrec.plots.catalogue import Plots
from causalrec.plots.plot import Plot
from causalrec.plots.study import NotApplicable, Study

__all__ = ["NotApplicable", "Plot", "Plots", "Study"]
