import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch

import causalrec
from causalrec.diagnostics import DataError
from causalrec.train import headroom, memory

GRAPH = "user U from u; item I from i; outcome Y from {}; U, I -> Y; Y ~ {}; serve E[Y | U, I]"
FACTORS = GRAPH.format("y", "normal(dot(U, I))")


def fit(text, users=50, items=40, trials=1, **settings):
    rows = np.arange(max(4 * users, 2000))
    log = pa.table({"u": rows % users, "i": rows // 7 % items, "y": rows % 7 % 2})
    return causalrec.parse(text).fit(log, trials=trials, progress=False, settings=settings)


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        (
            FACTORS,
            {"users": 9000, "dim": 10**7, "batch_size": 256},
            "9,001 ids.*lower dim from 10000000",
        ),
        (FACTORS + "; train { dim = tune(2, 9000) }", {"trials": 3}, "dim from 9000"),
        (GRAPH.format("y", "normal(mlp(U, I, hidden=100000))"), {}, "networks.*hidden"),
        (
            GRAPH.format("logged(U, I)", "ranking(dot(U, I))"),
            {"negatives": 10**6},
            "lower batch_size from 4,096, or negatives",
        ),
        (
            GRAPH.format("logged(U, I)", "normal(ease(U, I))"),
            {"users": 2000, "items": 660},
            "660 items.*ease",
        ),
    ],
    ids=["dim", "tuned dim", "network", "batch", "ease"],
)
def test_a_model_that_cannot_fit_is_refused_with_what_to_reduce(monkeypatch, text, options, advice):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 10**7)
    with pytest.raises(DataError, match=rf"(?s)needs about .* 10\.0 MB is free.*{advice}"):
        fit(text, **options)


MEASURE = """
import re
from train.test_memory import FACTORS, fit, memory

def resident(field):
    return 1024 * int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

def spy(*arguments, needs_of=memory.needs_of, **options):
    global estimate
    estimate = sum(need.size for need in needs_of(*arguments, **options))
    return []

memory.needs_of = spy
fit(FACTORS, steps=1)
before = resident("VmRSS")
fit(FACTORS, users=30_000, dim=400, steps=20, batch_size=256)
print(estimate / (resident("VmHWM") - before))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_the_estimate_is_near_the_measured_peak():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    ratio = subprocess.check_output([sys.executable, "-c", MEASURE], env=environment)
    assert 0.67 < float(ratio) < 1.5


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "file")),
        (
            "4:memory:/unseen",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
        ),
    ],
)
def test_a_container_has_its_limit_less_what_is_in_use(tmp_path, monkeypatch, line, folder, files):
    limit, used, cache = files
    (tmp_path / folder).mkdir()
    for name, text in {limit: "1000\n", used: "700\n", "memory.stat": f"{cache} 400\n"}.items():
        (tmp_path / folder / name).write_text(text)
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(headroom, "CGROUPS", tmp_path)
    monkeypatch.setattr(headroom, "OWN_CGROUPS", tmp_path / "own")
    assert headroom.free_bytes(torch.device("cpu")) == 1000 - (700 - 400)
