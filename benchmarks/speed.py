"""Runs causalrec and each peer in turn, on the same generated data and cores, and prints ratios.

The peers are in requirements.txt and requirements-recbole.txt. It needs Linux.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from common import print_table
from timing import compiler, corrections, exposure, factorisation, races, surface
from timing.bench import Bench
from timing.logs import SHAPES, SKEWS
from timing.table import HEADER, Row


@dataclass(frozen=True)
class Suite:
    """`minutes` is about what it takes on two cores, at its default `size` and `repeats`."""

    rows: Callable[[Bench], Iterator[Row]]
    size: str
    repeats: int
    minutes: float


SUITES = {
    "fit": Suite(factorisation.fit, "large", 1, 4),
    "recommend": Suite(factorisation.recommend, "large", 1, 2),
    "one-user": Suite(factorisation.one_user, "large", 3, 1),
    "bpr": Suite(factorisation.bpr, "medium", 1, 1.5),
    "debiased": Suite(corrections.debiased, "medium", 1, 4),
    "scaling": Suite(corrections.scaling, "large", 1, 3),
    "lightgcn": Suite(races.lightgcn, "medium", 1, 1.5),
    "networks": Suite(races.networks, "small", 1, 2.5),
    "em": Suite(exposure.em, "large", 1, 1.5),
    "em-sampling": Suite(exposure.sampling, "large", 1, 1),
    "startup": Suite(compiler.startup, "small", 9, 0.5),
    "identify": Suite(compiler.identify, "medium", 3, 0.5),
    "graphs": Suite(surface.graphs, "medium", 1, 1.5),
    "commands": Suite(surface.commands, "small", 1, 2),
}


def arguments() -> argparse.Namespace:
    listing = "\n".join(
        f"  {name:<12} {suite.size:<7} x{suite.repeats}  {suite.minutes:g} min"
        for name, suite in SUITES.items()
    )
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"suites, with their default size and repeats, and about how long those take:\n"
        f"{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, cores = parser.add_argument, len(os.sched_getaffinity(0))
    add("suites", nargs="*", metavar="SUITE", help="all of them by default")
    add("--size", choices=SHAPES)
    add("--repeats", type=int, metavar="N")
    add("--threads", type=int, choices=range(1, cores + 1), default=min(2, cores), metavar="N")
    add("--popularity", choices=SKEWS, help="by default both, or skewed where a suite takes one")
    add("--only", action="append", default=[], metavar="GRAPH", help="skip other graphs' rows")
    add("--peers", action="append", default=[], type=Path, metavar="ENV", help="a venv of peers")
    add("--keep", type=Path, metavar="DIR", help="keep the logs and runs here, and use them again")
    add("--cpu-time", action="store_true", help="count CPU seconds, for a busy machine")
    given = parser.parse_args()
    if unknown := [name for name in given.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]}; choose from {', '.join(SUITES)}")
    if given.repeats is not None and given.repeats < 1:
        parser.error("--repeats must be at least 1")
    if absent := [each for each in given.peers if not (each / "bin" / "python").exists()]:
        parser.error(f"{absent[0]} is not a virtual environment")
    return given


def measured(given: argparse.Namespace, folder: Path) -> Iterator[list[str]]:
    for name in given.suites or SUITES:
        suite, start = SUITES[name], time.perf_counter()
        bench = Bench(
            folder=folder.resolve(),
            size=given.size or suite.size,
            repeats=given.repeats or suite.repeats,
            threads=given.threads,
            popularities=[given.popularity] if given.popularity else list(SKEWS),
            only=given.only,
            environments=[each.absolute() for each in given.peers],
            cpu_time=given.cpu_time,
        )
        yield from (row.cells() for row in suite.rows(bench))
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    given = arguments()
    with tempfile.TemporaryDirectory() as temporary:
        print_table(HEADER, measured(given, given.keep or Path(temporary)))
