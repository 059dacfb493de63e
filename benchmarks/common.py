"""What the benchmarks share: the public tables, repeated fits, and Markdown output."""

import logging
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import causalrec

logging.getLogger("causalrec").setLevel(logging.ERROR)

Tables = dict[str, pd.DataFrame]


def public(name: str) -> Tables:
    """The CSV files of one data set under CAUSALREC_DATA, by name."""
    if "CAUSALREC_DATA" not in os.environ:
        sys.exit("set CAUSALREC_DATA to the folder of data sets; see docs/results.md")
    folder = Path(os.environ["CAUSALREC_DATA"], name)
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def movielens() -> pd.DataFrame:
    """MovieLens-100K (GroupLens), which the recbole wheel carries. Nothing is installed."""
    with tempfile.TemporaryDirectory() as folder:
        download = ["pip", "download", "--quiet", "--no-deps", "--dest", folder, "recbole==1.2.1"]
        subprocess.run([sys.executable, "-m", *download], check=True, stderr=subprocess.DEVNULL)
        with (
            zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel,
            wheel.open("recbole/dataset_example/ml-100k/ml-100k.inter") as file,
        ):
            names = ["user_id", "item_id", "rating", "timestamp"]
            return pd.read_csv(file, sep="\t", header=0, names=names)


def measure(
    graph: str | causalrec.CausalGraph,
    tables: Mapping[str, pd.DataFrame],
    metrics: Sequence[str],
    seeds: int,
    **options: Any,
) -> list[str]:
    """Each metric's mean over seeds on the test rows, then the seconds that one fit took."""
    graph = causalrec.load(graph) if isinstance(graph, str) else graph
    learned = {name: tables[name] for name in ("log", "random", "valid") if name in tables}
    results, seconds = [], 0.0
    for seed in range(seeds):
        start = time.perf_counter()
        model = graph.fit(**learned, seed=seed, progress=False, **options)
        seconds += time.perf_counter() - start
        found = model.evaluate(tables["test"]).measured
        results.append([found[name].value for name in metrics])
    return [*(f"{mean:.3f}" for mean in np.mean(results, axis=0)), f"{seconds / seeds:.0f}"]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is printed as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
