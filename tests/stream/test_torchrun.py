"""Two processes on loopback. One job does everything, since each start costs seconds."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import causalrec
from causalrec.resources import shipped_graphs

IDS = "user U from user_id; item I from item_id\n"
PLAIN = IDS + "outcome Y from logged(U, I)\nU, I -> Y\nserve E[Y | U, I]"
CLICKS = PLAIN.replace("logged(U, I)", "click")
FIT = "fit naive naive.parquet --valid naive.valid.csv --trials 2"
FIT += " --set epochs=15 --set batch_size=2048 -o"
BATCH, DIM, WIDE_IDS = 64, 8, 5000
WIDE = f"{CLICKS}\nY ~ bernoulli(logit=dot(U, I))\n"
WIDE += f"train {{ dim={DIM}; batch_size={BATCH}; stage with steps=5 {{ fit Y }} }}"
ONE_ROW = "observed X from odd\nX -> Y"
GRAPHS = {name: shipped_graphs()[name].read_text() for name in ("dice", "dr")} | {
    "plain": PLAIN,
    "fused": f"{CLICKS}\nY ~ bernoulli(logit=batchnorm(mlp(U, I)) + dot(U, I) + bias(I) + bias())",
}


def torchrun(folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, "-m", *launcher.split(), *arguments],
        cwd=folder,
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=900,
    )


def written(folder, name, graph):
    """The options of a fit on a planted log."""
    world = graph.simulate(6000, users=150, items=150)
    world.log.to_parquet(folder / f"{name}.parquet")
    files = {"log": str(folder / f"{name}.parquet")}
    for table in ["valid", "random"] if graph.resolved.selection else ["valid"]:
        files[table] = str(folder / f"{name}.{table}.csv")
        getattr(world, table).to_csv(files[table], index=False)
    return files | {"trials": 1, "settings": {"batch_size": 2048, "epochs": 15}}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    written(folder, "naive", causalrec.load("naive"))
    bad = pd.read_parquet(folder / "naive.parquet").astype({"click": "Int64"})
    bad.assign(odd=bad.index == 77).to_parquet(folder / "odd.parquet")
    bad.loc[5000, "click"] = None
    bad.to_parquet(folder / "bad.parquet")
    (folder / "nan.cgraph").write_text(f"{CLICKS}\ntrain {{ fit Y weight 1 / (1 - X) }}\n{ONE_ROW}")
    ids = np.arange(WIDE_IDS)
    pd.DataFrame({"user_id": ids, "item_id": ids, "click": ids % 2}).to_parquet(
        folder / "wide.parquet"
    )
    fits = {
        name: {"graph": text, **written(folder, name, causalrec.parse(text))}
        for name, text in GRAPHS.items()
    }
    commands = {
        "fit": f"{FIT} run",
        "again": f"{FIT} run",
        "bad": "fit naive bad.parquet -o refused",
        "nan": "fit nan.cgraph odd.parquet --trials 1 -o refused",
        "em": "fit exmf naive.parquet -o refused",
        "recommend": "recommend run -k 5 -o lists.parquet",
        "offered": "recommend run -k 2 --candidates naive.valid.csv -o offered.parquet",
    }
    orders = {"commands": commands, "fits": fits, "wide": WIDE, "killed": f"{FIT} resumed"}
    (folder / "orders.json").write_text(json.dumps(orders))
    ended = torchrun(folder, Path(__file__).with_name("job.py"))
    assert (folder / "killed.1.txt").exists(), ended.stderr
    assert ended.returncode
    return folder


def said(job, name):
    return [(job / f"{name}.{rank}.txt").read_text() for rank in (0, 1)]


def test_two_processes_reach_the_validation_score_of_one(job):
    for name, options in json.loads((job / "orders.json").read_text())["fits"].items():
        alone = causalrec.parse(options.pop("graph")).fit(**options).record
        shared = causalrec.load_run(job / name).record
        assert (shared["processes"], shared["shards"] >= 4) == (2, True)
        assert shared["validation_score"] > alone["validation_score"] - 0.015, name
    settings = {"epochs": 15, "batch_size": 2048}
    alone = causalrec.load("naive").fit(
        job / "naive.parquet", valid=job / "naive.valid.csv", trials=2, settings=settings
    )
    shared = causalrec.load_run(job / "run").record["validation_score"]
    assert shared > max(0.7, alone.record["validation_score"] - 0.01)


def test_both_end_with_identical_weights(job):
    for name in GRAPHS:
        first, second = (load_file(job / f"{name}.{rank}.safetensors") for rank in (0, 1))
        torch.testing.assert_close(first, second, rtol=0, atol=0, equal_nan=True)


def test_only_touched_rows_are_exchanged(job):
    touched = 2 * BATCH // 2  # a user and an item for each row of half a batch
    for rank in (0, 1):
        sent = json.loads((job / f"sent.{rank}.json").read_text())
        assert sent and max(sent) <= 1.1 * touched * (1 + DIM) < WIDE_IDS


def test_one_process_speaks_and_a_refusal_ends_both(job):
    expected = {
        "fit": ("saved as run", 0),
        "again": ("--overwrite", 1),
        "bad": ("bad.parquet, row 5000, column click: the outcome is empty", 1),
        "nan": ("the loss is not a number at step 1", 1),
        "em": ("needs the whole log in one process, and torchrun", 1),
        "recommend": ("wrote 750 rows", 0),
    }
    for name, (words, status) in expected.items():
        leader, other = said(job, name)
        assert leader.count(words) == 1 and leader.endswith(f"status {status}\n"), leader
        assert other == f"status {status}\n"
    assert not (job / "refused").exists()


def test_recommendations_equal_those_of_one_process(job):
    model = causalrec.load_run(job / "run")
    pd.testing.assert_frame_equal(pd.read_parquet(job / "lists.parquet"), model.recommend(k=5))
    offered = model.recommend(k=2, candidates=job / "naive.valid.csv")
    pd.testing.assert_frame_equal(pd.read_parquet(job / "offered.parquet"), offered)


def test_a_killed_worker_leaves_a_run_that_resumes_to_the_same_weights(job):
    assert (job / "resumed.checkpoint").exists() and not (job / "resumed").exists()
    ended = torchrun(job, "-m", "causalrec", *f"{FIT} resumed --resume --memory 4GB".split())
    assert (ended.returncode, ended.stderr.count("going on from")) == (0, 1), ended.stderr
    resumed, whole = (job / name / "weights.safetensors" for name in ("resumed", "run"))
    assert resumed.read_bytes() == whole.read_bytes()
    assert not (job / "resumed.checkpoint").exists()
