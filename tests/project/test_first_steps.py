"""The README leads from a wheel and a raw CSV file, in an empty folder, to an exported model."""

import json
import os
import subprocess
import sys
import zipfile

import onnxruntime
import pandas as pd
import pytest
from hatchling.builders.wheel import WheelBuilder
from project.examples import ROOT

FOLLOW_THE_README = """
import causalrec
from project.examples import README, run_page

print(causalrec.__file__)
run_page(README)
"""


def test_the_readme_leads_to_an_export_that_gives_the_scores_of_the_lists(tmp_path):
    site, home = tmp_path / "site", tmp_path / "home"
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(site)
    home.mkdir()
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), str(ROOT / "tests")])}
    command = [sys.executable, "-c", FOLLOW_THE_README]
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(str(site))

    lists = pd.read_csv(home / "lists.csv", dtype={"user_id": str})
    assert lists[lists.user_id == "007"]["rank"].tolist() == list(range(1, 21))
    codes = {}
    for column in ("user_id", "item_id"):
        ids = json.loads((home / "served" / f"{column}s.json").read_bytes())["values"]
        codes[column] = list(map(ids.index, lists[column]))
    (scores,) = onnxruntime.InferenceSession(home / "served" / "model.onnx").run(["score"], codes)
    assert scores == pytest.approx(lists.score.to_numpy(), abs=1e-5)
