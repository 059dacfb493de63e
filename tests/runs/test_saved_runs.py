"""Every run folder that an earlier version saved must open, and serve what it served then."""

from pathlib import Path

import pandas as pd
import pytest
from safetensors.torch import load_file

import causalrec
from causalrec.runs.folder import FORMAT, WEIGHTS

SAVED = Path(__file__).parent / "saved"
CLOSE = {"rtol": 1e-4, "atol": 1e-5, "check_dtype": False}


def test_runs_of_every_format_are_kept():
    assert {path.name for path in SAVED.glob("format-*")} == {
        f"format-{number}" for number in range(1, FORMAT + 1)
    }


@pytest.mark.parametrize("run", sorted(SAVED.glob("*/*")), ids=lambda run: run.name)
def test_a_saved_run_loads_whole_and_serves_the_same(run):
    model = causalrec.load_run(run)
    assert model.module.state_dict().keys() == load_file(run / WEIGHTS).keys()
    scored = pd.read_csv(run / "scores.csv")
    rows = scored.drop(columns=["score", "low", "high"], errors="ignore")
    pd.testing.assert_frame_equal(model.predict(rows), scored, **CLOSE)
    if model.fit.encoder.item_column:
        pd.testing.assert_frame_equal(model.recommend(3), pd.read_csv(run / "lists.csv"), **CLOSE)
