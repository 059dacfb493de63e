"""A fitted model: predict, recommend, evaluate and save."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import narwhals as nw
import numpy as np
import pyarrow as pa
import torch

from causalrec.api.notes import announce
from causalrec.api.reading import read
from causalrec.diagnostics import Diagnostic, UsageError
from causalrec.evaluate import Evaluation, Protocol, evaluate, in_standard_order
from causalrec.evaluate.strengths import StrengthSweep
from causalrec.layers import Compiled
from causalrec.render import cards
from causalrec.render.highlight import GraphCode, PythonCode
from causalrec.resolve.graph import SERVED
from causalrec.runs import load_fit, save_fit
from causalrec.schema import Owner
from causalrec.serve import Fit, predictions, recommendations
from causalrec.serve.desk import Desk
from causalrec.serve.lists import check_length
from causalrec.serve.results import unseen_ids
from causalrec.stream.team import Team
from causalrec.syntax import show
from causalrec.tables import Table, TableSource
from causalrec.tables.table import FrameKind

if TYPE_CHECKING:
    from causalrec.api.plotting import ModelPlots
    from causalrec.api.simulating import Simulation

_ID_LISTS = list | tuple | range | np.ndarray | pa.Array | pa.ChunkedArray
MOST_DESKS = 4
"""How many pairs of a query and a strength stay prepared."""


class FittedModel:
    """Results come in the kind of frame that was passed in, and otherwise in that of `frames`."""

    def __init__(self, fit: Fit, frames: FrameKind = "pandas", *, is_twin: bool = False) -> None:
        self.fit, self._frames, self._is_twin = fit, frames, is_twin
        self._desks: dict[tuple[str, float], Desk] = {}

    @property
    def module(self) -> Compiled:
        """The trained instance of the generated class."""
        self._desks = {}  # a change through a tensor's .data leaves no trace on it
        return self.fit.runnable.model

    @property
    def code(self) -> str:
        return PythonCode(self.fit.runnable.source)

    @property
    def graph_text(self) -> str:
        """The graph with every default and tuned value written out."""
        return GraphCode(show(self.fit.runnable.plan.graph.program))

    @property
    def record(self) -> dict[str, Any]:
        """How it was fitted: estimator, validation, trials, chosen values, rounds and weights."""
        return self.fit.record

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return self.fit.notes

    @property
    def plots(self) -> ModelPlots:
        """`plots.learning()` and its kin. `plots(test, log=log)` adds those that need rows."""
        from causalrec.api.plotting import ModelPlots

        return ModelPlots(self.fit)

    def predict(
        self,
        rows: TableSource,
        query: str = SERVED,
        *,
        strength: float = 1,
        interval: float = 0.9,
        parts: bool = False,
    ) -> Any:
        """The rows in their order, plus `score`. `strength` is the share of the correction.

        A model fitted with Pyro adds `low` and `high`, which hold `interval` of the posterior.
        `parts` adds the `part_` columns that make up the score, and what the correction `removed`.
        """
        table, fit = read(rows, "the table"), self.fit.at_strength(strength, query)
        scored = predictions(fit, table, query, interval, parts=parts, tell=_tell)
        self._announce_unseen(table, ("user", "item"))
        return table.like_rows(scored)

    def recommend(
        self,
        k: int = 20,
        users: TableSource | Sequence[object] | None = None,
        query: str = SERVED,
        *,
        strength: float = 1,
        candidates: TableSource | Sequence[object] | None = None,
        parts: bool = False,
        sharded: bool = False,
    ) -> Any:
        """Each user's best `k` items that are not logged for them. `users` is a list of ids, or a
        table of who to serve with any other columns that the query reads.

        `candidates` are the only items to rank: a list of ids, or a table of items. A table that
        also has the user's column gives each user their own. `parts` is as in `predict`.
        With `sharded`, which every process under torchrun must pass, they share the users out.
        """
        check_length(k)
        desk = self._desk(query, strength)
        only = users[0] if isinstance(users, list | tuple) and len(users) == 1 else None
        if candidates is None and not parts and (code := desk.code_of(only)):
            places, scores = desk.best_for(code, k)
            if len(places):
                return desk.frame(code, places, scores)
        asking, offered = self._table_of(users, "user"), self._table_of(candidates, "item")
        team = Team.joined(desk.fit.runnable.device.type) if sharded else Team()
        found = recommendations(
            desk, asking, k, _tell, candidates=offered, parts=parts, spread=team.spread
        )
        if offered is not None:
            self._announce_unseen(offered, ("item",) if asking is not None else ("user", "item"))
        if asking is not None:
            self._announce_unseen(asking, ("user",))
        given = (each for each in (asking, offered) if each is not None)
        return next(given, Table("the lists", found, self._frames)).like(found)

    def top(
        self, user: object, k: int = 20, query: str = SERVED, *, strength: float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """One user's list from `recommend`, as arrays of item ids and of scores."""
        check_length(k)
        desk = self._desk(query, strength)
        if code := desk.code_of(user):
            places, scores = desk.best_for(code, k)
            return desk.item_ids[places], scores
        asking = self._table_of([user], "user")
        assert asking is not None
        found = recommendations(desk, asking, k, _tell)
        self._announce_unseen(asking, ("user",))
        return found[self.fit.encoder.item_column].to_numpy(), found["score"].to_numpy()

    def evaluate(
        self,
        test: TableSource,
        ks: int | Iterable[int] = (5, 10, 20),
        *,
        label: str | None = None,
        rank: str = "auto",
        query: str = SERVED,
        propensity: str | None = None,
        strength: float = 1,
    ) -> Evaluation:
        """Metrics with intervals. `rank` is "rows", "catalogue", or "auto": the catalogue where
        every test row is a positive. `propensity` names a column of logged propensities.
        """
        protocol = Protocol(cutoffs(ks), label, rank, query, propensity)
        table = in_standard_order(read(test, "the test table"))
        evaluation = evaluate(self.fit.at_strength(strength, query), table, protocol)
        self._announce_unseen(table, ("user", "item"))
        announce(evaluation.notes)
        return evaluation

    def sweep(
        self,
        test: TableSource,
        strengths: Iterable[float] = (0, 0.25, 0.5, 0.75, 1),
        ks: int | Iterable[int] = (5, 10, 20),
        *,
        label: str | None = None,
        rank: str = "auto",
        propensity: str | None = None,
    ) -> StrengthSweep:
        """`evaluate` at each strength of the correction: accuracy against coverage."""
        fits = {float(strength): self.fit.at_strength(strength) for strength in strengths}
        protocol = Protocol(cutoffs(ks), label, rank, SERVED, propensity)
        table = in_standard_order(read(test, "the test table"))
        self._announce_unseen(table, ("user", "item"))
        return StrengthSweep({each: evaluate(fit, table, protocol) for each, fit in fits.items()})

    def simulate(self, rows: int | None = None, *, seed: int = 0, bias: float = 1.0) -> Simulation:
        """A look-alike of the log, with its ids, drawn from the fitted mechanisms."""
        from causalrec.api.simulating import simulate, world_like

        return simulate(world_like(self.fit, rows, seed, bias), self._frames)

    def update(
        self,
        log: TableSource,
        *,
        random: TableSource | None = None,
        valid: TableSource | None = None,
        join: TableSource | Sequence[TableSource] = (),
        seed: int = 0,
        progress: bool = True,
        checkpoints: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> FittedModel:
        """A new model that has also learned from `log`: new rows, or the whole log with them."""
        from causalrec.api.updating import update_model

        return update_model(
            self,
            log,
            random=random,
            valid=valid,
            join=join,
            seed=seed,
            progress=progress,
            checkpoints=checkpoints,
            resume=resume,
        )

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Of the processes that fitted this model under torchrun, only the first writes."""
        if not self._is_twin:
            save_fit(self.fit, Path(folder).expanduser(), overwrite=overwrite)

    def export(
        self, folder: str | os.PathLike[str], query: str = SERVED, *, overwrite: bool = False
    ) -> dict[str, Any]:
        """Write the files that serve without this package, and give their manifest."""
        from causalrec.api.exporting import export_model

        return export_model(self.fit, folder, overwrite, query)

    def _desk(self, query: str, strength: float) -> Desk:
        desk = self._desks.get((query, strength))
        if desk is None or not desk.is_current(self.fit):
            desk = Desk(self.fit, query, strength, self._frames)
            # A new dict, so that another thread never sees one that is changing.
            kept = list(self._desks.items())[1 - MOST_DESKS :]
            self._desks = {**dict(kept), (query, strength): desk}
        return desk

    def _table_of(self, ids: Any, owner: Owner) -> Table | None:
        """A table of users or items, from either a table or a list of their ids."""
        if ids is None:
            return None
        what = "users" if owner == "user" else "candidates"
        is_series = nw.dependencies.is_into_series(ids) or nw.dependencies.is_pandas_index(ids)
        if not (is_series or isinstance(ids, _ID_LISTS)):
            return read(ids, f"the table of {what}")
        column = self.fit.encoder.user_column if owner == "user" else self.fit.encoder.item_column
        if column is None:
            raise UsageError("the graph has no user ids", "pass a table of the contexts to serve")
        if not len(ids):
            raise UsageError(f"the list of {what} is empty")
        try:
            cells = pa.array(ids)
        except (pa.ArrowException, OverflowError):  # mixed types, or integers past 64 bits
            cells = pa.array([None if each is None else str(each) for each in ids])
        return Table(f"the list of {what}", pa.table({column: cells}), self._frames)

    def _announce_unseen(self, table: Table, owners: Sequence[str]) -> None:
        for owner, count in unseen_ids(self.fit, table).items():
            if count and owner in owners:
                ids = f"{count:,} {owner} ids" if count > 1 else f"1 {owner} id"
                message = f"{table.name} has {ids} that training never saw"
                hint = f"such an id is scored as the average {owner}"
                announce([Diagnostic("warning", message, hint=hint)])

    def __repr__(self) -> str:
        title, facts = self._summary()
        return "\n".join([title, *(f"  {name:<11}{fact}" for name, fact in facts.items() if fact)])

    def _repr_html_(self) -> str:
        return cards.fitted(self.fit.runnable.plan.graph, *self._summary(), self.code, self.notes)

    def _summary(self) -> tuple[str, dict[str, object]]:
        record = self.record
        values = ", ".join(f"{name} = {value:g}" for name, value in record["values"].items())
        facts = {
            "estimator": record["estimator"],
            "validation": record.get("validation"),
            "trials": len(record.get("trials", ())),
            "score": record.get("validation_score") is not None
            and f"{record['validation_score']:.4f}",
            "chosen": values,
        }
        name = self.fit.runnable.plan.graph.source.name
        return f"{name}, fitted on {self.fit.encoder.schema.rows:,} rows", facts


def load_run(
    folder: str | os.PathLike[str],
    device: str = "cpu",
    *,
    frames: FrameKind = "pandas",
    modules: Mapping[str, torch.nn.Module] | None = None,
) -> FittedModel:
    """A run holds weights but no code, so a graph's own `modules` are passed again."""
    if frames not in get_args(FrameKind):
        raise UsageError(f"there are no {frames} frames", "use pandas, polars or arrow")
    check_device(device)
    return FittedModel(load_fit(Path(folder).expanduser(), device, modules), frames)


def _tell(note: Diagnostic) -> None:
    announce([note])


def cutoffs(ks: int | Iterable[int]) -> tuple[int, ...]:
    return tuple(ks) if isinstance(ks, Iterable) else (ks,)


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise UsageError(f"the device {device} is not available", "use cpu") from None
