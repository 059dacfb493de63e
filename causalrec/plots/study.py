"""The models that are plotted together, and the rows that there are to plot them on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from causalrec.diagnostics import UsageError
from causalrec.encode import Rows
from causalrec.evaluate import Evaluation, Protocol
from causalrec.evaluate.comparison import Comparison, Contender
from causalrec.metrics.arrays import Indices
from causalrec.plots.panels import Look
from causalrec.serve import Fit
from causalrec.tables import Table

MOST_LOG_ROWS = 100_000


class NotApplicable(UsageError):
    """The graph, the plan or the data gives this plot nothing to show."""


@dataclass(frozen=True, eq=False)
class Model:
    """`fit` is the first seed's. `evaluations` has one for each seed, or none without test rows."""

    name: str
    look: Look
    fit: Fit
    evaluations: Sequence[Evaluation] = ()
    is_given: bool = True

    @classmethod
    def of(cls, contender: Contender, number: int) -> "Model":
        assert contender.fit
        look = Look.numbered(number)
        return cls(contender.name, look, contender.fit, contender.evaluations, contender.is_given)

    def encoded(self, log: Table) -> Rows:
        encoder = self.fit.encoder
        rows = encoder.encode(log, encoder.schema.types, events=True)
        return rows.to(self.fit.runnable.device)


@dataclass(frozen=True, eq=False)
class Study:
    models: Sequence[Model]
    test: Table | None = None
    log: Table | None = None
    joins: Sequence[Table] = ()
    protocol: Protocol = field(default_factory=Protocol)
    comparison: Comparison | None = None

    @classmethod
    def of(cls, found: Comparison) -> "Study":
        models = [Model.of(each, number) for number, each in enumerate(found.contenders)]
        tables = found.training
        return cls(models, found.test, tables.log, tables.joins, found.protocol, found)

    @property
    def given(self) -> Iterator[Model]:
        return (each for each in self.models if each.is_given)

    @property
    def evaluation(self) -> Evaluation:
        """The first model's, whose label and ranking all share."""
        self.require_test()
        return self.models[0].evaluations[0]

    @property
    def metric(self) -> str:
        return self.comparison.metric if self.comparison else self.evaluation.usual_metric

    def require_test(self) -> Table:
        if self.test is None:
            raise NotApplicable("this plot needs test rows", "pass them, as in model.plots(test)")
        return self.test

    @cached_property
    def log_sample(self) -> Table:
        if self.log is None:
            raise NotApplicable("this plot needs the log", "pass it, as in model.plots(log=log)")
        return self.log.take(some_of(len(self.log), MOST_LOG_ROWS))


def some_of(count: int, most: int) -> Indices:
    """At most so many of the numbers below `count`, ascending, and always the same ones."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
