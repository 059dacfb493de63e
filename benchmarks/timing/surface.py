"""Every shipped graph and every command. They have no peer, so each is held against our own."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import causalrec
from timing.bench import Bench, Run, reported
from timing.logs import click_log
from timing.sides.commands import COMMANDS
from timing.table import Row

SIMULATED_ROWS = {"small": 3_000, "medium": 30_000, "large": 300_000}


def graphs(bench: Bench) -> Iterator[Row]:
    """One trial of each, on a log simulated from it, in one process."""
    bench.folder.mkdir(parents=True, exist_ok=True)
    names = bench.chosen(each.name for each in causalrec.list_graphs() if each.name != "naive")
    rows = SIMULATED_ROWS[bench.size]
    (runs,) = bench.in_turn(
        partial(bench.job, bench.folder, "ours.simulated", graphs=["naive", *names], rows=rows)
    )

    def times(name: str) -> list[Run]:
        return [Run(run.report[name]["seconds"]) for run in runs]

    for name in names:
        found = median(run.report[name]["correlation"] for run in runs)
        work, quality = f"`fit {name}`, {rows:,} rows", f"Spearman with the truth {found:.2f}"
        yield Row(work, times(name), "`naive`", times("naive"), quality=quality, is_cost=True)


def commands(bench: Bench) -> Iterator[Row]:
    """The shell's times include imports, and Python's do not."""
    log = click_log(bench, bench.popularities[0])
    rows = log.rows
    bench.job(log.folder, "commands.prepare", rows=rows)
    from_python, *from_shell = bench.in_turn(
        partial(bench.job, log.folder, "commands.from_python", rows=rows),
        *(partial(bench.shell, log.folder, *line.format(rows=rows).split()) for line in COMMANDS),
    )
    for line, runs in zip(COMMANDS, from_shell, strict=True):
        calls = [Run(run.seconds) for run in reported(from_python, line)]
        has_data = any(word in line for word in (".csv", "fitted", "--rows"))
        work = f"`{line.split()[0]}` from the shell" + f", {rows:,} rows" * has_data
        yield Row(work, runs, "the same from Python", calls, is_cost=True)
