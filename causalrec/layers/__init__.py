"""The layer library: all that a generated model imports besides torch."""

from causalrec.layers.alternating import alternate
from causalrec.layers.backbones import (
    BatchNorm,
    CrossNetwork,
    Experts,
    FactorisationMachine,
    Supplied,
    Tower,
)
from causalrec.layers.compiled import UNSEEN, Compiled, held
from causalrec.layers.convolution import GraphConvolution
from causalrec.layers.draws import bernoulli_draws, categorical_draws, normal_draws
from causalrec.layers.em import Gate, GatedFactors
from causalrec.layers.features import Features
from causalrec.layers.functions import (
    columns,
    cosine,
    dcor,
    dot,
    kl,
    mask,
    norm,
    shuffle,
    sqnorm,
    sum_of_squares,
)
from causalrec.layers.interactions import Interactions
from causalrec.layers.item_regression import ItemRegression
from causalrec.layers.lookups import Bias, Crossed, Embedding, Intercept, Levels
from causalrec.layers.losses import (
    bernoulli_chance,
    bernoulli_loss,
    categorical_loss,
    density,
    gated_loss,
    logit,
    normal_loss,
    ranking_loss,
    squared_loss,
)
from causalrec.layers.networks import MLP, Given, Linear, Measured
from causalrec.layers.population import Population
from causalrec.layers.statistics import Statistic, batch_statistic

__all__ = [
    "MLP",
    "UNSEEN",
    "BatchNorm",
    "Bias",
    "Compiled",
    "CrossNetwork",
    "Crossed",
    "Embedding",
    "Experts",
    "FactorisationMachine",
    "Features",
    "Gate",
    "GatedFactors",
    "Given",
    "GraphConvolution",
    "Interactions",
    "Intercept",
    "ItemRegression",
    "Levels",
    "Linear",
    "Measured",
    "Population",
    "Statistic",
    "Supplied",
    "Tower",
    "alternate",
    "batch_statistic",
    "bernoulli_chance",
    "bernoulli_draws",
    "bernoulli_loss",
    "categorical_draws",
    "categorical_loss",
    "columns",
    "cosine",
    "dcor",
    "density",
    "dot",
    "gated_loss",
    "held",
    "kl",
    "logit",
    "mask",
    "norm",
    "normal_draws",
    "normal_loss",
    "ranking_loss",
    "shuffle",
    "sqnorm",
    "squared_loss",
    "sum_of_squares",
]
