import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from causalrec.cli import app


@pytest.fixture
def timing(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return lambda name: import_module(f"timing.{name}")


@pytest.fixture
def bench(timing, tmp_path):
    return timing("bench").Bench(tmp_path, "small", 1, 1, ["skewed"], [], [], cpu_time=False)


def test_every_command_is_timed(timing):
    timed = {line.split()[0] for line in timing("sides.commands").COMMANDS}
    assert timed == set(typer.main.get_command(app).commands)


def test_the_metrics_have_their_known_values(timing):
    quality = timing("sides.quality")
    lists = pd.DataFrame({"user_id": list("aaab"), "item_id": list("xyzx"), "rank": [1, 2, 3, 1]})
    wanted = pd.DataFrame({"user_id": list("aabc"), "item_id": list("zwxx")})
    assert quality.recall(lists, wanted) == pytest.approx((0.5 + 1 + 0) / 3)
    assert quality.ndcg(lists, wanted) == pytest.approx((0.5 / (1 + 1 / np.log2(3)) + 1 + 0) / 3)
    assert quality.auc([0.1, 0.4, 0.4, 0.9], [0, 1, 0, 1]) == 3.5 / 4


def test_a_ratio_pairs_the_runs_of_each_turn(timing):
    run, row = timing("bench").Run, timing("table").Row
    ours, theirs = [run(1, 0.5), run(2, 0.7), run(4, 0.6)], [run(4), run(4), run(12)]
    cells = row("work", ours, "peer", theirs).cells()
    assert cells == ["work", "2 s", "peer", "4 s", "3x the speed (2 to 4)", "", "", "0.70"]
    assert row("work", theirs, "peer", ours, is_cost=True).cells()[4] == "3x the time (2 to 4)"


@pytest.mark.skipif(sys.platform != "linux", reason="the launcher reads Linux's counters")
def test_peak_memory_is_the_process_s_own(bench):
    held = b"x" * 300_000_000
    run = bench.run(bench.folder, [sys.executable, "-c", "held = b'x' * 100_000_000"])
    assert 0.1 < run.gigabytes < 0.2 < len(held) / 1e9


def test_a_missing_peer_gets_no_figure(timing, bench, monkeypatch):
    assert bench.python_with("no_such_peer") is None
    monkeypatch.setattr(type(bench), "python_with", lambda *_: None)
    (row,) = timing("factorisation").fit(bench)
    assert list(filter(None, row.cells())) == ["`fit`", "`implicit` is not installed"]
