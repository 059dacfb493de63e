"""Whether a log is held whole or cut into shards, and how large those are."""

from dataclasses import dataclass

import torch

from causalrec.resolve.graph import Graph
from causalrec.stream.team import Team
from causalrec.tables.pieces import LongTable
from causalrec.train.headroom import free_bytes
from causalrec.train.memory import amount
from causalrec.train.shardable import check_graph
from causalrec.train.sharded_tables import ShardedTables, columns_to_keep
from causalrec.train.tables import Tables

ROW_BYTES, COPIES_OF_A_CELL = 90, 2
"""What a fit in memory takes for a row's codes, orders and pairs, and for the row itself."""
WHOLE_SHARE, SHARD_SHARE = 0.6, 0.1
"""The most of the memory that a whole log may take, and that a shard takes."""
MOST_SHARD_ROWS, FEWEST_SHARD_ROWS = 2**21, 2**10


@dataclass(frozen=True)
class Budget:
    """`limit` is in bytes, for each process."""

    graph: Graph
    backend: str
    limit: float | None
    team: Team

    def reason_to_cut(self, log: LongTable) -> str | None:
        if self.team.size > 1:
            return f"torchrun shares the log among {self.team.size} processes"
        free = min(free_bytes(torch.device("cpu")), self.limit or float("inf"))
        need = len(log) * _row_bytes(log.head.arrow.nbytes / len(log.head))
        if need <= WHOLE_SHARE * free:
            return None
        return f"{log.name} would take about {amount(need)} of the {amount(free)} at hand"

    def cut(self, log: LongTable, tables: Tables, why: str) -> Tables:
        """`tables` has the head of the log. Shards do not depend on what happens to be free, so
        that a fit can be repeated and resumed.
        """
        check_graph(self.graph, self.backend, why)
        kept = tables.log.arrow.select(columns_to_keep(self.graph, tables))
        room = SHARD_SHARE * (self.limit or float("inf")) / _row_bytes(kept.nbytes / len(kept))
        rows = int(min(max(room, FEWEST_SHARD_ROWS), MOST_SHARD_ROWS))
        return ShardedTables.cut(self.graph, log, tables, rows, self.team, why)


def _row_bytes(stored: float) -> float:
    return ROW_BYTES + COPIES_OF_A_CELL * stored
