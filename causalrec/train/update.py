"""Takes new rows, users and items into a fitted model, starting from its weights."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

import torch
from torch import Tensor

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import Encoder, Rows, growing
from causalrec.layers import Interactions
from causalrec.plan import Plan, RowSet, build_plan
from causalrec.plan.plan import Stage
from causalrec.serve import Fit
from causalrec.syntax import show
from causalrec.train.carrying import carry
from causalrec.train.data import TrainingData
from causalrec.train.folding import check_foldable, fold_in
from causalrec.train.memory import check_memory
from causalrec.train.needs import unclicked_rows
from causalrec.train.runner import Runner, gone_back
from causalrec.train.schedule import CLOSING_PACE, Course
from causalrec.train.summary import weight_reports
from causalrec.train.tables import Tables
from causalrec.train.trainer import Trained

SLOWING = (0.5, 0.25, 0.125)
FEWEST_ROUNDS, FEWEST_EXACT_ROUNDS = 4, 2
"""A new id starts from nothing, however small the share of the new rows."""
OF_THE_EARLIER_WEIGHTS = ("validation", "validation_score", "diverged")


class Way(StrEnum):
    """Where the earlier rows come from, which decides what can be learned."""

    WHOLE = "the log holds the earlier rows too"
    REBUILT = "the earlier rows were rebuilt from the run's pairs"
    FOLDED = "only new ids were learned"


@dataclass
class Updating:
    earlier: Fit
    tables: Tables
    runner: Runner
    _notes: list[Diagnostic] = field(default_factory=list)

    def run(self) -> Fit:
        earlier, graph = self.earlier, self.earlier.runnable.plan.graph
        self._check()
        fingerprints, way = self.tables.fingerprints(), self._way()
        run = {"graph": show(graph.program), "data": earlier.record["data"]}
        run |= {"seed": earlier.record["seed"], "updates": earlier.record.get("updates", [])}
        self.runner.open({"data": fingerprints, "earlier run": run})
        tables = self._with_earlier_rows() if way is Way.REBUILT else self.tables
        training = [each for each in (tables.log, tables.random) if each is not None]
        learned = growing.learn_after(earlier.encoder.learned, graph, training, tables.joins)
        if way is Way.FOLDED:
            learned = growing.extended(earlier.encoder.learned, learned)
        encoder = Encoder(graph, learned)
        self._notes += [*encoder.notes, *unclicked_rows(graph, self.tables.log)]
        plan = build_plan(graph, encoder.schema)
        data = tables.encode(encoder, plan, self.runner.device)
        check_memory(graph, plan, data, 1, self.runner.modules)
        if tables.valid is not None and RowSet.VALID not in plan.row_sets:
            self._notes.append(Diagnostic("note", "an update has no use for validation rows"))
        with torch.random.fork_rng(devices=[] if self.runner.device == "cpu" else None):
            trained = self._train(plan, data, way)
            runnable = self.runner.finished(trained)
            weights = list(weight_reports(runnable, data))
        before, after = earlier.encoder.schema, encoder.schema
        update = {
            "way": way.value,
            "seed": self.runner.seed,
            "data": fingerprints,
            "rows": after.rows - before.rows,
            "users": after.users - before.users,
            "items": after.items - before.items,
            "rounds": len(trained.rounds),
        }
        record = {k: v for k, v in earlier.record.items() if k not in OF_THE_EARLIER_WEIGHTS}
        record |= {"weights": weights, "updates": [*record.get("updates", ()), update]}
        return Fit(runnable, encoder, *self._summary(data, way), record, tuple(self._notes))

    def _check(self) -> None:
        encoder, log = self.earlier.encoder, self.tables.log
        if not (encoder.user_column and encoder.item_column):
            message = "an update adds users and items, and this run's graph does not have both"
            raise DataError(message, "fit the run's graph.cgraph again on all rows")
        if not len(log):
            raise DataError(f"{log.name} has no rows")
        for column in (encoder.user_column, encoder.item_column):
            log.header(column)
        joined = sum(name.startswith("join") for name in self.earlier.record["data"])
        if joined != len(self.tables.joins):
            raise DataError(
                f"the run was fitted with {joined} joined tables, not {len(self.tables.joins)}",
                "pass the same ones with --join, listing earlier ids as well as new ones",
            )

    def _way(self) -> Way:
        earlier, log, plan = self.earlier, self.tables.log, self.earlier.runnable.plan
        seen, counts, schema = earlier.seen, earlier.item_counts, earlier.encoder.schema
        assert seen is not None and counts is not None
        users, items = _codes(earlier.encoder.encode(log, ()).to(counts.device))
        is_again = seen.contains(users, items)
        absent = len(seen) - len(seen.locate(users[is_again], items[is_again]).unique())
        if absent <= schema.random_rows and (items.bincount(minlength=len(counts)) >= counts).all():
            return Way.WHOLE
        columns = growing.columns_beside_ids(earlier.encoder.learned, plan.graph, self.tables.joins)
        if not (columns or schema.random_rows):
            if is_again.float().mean() > 0.5:
                message = f"most pairs of {log.name} were logged before, and count as repeats"
                self._warn(message, "pass the new rows alone, or the whole log")
            return Way.REBUILT
        lost = f"their {columns[0]}" if columns else "which of them were random traffic"
        lacking = f"a run keeps their pairs but not {lost}"
        check_foldable(plan, self.runner.backend, lacking)
        if known := int(((users > 0) & (items > 0)).sum()):
            self._warn(
                f"{known:,} rows of {log.name} are between known users and known items, and only "
                f"count as seen: learning them needs the earlier rows, and {lacking}",
                growing.WHOLE_LOG,
            )
        return Way.FOLDED

    def _with_earlier_rows(self) -> Tables:
        seen, learned = self.earlier.seen, self.earlier.encoder.learned
        assert seen is not None
        repeats = seen.counts.long()
        if int(repeats.sum()) != learned.rows:
            self._warn("this run did not keep how often each pair was logged", growing.WHOLE_LOG)
        users, items = (
            c.repeat_interleave(repeats).cpu().numpy() for c in (seen.users, seen.items)
        )
        log = growing.with_earlier_rows(learned, {"user": users, "item": items}, self.tables.log)
        return replace(self.tables, log=log)

    def _train(self, plan: Plan, data: TrainingData, way: Way) -> Trained:
        trainer, earlier = self.runner.trainer(plan, data), self.earlier
        carried = carry(earlier.runnable, earlier.encoder, trainer.runnable, data.encoder)
        trainer.start_from(carried)
        if way is Way.FOLDED:
            fold_in(trainer, carried)
        elif carried.lost:
            layers = ", ".join(sorted(carried.lost))
            message = f"the new rows change what {layers} reads, so training takes its full length"
            self._notes.append(Diagnostic("note", message))
        new_share = 1 if carried.lost else 1 - earlier.encoder.schema.rows / plan.schema.rows
        trained = self.runner.train("update", trainer, course=self._course(plan, way, new_share))
        if trained.diverged:
            self._notes.append(gone_back(trained.diverged, "the weights of its last good round"))
        return trained

    def _course(self, plan: Plan, way: Way, new_share: float) -> Course:
        record = self.earlier.record
        taken = [each["stage"] for each in record["rounds"][: record["kept_rounds"]]]
        return {
            number: _paces(stage, taken.count(number), new_share, way)
            for number, stage in enumerate(plan.stages, 1)
        }

    def _summary(self, data: TrainingData, way: Way) -> tuple[Interactions, Tensor]:
        """The seen pairs and the items' counts, with those of the earlier rows."""
        seen, counts, schema = self.earlier.seen, data.item_counts, data.encoder.schema
        assert seen is not None and counts is not None and self.earlier.item_counts is not None
        ids = growing.id_matches(self.earlier.encoder.learned, data.encoder.learned)
        to_user, to_item = (torch.from_numpy(ids[o].targets).to(counts) for o in ("user", "item"))
        if way is Way.FOLDED:
            counts = counts.index_add(0, to_item, self.earlier.item_counts)
        sizes = schema.users + 1, schema.items + 1
        users, items = _codes(Rows.concat(r for r in (data.log, data.random) if r is not None))
        old_users, old_items = to_user[seen.users], to_item[seen.items]
        absent = ~Interactions.of_pairs(users, items, *sizes).contains(old_users, old_items)
        users, items = torch.cat([users, old_users[absent]]), torch.cat([items, old_items[absent]])
        return Interactions.of_pairs(users, items, *sizes), counts

    def _warn(self, message: str, hint: str) -> None:
        self._notes.append(Diagnostic("warning", message, hint=hint))


def _paces(stage: Stage, taken: int, new_share: float, way: Way) -> tuple[float, ...]:
    """A stage gets the new rows' share of the rounds that it took in the fit."""
    if not (stage.objectives or stage.em):
        return ()
    if way is Way.FOLDED:
        return (1.0,) * (FEWEST_ROUNDS - 1) + (CLOSING_PACE,)
    is_exact = stage.em or stage.alternation
    fewest = FEWEST_EXACT_ROUNDS if is_exact else FEWEST_ROUNDS
    rounds = min(taken, max(fewest, math.ceil(taken * new_share)))
    # Full steps jostle weights that had settled, and they must settle again.
    slowing = () if is_exact else (CLOSING_PACE,) if stage.is_long else SLOWING
    return ((1.0,) * max(1, rounds - len(slowing)) + slowing)[: max(rounds, 1 + stage.is_long)]


def _codes(rows: Rows) -> tuple[Tensor, Tensor]:
    assert rows.users is not None and rows.items is not None
    return rows.users, rows.items
