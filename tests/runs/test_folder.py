import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from api.logs import QUICK, fitted, tables

import causalrec
from causalrec import DataError, UsageError

DATA = tables()


@pytest.fixture
def run(tmp_path):
    fitted().save(tmp_path / "run")
    return tmp_path / "run"


def edit_manifest(run, **changes):
    path = run / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_fresh_process_serves_the_same_scores_without_the_log(tmp_path):
    model = fitted("popularity")
    model.save(tmp_path / "run")
    script = (
        "import sys, causalrec; causalrec.load_run('run').recommend(5).to_parquet('lists.parquet');"
        "assert not {'dowhy', 'pyro'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert pd.read_parquet(tmp_path / "lists.parquet").equals(model.recommend(5))


def test_a_loaded_run_evaluates_as_the_fitted_model_does(run):
    loaded, test = causalrec.load_run(run), DATA["test"]
    assert loaded.evaluate(test, 5).to_json() == fitted().evaluate(test, 5).to_json()
    assert repr(loaded) == repr(fitted())


def test_the_readable_copy_of_the_model_is_never_run(run):
    (run / "model.py").write_text("raise SystemExit")
    assert "class Model(" in causalrec.load_run(run).code


def test_a_module_of_ones_own_is_passed_again_at_loading(tmp_path):
    def tower():
        return torch.nn.Sequential(torch.nn.Linear(4, 1), torch.nn.Flatten(-2))

    mechanism = 'Y ~ bernoulli(logit=module("tower", embed(U) * embed(I)))'
    graph = causalrec.parse(f"{causalrec.load('naive')}\n{mechanism}")
    model = graph.fit(DATA["log"], modules={"tower": tower()}, **QUICK)
    model.save(tmp_path / "run")
    loaded = causalrec.load_run(tmp_path / "run", modules={"tower": tower()})
    assert loaded.predict(DATA["test"]).equals(model.predict(DATA["test"]))
    with pytest.raises(UsageError, match="modules="):
        causalrec.load_run(tmp_path / "run")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "weights.safetensors").write_bytes(b""), "has changed"),
        (lambda run: (run / "graph.cgraph").unlink(), "is missing"),
        (lambda run: (run / "manifest.json").write_text("{"), "is damaged"),
        (lambda run: (run / "manifest.json").unlink(), "not a run folder"),
        (lambda run: edit_manifest(run, files={}), "is missing"),
        (lambda run: edit_manifest(run, fit=None), "is damaged"),
        (lambda run: edit_manifest(run, fit={}), "is damaged"),
        (lambda run: edit_manifest(run, files={"../other": ""}), "is damaged"),
        (lambda run: edit_manifest(run, format=99), "upgrade causalrec"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(run, damage, message):
    damage(run)
    with pytest.raises(DataError, match=message):
        causalrec.load_run(run)


SAVED = Path(__file__).parent / "saved" / "format-1" / "pyro"


@pytest.mark.parametrize(
    "name", ["manifest.json", *json.loads((SAVED / "manifest.json").read_text())["files"]]
)
def test_each_file_is_named_when_it_is_cut_short_or_missing(name, tmp_path):
    path = shutil.copytree(SAVED, tmp_path / "run") / name
    for damage in (lambda: path.write_bytes(path.read_bytes()[:-9]), path.unlink):
        damage()
        with pytest.raises(DataError, match=name):
            causalrec.load_run(tmp_path / "run")


def test_a_run_is_replaced_only_when_asked_and_other_files_stay(run):
    (run / "notes.txt").write_text("mine")
    with pytest.raises(DataError, match="already holds a run"):
        fitted("popularity").save(run)
    fitted("popularity").save(run, overwrite=True)
    assert causalrec.load_run(run).graph_text == fitted("popularity").graph_text
    assert (run / "notes.txt").read_text() == "mine"


def test_a_folder_that_is_not_a_run_is_never_replaced(tmp_path):
    (tmp_path / "model.py").write_text("mine")
    with pytest.raises(DataError, match="not a run folder"):
        fitted().save(tmp_path, overwrite=True)
