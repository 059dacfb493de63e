"""Every metric that a model and a test table define."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec import metrics
from causalrec.diagnostics import DataError, Diagnostic, UsageError
from causalrec.evaluate.answers import Answers
from causalrec.evaluate.evaluation import Evaluation
from causalrec.evaluate.labels import Labels, labels_of, predicts
from causalrec.evaluate.lists import Ids, Lists
from causalrec.evaluate.policy import Overlap, propensities_of, ranking_value
from causalrec.metrics import Measured
from causalrec.metrics.arrays import Floats
from causalrec.resolve.graph import SERVED
from causalrec.serve import Fit, inputs_of
from causalrec.serve.results import query_named, scores_of, unseen_ids
from causalrec.tables import Table
from causalrec.tables.cells import plain

RANKS = ("auto", "rows", "catalogue")
BY_POPULARITY = ("auc", "mse", "recall", "ndcg")
Metrics = dict[str, Measured]


@dataclass(frozen=True)
class Protocol:
    """How to judge a model."""

    ks: Sequence[int] = (5, 10, 20)
    label: str | None = None
    rank: str = "auto"
    query: str = SERVED
    propensity: str | None = None

    def __post_init__(self) -> None:
        if self.rank not in RANKS:
            raise UsageError(f"cannot rank {self.rank}", f"use one of {', '.join(RANKS)}")
        if not len(self.ks) or not all(isinstance(k, Integral) and k >= 1 for k in self.ks):
            raise UsageError(f"each k must be a whole number from 1, not {list(self.ks)}")


def in_standard_order(test: Table) -> Table:
    """Rounding depends on a row's place in its batch, and could otherwise break ties either way."""
    columns = [plain(each) for each in test.arrow.columns if not pa.types.is_nested(each.type)]
    keys = {
        str(place): cells
        for place, cells in enumerate(columns)
        if not pa.types.is_null(cells.type) and not isinstance(cells.type, pa.BaseExtensionType)
    }
    if not keys:
        return test
    return test.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))


def evaluate(fit: Fit, test: Table, protocol: Protocol, labels: Labels | None = None) -> Evaluation:
    """`labels`, where given, stand in for the model's own, so that several are judged alike."""
    return _Measuring(fit, test, protocol, labels).run()


class _Measuring:
    def __init__(self, fit: Fit, test: Table, protocol: Protocol, labels: Labels | None) -> None:
        self.fit, self.test, self.protocol = fit, test, protocol
        self.graph, self.served = fit.runnable.plan.graph, query_named(fit, protocol.query)
        self.ids = Ids.of(fit, test)
        self.labels = labels or labels_of(fit, self.served, test, protocol.label)
        self.on_scale = predicts(fit, self.served, test, self.labels)
        self.ks = sorted(set(map(int, protocol.ks)))
        self.rank = self._rank()

    def run(self) -> Evaluation:
        values, overlap = self._value()
        has_lists = self.rank == "catalogue" or overlap or self._follows_from_ids()
        answers = Answers(
            self.ids,
            self.labels,
            self.rank,
            self.ks,
            self.on_scale,
            None if self.labels.are_all_positive else self.scores,
            Lists.of(self.fit, self.served, self.test, self.ids, self.ks[-1])
            if has_lists
            else None,
        )
        measured = self._by_popularity(answers)
        if not measured:
            raise DataError(
                f"every row of {self.test.name} is a positive, so no order of them is wrong",
                "rank the whole catalogue with --rank catalogue, or choose another --label",
            )
        if has_lists:
            measured |= dict(self._spread(answers))
        unseen = unseen_ids(self.fit, self.test)
        return Evaluation(
            measured=measured | values,
            rows=len(self.test),
            users=0 if self.ids.users is None else len(np.unique(self.ids.users)),
            label=self.labels.text,
            query=self.protocol.query,
            rank=self.rank,
            unseen_users=unseen.get("user", 0),
            unseen_items=unseen.get("item", 0),
            overlap=overlap,
            notes=tuple(self._notes(overlap)),
            answers=answers,
        )

    def _rank(self) -> str | None:
        rank = self.protocol.rank
        if rank == "auto":
            rank = "catalogue" if self.graph.item and self.labels.are_all_positive else "rows"
        if rank == "rows":
            return None if self.ids.users is None else rank
        self._require_item()
        return rank

    def _require_item(self) -> None:
        if (column := self.fit.encoder.item_column) is None:
            raise UsageError("the graph has no item, so it has no ranking to judge")
        self.test.header(column)

    def _follows_from_ids(self) -> bool:
        owners = self.fit.encoder.schema.owners
        has_ids = self.ids.users is not None and self.ids.items is not None
        return has_ids and all(name in owners for name in inputs_of(self.served.method))

    @cached_property
    def scores(self) -> Floats:
        return scores_of(self.fit, self.test, self.served).double().numpy()

    def _by_popularity(self, answers: Answers) -> Metrics:
        measured = answers.within(np.ones(len(self.test), dtype=bool))
        if (in_head := self.ids.in_head(self.fit)) is None:
            return measured
        return measured | {
            f"{name}/{part}": value
            for part, kept in (("head", in_head), ("tail", ~in_head))
            for name, value in answers.within(kept).items()
            if name.partition("@")[0] in BY_POPULARITY
        }

    def _spread(self, answers: Answers) -> Iterator[tuple[str, Measured]]:
        items, size = answers.listed, self.fit.encoder.schema.items
        for k in self.ks:
            yield f"coverage@{k}", metrics.coverage(items[:, :k], size)
            yield f"gini@{k}", metrics.gini(items[:, :k], size)

    def _value(self) -> tuple[Metrics, Overlap | None]:
        column = self.protocol.propensity
        if column is not None:
            self._require_item()
        if self.ids.items is None or self.labels.are_all_positive:
            return {}, None
        if (propensities := propensities_of(self.fit, self.test, column)) is None:
            return {}, None
        return ranking_value(
            self.fit,
            self.served,
            self.test,
            self.ids,
            rewards=self.labels.values,
            propensities=propensities,
            scores=self.scores,
            on_scale=self.on_scale,
        )

    def _notes(self, overlap: Overlap | None) -> Iterator[Diagnostic]:
        if self.rank == "catalogue":
            wanted = self.labels.positives()
            sides = {k: v[wanted] for k, v in vars(self.ids).items() if v is not None}
            if replace(self.ids, **sides).repeat_the_log(self.fit):
                yield Diagnostic(
                    "warning",
                    f"some positives in {self.test.name} are already logged for their user, so no "
                    "list can hold them, and they count as misses",
                )
        if self.protocol.propensity and self.labels.are_all_positive:
            message = f"every row of {self.test.name} is a positive, so no policy can be valued"
            yield Diagnostic("warning", message, hint="that needs the unclicked impressions too")
        if overlap and overlap.is_thin:
            yield Diagnostic(
                "warning",
                f"{overlap.matched_rows:,} test rows show the item that the model would, and "
                f"{overlap.rewarded_rows:,} of them have a reward: too few to trust ips, snips or "
                "dr, whose intervals are then too narrow",
            )
