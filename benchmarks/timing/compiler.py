"""The commands that need no data, and identification beside DoWhy's."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from timing.bench import Bench, reported
from timing.table import Row, missing

STARTS = {
    "`--help`": ("--help", 0),
    "`render`": ("render popularity -o graph.svg", 0),
    "A syntax error": ("check wrong.cgraph", 1),
    "`check` with no set to confirm": ("check popularity", 0),
}
NODES = {"small": 4, "medium": 8, "large": 12}
"""DoWhy's search can take time exponential in these."""


def startup(bench: Bench) -> Iterator[Row]:
    folder = bench.folder / "startup"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "wrong.cgraph").write_text("observed X\noutcome Y\nX => Y\n")
    imports, *commands = bench.in_turn(
        partial(bench.run, folder, [sys.executable, "-c", "import lark, networkx"]),
        *(partial(bench.shell, folder, *line.split(), status=s) for line, s in STARTS.values()),
    )
    for work, runs in zip(STARTS, commands, strict=True):
        yield Row(work, runs, "importing lark and networkx", imports, "about 1x", is_cost=True)


def identify(bench: Bench) -> Iterator[Row]:
    """From a graph in memory to its estimand, imports aside. Ours includes DoWhy's confirmation."""
    if not (python := bench.python_with("dowhy")):
        yield missing("Identification", "dowhy")
        return
    bench.folder.mkdir(parents=True, exist_ok=True)
    graphs = _graphs([f"V{n}" for n in range(NODES[bench.size])])
    ours, theirs = bench.in_turn(
        partial(bench.job, bench.folder, "ours.identification", graphs=graphs),
        partial(bench.job, bench.folder, "with_dowhy.identification", python, graphs=graphs),
    )
    for name in graphs:
        work = f"Identify {name}, with {NODES[bench.size]} other nodes"
        yield Row(work, reported(ours, name), "DoWhy's `identify_effect`", reported(theirs, name))


def _graphs(nodes: list[str]) -> dict[str, list[tuple[str, str]]]:
    """Edges. The query is the effect of X on Y, and H is hidden."""
    return {
        "a back door": [("X", "Y"), *((node, end) for node in nodes for end in "XY")],
        "a chain of confounders": [("X", "Y"), *pairwise([*nodes, "X"]), (nodes[0], "Y")],
        "a front door": [("H", "X"), ("H", "Y"), *pairwise(["X", *nodes, "Y"])],
    }
