"""Draws tables from a graph, in a world whose truth is known."""

from causalrec.simulate.datasets import Datasets, draw_datasets
from causalrec.simulate.sizes import Sizes
from causalrec.simulate.types import assume_marginals, learn_marginals
from causalrec.simulate.world import World

__all__ = ["Datasets", "Sizes", "World", "assume_marginals", "draw_datasets", "learn_marginals"]
