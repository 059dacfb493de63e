"""The plan: a graph's parameters, losses, update steps and served expressions."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from causalrec.plan.algebra import ONE
from causalrec.plan.ir import Invoke, Layer, Method, Value, walk
from causalrec.plan.structure import Factor
from causalrec.plan.tunes import Tunable
from causalrec.resolve.graph import SERVED, Graph
from causalrec.schema import Schema
from causalrec.syntax import tree


class RowSet(StrEnum):
    LOG = "log"
    RANDOM = "random"
    VALID = "valid"
    USERS = "users"
    ITEMS = "items"
    PAIRS = "pairs"
    UNLOGGED = "unlogged"
    SAMPLED = "log_and_negatives"
    """Logged rows, followed by the negatives drawn for them."""
    RANKED = "log_against_negatives"
    """Logged rows, each once beside every negative drawn for it."""
    FACTORED = "all_pairs"
    """Users on one side and items on the other, with no pair formed."""


@dataclass(frozen=True)
class Summand:
    """`value` comes from `term`, whose `label` and `weight` are part of it."""

    comment: str
    value: Value
    term: tree.Term | None = None
    label: Value | None = None
    weight: Value = ONE


@dataclass(frozen=True, eq=False)
class Objective:
    """The terms that share a set of rows. The method gives each row's loss."""

    method: Method
    summands: tuple[Summand, ...]
    rows: RowSet
    every: int = 1
    warmup: int = 0


@dataclass(frozen=True)
class Update:
    """How one layer moves in a stage. A `lookahead` layer follows that objective alone."""

    layer: Layer
    lr: float
    l2: float
    lookahead: Objective | None = None
    warmup: int = 0
    every: int = 1

    def is_due(self, step: int) -> bool:
        return step >= self.warmup and step % self.every == 0


@dataclass(frozen=True)
class Weight:
    """A term's weight on logged rows, the rows where it was clipped, and what the term trains."""

    method: Method
    clipped: Method | None
    layers: tuple[Layer, ...]


@dataclass(frozen=True)
class GateEM:
    """A stage that alternates a closed-form E-step with least squares.

    `rates` is set where the gate is one rate for each item or each user.
    """

    name: str
    comment: str
    users: Layer
    items: Layer
    gate: Method
    sd: float
    rates: Layer | None


@dataclass(frozen=True)
class Alternation:
    """Exact steps for a stage's losses. The numbers are the weights of a logged row, of a logged
    pair however many rows it has, and of an unlogged pair.
    """

    name: str
    users: Layer
    items: Layer
    per_row: float
    per_pair: float
    unlogged: float


@dataclass(frozen=True)
class Stage:
    """`steps`, where set, is exact. Otherwise `epochs` is a limit, and training may stop sooner.

    An epoch of a stage that `is_long` is dear, and has steps enough to slow down within it.
    """

    objectives: tuple[Objective, ...]
    updates: tuple[Update, ...]
    weights: tuple[Weight, ...]
    epochs: int
    steps: int | None = None
    repeat: int = 1
    em: GateEM | None = None
    alternation: Alternation | None = None
    is_long: bool = False

    @property
    def methods(self) -> tuple[Method, ...]:
        found = [
            self.em.gate if self.em else None,
            *(method for weight in self.weights for method in (weight.method, weight.clipped)),
            *(objective.method for objective in self.objectives),
            *(update.lookahead.method for update in self.updates if update.lookahead),
        ]
        return tuple(dict.fromkeys(filter(None, found)))


@dataclass(frozen=True)
class Observation:
    """Feeds rows to a layer that keeps a statistic or a sample. `whole` takes them all at once."""

    layer: Layer
    method: Method
    rows: RowSet
    whole: bool = False


@dataclass(frozen=True)
class Negatives:
    """`count` rivals for each row: unlogged items, or the user's other rows. They pass `test`."""

    count: int
    from_log: bool = False
    test: Method | None = None


@dataclass(frozen=True)
class Selection:
    """A written `select`: arithmetic on metrics, each with a method that weights the valid rows."""

    score: Value
    metrics: Mapping[Value, tuple[str, Method | None]]


@dataclass(frozen=True)
class Vectors:
    """Their inner product orders a user's items as the score does. If `is_score`, it equals it.

    `score`, where there is one, gives the score from that product and what `users` may read.
    """

    users: Method
    items: Method
    is_score: bool
    score: Method | None = None


@dataclass(frozen=True)
class Served:
    """`fan_out` is how many values of averaged nodes one row costs. An effect, or a score before
    its link, is not on the outcome's scale.
    """

    method: Method
    fan_out: int
    outcome: str | None
    on_outcome_scale: bool
    vectors: Vectors | None = None


@dataclass(frozen=True)
class Plan:
    """`methods` lists every method in reading order: mechanisms, queries, then training.

    `ranges` are the model's attributes that validation may set without retraining.
    `adjustable` is the served query at a chosen strength, where it takes a path out.
    """

    graph: Graph
    schema: Schema
    dim: int
    batch_size: int
    patience: int
    feature_l2: float
    layers: tuple[Layer, ...]
    ranges: Mapping[str, Tunable]
    methods: tuple[Method, ...]
    mechanisms: Mapping[Method, Factor]
    queries: Mapping[str, Served]
    adjustable: Served | None
    stages: tuple[Stage, ...]
    observations: tuple[Observation, ...]
    negatives: tuple[Negatives, ...]
    likelihood: Method | None
    selection: Selection | None

    @property
    def served(self) -> Served:
        return self.queries[SERVED]

    def with_solvers(self, estimator: str) -> str:
        """An estimator's name, with any solver that takes the place of gradient steps."""
        exact = (each for each in self.stages if each.em or each.alternation)
        names = {"EM" if each.em else "alternating least squares" for each in exact}
        return f"{estimator}, solved by {' and '.join(sorted(names))}" if names else estimator

    @property
    def lookups(self) -> int:
        """The rows of a batch, with their negatives."""
        return self.batch_size * (1 + sum(each.count for each in self.negatives))

    @property
    def takes_snapshots(self) -> bool:
        parts = walk(*(method.body for method in self.methods))
        return any(isinstance(part, Invoke) and part.past for part in parts)

    @property
    def row_sets(self) -> set[RowSet]:
        """Every set of rows that training reads."""
        return {rows for rows in RowSet if self.methods_on(rows)}

    def methods_on(self, rows: RowSet) -> list[Method]:
        return [each.method for each in self.objectives if each.rows is rows] + [
            each.method for each in self.observations if each.rows is rows
        ]

    @property
    def objectives(self) -> tuple[Objective, ...]:
        return tuple(
            dict.fromkeys(
                objective
                for stage in self.stages
                for objective in (*stage.objectives, *(each.lookahead for each in stage.updates))
                if objective
            )
        )
