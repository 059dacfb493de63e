"""The language's vocabulary: each function's signature and where it is legal, and each setting."""

import math
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto

from causalrec.syntax import limits


class Kind(Enum):
    """What an expression stands for. The values are the words that messages use."""

    VALUE = "a value"
    TEXT = "text"
    DISTRIBUTION = "a distribution"
    ROWS = "a set of rows"
    UNKNOWN = "already reported as wrong"


class Place(Flag):
    COLUMN = auto()
    MECHANISM = auto()
    QUERY = auto()
    TRAINING = auto()
    SELECT = auto()
    MODEL = MECHANISM | QUERY | TRAINING | SELECT


class Takes(Enum):
    """An argument that is more particular than a `Kind`."""

    MODEL = "a node or a distribution"
    COPYABLE = "a node, a distribution or a learned value"
    NODE = "a measured node"
    USER = "the user node"
    ITEM = "the item node"
    SIDE = "the user or the item node"
    STAGED = "a node bound to popularity(..., over=...)"
    COLUMN = "a column"
    BOUND = "a plain number"


@dataclass(frozen=True)
class Range:
    """The numbers that are allowed. A `fixed` one is known before any row is read."""

    words: str
    low: float
    high: float = math.inf
    whole: bool = False
    fixed: bool = True
    limit: float = math.inf
    """Past this, a number makes sense but no machine could hold its model."""

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high and (isinstance(value, int) or not self.whole)


COUNT = Range("a whole number of at least 1", 1, whole=True)
WHOLE = Range("a whole number of at least 0", 0, whole=True)
WIDTH = replace(COUNT, limit=limits.WIDTH)
POSITIVE = Range("a number above 0", math.ulp(0))
NOT_NEGATIVE = Range("a number of at least 0", 0)
PROBABILITY = Range("a number from 0 to 1", 0, 1, fixed=False)
SPREAD = Range("a number above 0", math.ulp(0), fixed=False)

Accepts = Kind | Takes | Range

# A parameter's name says what it accepts. Any other name accepts a value.
_ACCEPTS: dict[str, Accepts] = {
    **dict.fromkeys(("stages", "part", "of", "n", "k"), COUNT),
    **dict.fromkeys(("dim", "out", "hidden"), WIDTH),
    **dict.fromkeys(("probability", "rate", "keep"), PROBABILITY),
    **dict.fromkeys(("rows", "on"), Kind.ROWS),
    **dict.fromkeys(("name", "sep"), Kind.TEXT),
    **dict.fromkeys(("column", "over"), Takes.COLUMN),
    **dict.fromkeys(("lowest", "highest"), Takes.BOUND),
    "experts": replace(COUNT, limit=limits.LAYERS),
    "layers": replace(WHOLE, limit=limits.LAYERS),
    "l2": NOT_NEGATIVE,
    "damping": NOT_NEGATIVE,
    "p": POSITIVE,
    "sd": SPREAD,
    "model": Takes.MODEL,
    "original": Takes.COPYABLE,
    "user": Takes.USER,
    "item": Takes.ITEM,
    "user_or_item": Takes.SIDE,
    "popularity": Takes.STAGED,
}


@dataclass(frozen=True)
class Signature:
    """`usage` is the one definition: `x?` is optional, `...` repeats, and `dim=` is a keyword."""

    usage: str
    places: Place
    result: Kind = Kind.VALUE

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]

    @property
    def positional(self) -> tuple[str, ...]:
        return tuple(word.rstrip("?") for word in self._words if word[-1] not in "=.")

    @property
    def keywords(self) -> tuple[str, ...]:
        return tuple(word[:-1] for word in self._words if word.endswith("="))

    @property
    def fewest(self) -> int:
        return sum(word[-1] not in "=.?" for word in self._words)

    @property
    def most(self) -> float:
        return math.inf if "..." in self._words else len(self.positional)

    def accepts(self, parameter: str) -> Accepts:
        if parameter == "by" and self.places is Place.COLUMN:
            return Takes.NODE
        return _ACCEPTS.get(parameter, Kind.VALUE)

    @property
    def _words(self) -> list[str]:
        return self.usage.partition("(")[2].rstrip(")").replace(",", " ").split()


def _table(places: Place, *usages: str, result: Kind = Kind.VALUE) -> dict[str, Signature]:
    signatures = (Signature(usage, places, result) for usage in usages)
    return {signature.name: signature for signature in signatures}


