"""Trains on a Parquet log that is larger than the memory allowed, and prints the peak.

    python benchmarks/beyond_memory.py [--rows 100_000_000] [--memory 4GB] [--processes 1]

The log is planted: a hundred rows a user, in no order, whose clicks follow known factors.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import roc_auc_score

import causalrec
from causalrec.api.fitting import bytes_in

LAUNCHER = Path(__file__).parent / "timing" / "launcher.py"
ROWS_OF_A_USER, ROWS_OF_AN_ITEM, FACTORS = 100, 1000, 4
ROWS_IN_A_PART, TEST_ROWS = 2_000_000, 200_000


class World:
    def __init__(self, rows: int) -> None:
        self.random = random = np.random.default_rng(0)
        self.tastes = random.standard_normal((rows // ROWS_OF_A_USER, FACTORS), np.float32)
        self.traits = random.standard_normal((rows // ROWS_OF_AN_ITEM, FACTORS), np.float32)
        self.appeal = random.normal(-1, 0.5, len(self.traits))

    def draw(self, rows: int) -> tuple[pa.Table, np.ndarray]:
        """Rows, and their true logits. A tenth of the items gets about a third of the rows."""
        users = self.random.integers(len(self.tastes), size=rows)
        items = (self.random.random(rows) ** 2 * len(self.traits)).astype(np.int64)
        logits = np.einsum("nk,nk->n", self.tastes[users], self.traits[items]) + self.appeal[items]
        clicks = (self.random.logistic(size=rows) < logits).astype(np.int8)
        return pa.table({"user_id": users, "item_id": items, "click": clicks}), logits

    def clicked(self, rows: int) -> pa.Table:
        drawn, _ = self.draw(4 * rows)
        return drawn.filter(drawn["click"].cast(pa.bool_())).drop_columns("click")[:rows]


def measured(arguments: list[object], processes: int) -> dict[str, float]:
    """The peak is that of the largest process."""
    command = [sys.executable, "-m", "causalrec", *map(str, arguments)]
    if processes > 1:
        torchrun = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
        command[1:1] = [*torchrun, "--nproc-per-node", str(processes)]
    launch = [sys.executable, str(LAUNCHER), str(os.cpu_count()), *command]
    found = json.loads(subprocess.check_output(launch))
    if found["status"]:
        sys.exit(found["status"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--memory", default="4GB")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--graph", default="naive")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    world, nodes = World(options.rows), causalrec.load(options.graph).resolved.nodes
    wants_clicks = any(node.is_logged for node in nodes.values())
    with tempfile.TemporaryDirectory() as folder:
        log, run = Path(folder, "log"), Path(folder, "run")
        log.mkdir()
        for start in range(0, options.rows, ROWS_IN_A_PART):
            rows = min(ROWS_IN_A_PART, options.rows - start)
            part = world.clicked(rows) if wants_clicks else world.draw(rows)[0]
            pq.write_table(part, log / f"part-{start:012}.parquet")
        limits = ["--memory", options.memory, "--trials", 1, "--set", f"epochs={options.epochs}"]
        cost = measured(["fit", options.graph, log, "-o", run, *limits], options.processes)
        model, (test, truth) = causalrec.load_run(run), world.draw(TEST_ROWS)
        scores = model.predict(test)["score"]

    schema, clicks = model.fit.encoder.schema, test["click"]
    print(f"{schema.rows:,} rows, {schema.users:,} users and {schema.items:,} items")
    print(f"shards: {model.record.get('shards', 'none')}, processes: {options.processes}")
    print(f"peak memory: {cost['gigabytes']:.2f} GB of {options.memory}")
    print(f"the whole command: {cost['wall']:.0f} s, {cost['cpu']:.0f} CPU-seconds")
    rates = (f"{schema.rows / cost[clock]:,.0f}" for clock in ("wall", "cpu"))
    print("rows a second: {}, and {} a CPU-second".format(*rates))
    rivals = scores, truth, world.appeal[test["item_id"]]
    aucs = (roc_auc_score(clicks, each) for each in rivals)
    print("AUC on new rows: {:.4f}; the truth has {:.4f}, and items alone {:.4f}".format(*aucs))
    if cost["gigabytes"] * 1e9 > bytes_in(options.memory):
        sys.exit("the peak is over the limit")


if __name__ == "__main__":
    main()
