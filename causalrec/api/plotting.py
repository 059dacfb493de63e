"""The plots of one fitted model."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from causalrec.api.model import cutoffs
from causalrec.api.reading import read
from causalrec.evaluate import Protocol, evaluate, in_standard_order
from causalrec.plots import Plots, Study
from causalrec.plots.panels import Look
from causalrec.plots.study import Model
from causalrec.serve import Fit
from causalrec.tables import TableSource


class ModelPlots(Plots):
    """The plots that need only the model. Call it with rows to get those that need rows too."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._name = fit, Path(fit.runnable.plan.graph.source.name).stem
        super().__init__(Study([Model(self._name, Look.numbered(0), fit)]))

    def __call__(
        self,
        test: TableSource | None = None,
        *,
        log: TableSource | None = None,
        join: TableSource | Sequence[TableSource] = (),
        by: str | Sequence[str] = (),
        ks: int | Iterable[int] = (5, 10, 20),
        label: str | None = None,
        rank: str = "auto",
    ) -> Plots:
        protocol = Protocol(cutoffs(ks), label, rank)
        rows = None if test is None else in_standard_order(read(test, "the test table"))
        found = [] if rows is None else [evaluate(self._fit, rows, protocol)]
        joins = join if isinstance(join, list | tuple) else [join]
        study = Study(
            [Model(self._name, Look.numbered(0), self._fit, found)],
            rows,
            None if log is None else read(log, "the log"),
            [read(each, f"joined table {number}") for number, each in enumerate(joins, 1)],
            protocol,
        )
        return Plots(study, groupings(by))


def groupings(by: str | Sequence[str]) -> tuple[str, ...]:
    return (by,) if isinstance(by, str) else tuple(dict.fromkeys(by))
