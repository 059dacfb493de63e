"""What each of two processes does under torchrun. It ends with the second being killed."""

import json
import os
import signal
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pandas as pd
from safetensors.torch import save_file

import causalrec
from causalrec.cli import app
from causalrec.runs import checkpoints
from causalrec.stream import shards
from causalrec.stream.team import Team
from causalrec.train import budget, gradient, sharded_solvers

RANK = int(os.environ["RANK"])
ORDERS = json.loads(Path("orders.json").read_text())


def command(name, line):
    with open(f"{name}.{RANK}.txt", "w") as said, redirect_stdout(said), redirect_stderr(said):
        print("status", app(line.split(), standalone_mode=False) or 0)


def fit(name, graph, log, **options):
    model = causalrec.parse(graph).fit(log, **options)
    model.save(name)
    save_file(model.module.state_dict(), f"{name}.{RANK}.safetensors")


def count_exchanged_words():
    sent, tensors = [], Team.tensors
    Team.tensors = lambda team, own: sent.append(len(own)) or tensors(team, own)
    causalrec.parse(ORDERS["wide"]).fit(pd.read_parquet("wide.parquet"), trials=1)
    Path(f"sent.{RANK}.json").write_text(json.dumps(sent))
    Team.tensors = tensors


def die_in_the_third_round():
    advance = sharded_solvers.ShardedGradientSolver.advance

    def dying(solver, round_, pace):
        if (RANK, round_) == (1, 2):
            os.kill(os.getpid(), signal.SIGKILL)
        return advance(solver, round_, pace)

    sharded_solvers.ShardedGradientSolver.advance = dying
    checkpoints.SHORTEST_WAIT = checkpoints.WAIT_PER_WRITE = 0


for name, line in ORDERS["commands"].items():
    command(name, line)
count_exchanged_words()
usual = budget.MOST_SHARD_ROWS, shards.SAMPLE_ROWS, gradient.FEWEST_FUSED_LOOKUPS
budget.MOST_SHARD_ROWS, shards.SAMPLE_ROWS = 1500, 2000
for name, options in ORDERS["fits"].items():
    gradient.FEWEST_FUSED_LOOKUPS = 0 if name == "fused" else usual[2]
    fit(name, **options)
budget.MOST_SHARD_ROWS, shards.SAMPLE_ROWS, gradient.FEWEST_FUSED_LOOKUPS = usual
die_in_the_third_round()
command("killed", ORDERS["killed"])
