"""What a correction costs beside the plain graph, and how an epoch grows with the log.

Times are taken inside the process, with imports left out.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from timing.bench import Bench, Run, reported
from timing.logs import SHAPES, Log, click_log, impression_log
from timing.table import Row, both

LOGGED = {"Y": "logged(U, I)"}
ON_CLICKS = ("popularity", "macr", "pda")
ON_IMPRESSIONS = ("ips", "dr", "pal")
SCALED = ("naive", "popularity", "ips", "exmf")


def debiased(bench: Bench) -> Iterator[Row]:
    """On the first popularity only. Each graph has 64 factors and its default settings."""
    popularity = bench.popularities[0]
    if graphs := bench.chosen(ON_CLICKS):
        yield from _beside_plain(bench, click_log(bench, popularity, timed=True), graphs, LOGGED)
    if graphs := bench.chosen(ON_IMPRESSIONS):
        yield from _beside_plain(bench, impression_log(bench, popularity), graphs, {})


def scaling(bench: Bench) -> Iterator[Row]:
    """The chosen size against a tenth of it. Each stage runs for two epochs."""
    users, items, rows = SHAPES[bench.size]
    shapes = (users, items, rows), (users // 10, items // 10, rows // 10)
    for graph in bench.chosen(SCALED):
        make = impression_log if graph in ON_IMPRESSIONS else click_log
        logs = [make(bench, bench.popularities[0], shape) for shape in shapes]
        columns = LOGGED if graph == "naive" else {}
        runs = bench.in_turn(*(partial(_fit, bench, log, graph, columns, 2) for log in logs))
        large, small = (reported(each, "epoch") for each in runs)
        work, target = f"An epoch of `{graph}`, {logs[0].label}", "12x at most, under 2.5 GB"
        yield Row(work, large, "a tenth of each", small, target, is_cost=True)


def _beside_plain(bench: Bench, log: Log, graphs: list[str], plain: dict) -> Iterator[Row]:
    theirs, *others = bench.in_turn(
        partial(_fit, bench, log, "naive", plain),
        *(partial(_fit, bench, log, graph, {}) for graph in graphs),
    )
    for graph, ours in zip(graphs, others, strict=True):
        row = partial(Row, against="`naive`", is_cost=True)
        first, second = ours[0].report, theirs[0].report
        yield row(
            f"`{graph}`: the whole fit, per row, {log.label}",
            _per_row(ours, "fit", log),
            theirs=_per_row(theirs, "fit", log),
            target="1.5x at most",
            quality=both(first["metric"], first["quality"], second["quality"]),
        )
        yield row(
            f"`{graph}`: an epoch, per row",
            _per_row(ours, "epoch", log),
            theirs=_per_row(theirs, "epoch", log),
            target="1.5x at most",
            quality=both("epochs", first["epochs"], second["epochs"]),
        )
        yield row(
            f"`{graph}`: `recommend` 20 for all",
            reported(ours, "recommend"),
            theirs=reported(theirs, "recommend"),
        )


def _fit(bench: Bench, log: Log, graph: str, columns: dict, epochs: int | None = None) -> Run:
    settings = {"dim": 64} | ({"epochs": epochs} if epochs else {})
    return bench.job(
        log.folder, "ours.fit", graph=graph, columns=columns, settings=settings, serve=not epochs
    )


def _per_row(runs: list[Run], key: str, log: Log) -> list[Run]:
    return [replace(run, seconds=run.report[key] / log.rows) for run in runs]
