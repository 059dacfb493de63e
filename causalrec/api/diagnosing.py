"""From the caller's graph and tables to a diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from causalrec.api.fitting import check_seed
from causalrec.identify import identify

if TYPE_CHECKING:
    from causalrec.api.graph import CausalGraph
    from causalrec.diagnose import Diagnosis
    from causalrec.tables import TableSource


def diagnose_graph(
    graph: CausalGraph,
    log: TableSource,
    random: TableSource | None = None,
    join: TableSource | Sequence[TableSource] = (),
    seed: int = 0,
) -> Diagnosis:
    from causalrec.api.reading import read_for_fit
    from causalrec.diagnose import examine

    check_seed(seed)
    resolved, tables = graph.resolved, read_for_fit(log, random, None, join)
    found = identify(resolved, confirm=False)
    return examine(resolved, found, tables.learn(resolved), tables.log, tables.random, seed)
