"""Times each command from the shell, and each Python call, on a small and a large log."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from common import print_table
from generated import clicks

import causalrec

SIZES = {"20,000 rows": (2000, 500, 20_000), "1,000,000 rows": (50_000, 10_000, 1_000_000)}
GRAPH = "popularity"


def timed(work: Callable[[], object]) -> str:
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f}"


def from_shell(folder: Path) -> Iterator[tuple[str, str]]:
    for line in (
        "graphs",
        f"check {GRAPH}",
        f"compile {GRAPH} -o model.py",
        f"render {GRAPH} -o graph.svg",
        f"fit {GRAPH} log.csv --trials 1 -o run",
        "predict run log.csv -o scores.parquet",
        "recommend run -o top.parquet",
        "evaluate run test.csv",
    ):
        command = [sys.executable, "-m", "causalrec", *line.split()]
        yield (
            line.split()[0],
            timed(lambda c=command: subprocess.run(c, cwd=folder, check=True, capture_output=True)),
        )


def from_python(folder: Path) -> dict[str, str]:
    graph, models = causalrec.load(GRAPH), []
    calls = {
        "graphs": causalrec.list_graphs,
        "check": graph.check,
        "compile": graph.compile,
        "render": graph.render,
        "fit": lambda: models.append(graph.fit(folder / "log.csv", trials=1, progress=False)),
        "predict": lambda: models[0].predict(folder / "log.csv"),
        "recommend": lambda: models[0].recommend(),
        "evaluate": lambda: models[0].evaluate(folder / "test.csv").to_json(),
    }
    return {name: timed(call) for name, call in calls.items()}


if __name__ == "__main__":
    causalrec.load(GRAPH).fit(
        clicks(200, 50, 1000, seed=0), trials=1
    )  # so that imports are left out
    columns = {}
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as name:
            events = clicks(*shape, seed=0)
            events[2000:].to_csv(Path(name, "log.csv"), index=False)
            events[:2000].to_csv(Path(name, "test.csv"), index=False)
            columns[f"Shell, {size}"] = dict(from_shell(Path(name)))
            columns[f"Python, {size}"] = from_python(Path(name))
    names = next(iter(columns.values()))
    print_table(
        ["Seconds", *columns], ([f"`{n}`", *(c[n] for c in columns.values())] for n in names)
    )
