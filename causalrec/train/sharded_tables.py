"""The tables of a fit whose log is cut into shards."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc
import torch

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import Encoder
from causalrec.encode.calls import Calls
from causalrec.encode.checks import MissingColumnError
from causalrec.encode.learn import bound_columns, id_columns_of
from causalrec.encode.values import Array
from causalrec.plan import Plan
from causalrec.resolve.graph import Graph
from causalrec.schema import CLICK, Owner
from causalrec.stream.learning import digest_of, learn_checked, learn_from
from causalrec.stream.shards import Shards
from causalrec.stream.team import Team
from causalrec.tables import Table
from causalrec.tables.cells import folded, mask
from causalrec.tables.pieces import LongTable
from causalrec.train.shardable import check_plan
from causalrec.train.sharded_data import ShardedData
from causalrec.train.tables import Tables, check_not_copied

FEWEST_COMPARED_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class ShardedTables(Tables):
    """`log` is only the sample. `encoder` is None once rows are held back. `why` says, for
    messages, why the log is in shards.
    """

    source: LongTable
    shards: Shards
    digest: Table = field(repr=False)
    encoder: Encoder | None
    key: str | None
    why: str

    @staticmethod
    def cut(
        graph: Graph, source: LongTable, beside: Tables, rows: int, team: Team, why: str
    ) -> ShardedTables:
        """`beside` has the other tables, and the head of the log."""
        head, calls = beside.log, Calls(graph)
        ids = {owner: head.header(name) for owner, name in id_columns_of(calls, graph, head)}
        _check_columns(graph, beside)
        key = ids.get("user")
        shards = Shards.cut(source, columns_to_keep(graph, beside), key, rows, team)
        features = {column: _features(graph, owner, head) for owner, column in ids.items()}
        digest = digest_of(shards, features)
        encoder, digest = learn_checked(graph, shards, digest, len(source), _others(beside))
        return ShardedTables(
            **vars(replace(beside, log=shards.sample)),
            source=source,
            shards=shards,
            digest=digest,
            encoder=encoder,
            key=key,
            why=why,
        )

    @property
    def layout(self) -> Mapping[str, object]:
        return {"shards": self.shards.count, "processes": self.shards.team.size}

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        return (Diagnostic("note", f"the log was cut into {self.shards.count} shards: {self.why}"),)

    def learn(self, graph: Graph) -> Encoder:
        rows = len(self.source) - len(self.shards.held if self.shards.held is not None else ())
        return self.encoder or learn_from(graph, self.shards, self.digest, rows, _others(self))

    def encode(self, encoder: Encoder, plan: Plan, device: torch.device | str) -> ShardedData:
        check_plan(plan, self.why)
        data = super().encode(encoder, plan, device)
        return ShardedData(encoder, data.log, data.random, data.valid, shards=self.shards)

    def holding_back(self, kept: Array, timed_by: str | None) -> ShardedTables:
        shards = self.shards.holding_back(kept, timed_by)
        return replace(self, log=shards.sample, shards=shards, encoder=None)

    def check_valid(self) -> None:
        """The sample has every row of its users, so theirs can be compared."""
        super().check_valid()
        if self.valid is not None and self.key and self.valid.has(self.key):
            users = self.log.texts(self.key).unique()
            theirs = np.flatnonzero(mask(pc.is_in(self.valid.texts(self.key), users)))
            if len(theirs) >= FEWEST_COMPARED_ROWS:
                check_not_copied(self.valid.take(theirs), [self.log])

    def _log_fingerprint(self) -> str:
        return self.source.fingerprint()


def columns_to_keep(graph: Graph, tables: Tables) -> list[str]:
    """What the graph reads of the log, and what is compared with other tables."""
    compared = [*tables.joins, *([] if tables.valid is None else [tables.valid])]
    names = [CLICK, *(name for table in compared for name in table.arrow.column_names)]
    wanted = bound_columns(Calls(graph), graph) | set(map(folded, names))
    return [header for header in tables.log.arrow.column_names if folded(header) in wanted]


def _check_columns(graph: Graph, tables: Tables) -> None:
    """A missing column shows in the first rows. Any other complaint waits for the whole log."""
    try:
        tables.learn(graph)
    except DataError as refusal:
        if isinstance(refusal, MissingColumnError):
            raise


def _features(graph: Graph, owner: Owner, log: Table) -> list[str]:
    exprs = graph.nodes[getattr(graph, owner)].columns[1:]
    return [column for e in exprs for column in Calls(graph).needs(e).columns if log.has(column)]


def _others(tables: Tables) -> tuple[list[Table], list[Table]]:
    return [] if tables.random is None else [tables.random], list(tables.joins)