_CURVES = "sigmoid tanh relu elu softplus exp log log2 log1p sqrt abs"
_ANYWHERE = Place.COLUMN | Place.MODEL

ELEMENTWISE = _table(_ANYWHERE, *(f"{name}(x)" for name in _CURVES.split()), "clip(x, low, high)")
POPULARITY = _table(_ANYWHERE, "popularity(user_or_item, over=, stages=)")
DERIVED = POPULARITY | _table(Place.MODEL, "forecast(popularity)", "last(popularity, k?)")
LEARNED = _table(
    Place.MODEL,
    "bias(x?, out=, l2=)",
    "table(x, ..., l2=)",
    "embed(x, dim=, l2=)",
    "linear(x, ..., out=, l2=)",
    "dot(a, b, dim=, l2=)",
    "fm(x, ..., out=, dim=, l2=)",
    "mlp(x, ..., out=, hidden=, layers=, l2=)",
    "ncf(user, item, l2=)",
    "dcn(x, ..., out=, layers=, l2=)",
    "mmoe(x, ..., out=, experts=, l2=)",
    "lightgcn(user, item, layers=, dim=, unit=, l2=)",
    "ease(user, item, l2=, damping=)",
    "module(name, x, ..., out=, l2=)",
)
DISTRIBUTIONS = _table(
    Place.MODEL,
    "bernoulli(probability?, logit=)",
    "normal(mean, sd=)",
    "categorical(probabilities?, logit=)",
    "ranking(score)",
    result=Kind.DISTRIBUTION,
)
STATISTICS = _table(
    Place.MODEL,
    *(f"{name}(x, on=, by=)" for name in ("mean", "std", "min", "max", "share", "minmax")),
    "count(x?, on=, by=)",
)

MODEL_FUNCTIONS = (
    ELEMENTWISE
    | DERIVED
    | LEARNED
    | DISTRIBUTIONS
    | STATISTICS
    | _table(Place.MODEL, "stop(x)", "mask(x, rate)", "batchnorm(x)")
    | _table(Place.MODEL, "cosine(a, b)", "norm(x, p=)", "sqnorm(x)", "kl(a, b)")
    | _table(Place.MODEL, "pred(model)", "score(model)", "copy(original)")
    | _table(Place.MODEL, "tune(lowest, highest)")
    | _table(Place.MODEL, "sample(rows, n?, keep=)", result=Kind.ROWS)
    | _table(Place.MODEL & ~Place.QUERY, "shuffle(x)", "rival(x)", "snapshot(x)", "dcor(a, b)")
    | _table(Place.TRAINING | Place.SELECT, "loss(model, label?)")
    | _table(Place.SELECT, "auc(rows)", "ndcg(rows)", "mse(rows)")
)
COLUMN_FUNCTIONS = (
    ELEMENTWISE
    | POPULARITY
    | _table(
        Place.COLUMN,
        "logged(user, item)",
        "history(user_or_item, column?, over=, part=, of=)",
        "bucket(x, n)",
        "category(x)",
        "number(x)",
        "position(x)",
        "tags(x, sep=)",
        *(f"{name}(x, by=)" for name in ("mean", "std", "min", "max")),
    )
)

ONE_OR_THE_OTHER = {
    "bernoulli": ("probability", "logit"),
    "categorical": ("probabilities", "logit"),
    "sample": ("n", "keep"),
}
"""The functions that need exactly one of two optional arguments."""

ROW_SETS = ("log", "random", "valid", "pairs", "unlogged", "users", "items")
BUILT_INS = dict.fromkeys(ROW_SETS, Kind.ROWS) | dict.fromkeys(
    ("missing", "epoch", "dim"), Kind.VALUE
)
EFFECTS = ("TE", "NDE", "NIE")
SOLVERS = ("em", "gradient")

# `solver` takes one of SOLVERS, and `negatives` also takes a set of rows.
SETTINGS: dict[str, Range | None] = {
    **dict.fromkeys(("epochs", "steps", "batch_size", "patience", "negatives"), COUNT),
    "dim": WIDTH,
    "lr": POSITIVE,
    "l2": NOT_NEGATIVE,
    "feature_l2": NOT_NEGATIVE,
    "solver": None,
}
OPTIONS: dict[str, Range | None] = {
    **dict.fromkeys(("steps", "epochs", "repeat", "every"), COUNT),
    "warmup": WHOLE,
    "lr": POSITIVE,
    "l2": NOT_NEGATIVE,
    "solver": None,
}
