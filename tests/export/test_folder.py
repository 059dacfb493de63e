"""The export folder: its maps, vectors and logged pairs, and what it may replace."""

import json
import shutil

import faiss
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from export.server import Server
from export.shop import LONG_ID, QUICK, SHOPPERS, catalogue, events, requests, served_alike
from typer.testing import CliRunner

import causalrec
from causalrec.api.exporting import export_model
from causalrec.cli import app
from causalrec.diagnostics import DataError, UsageError
from causalrec.encode.ids import Ids
from causalrec.export import folder as export_folder
from causalrec.export import tracing
from causalrec.export.maps import category_map, id_map
from causalrec.export.retrieval import write_vectors


@pytest.fixture(scope="module")
def model():
    return causalrec.load("naive").fit(events(), **QUICK)


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    """A folder with the run, and with what the command made of it."""
    home = tmp_path_factory.mktemp("home")
    model.save(home / "run")
    line = ["export", str(home / "run"), "-o", str(home / "out"), "--json"]
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    assert json.loads(result.stdout)["files"] == sorted(contents(home / "out"))
    return home


@pytest.fixture
def home(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "home")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_ids_come_back_as_they_went_in(exported):
    server = Server(exported / "out")
    unseen, *ids = server.json(server.manifest["user"]["map"])["values"]
    assert unseen is None
    assert sorted(ids) == sorted(SHOPPERS)
    assert {"007", "7", "NA", "书虫", LONG_ID} <= set(ids)


def test_maps_know_the_other_spellings_of_a_value():
    ids = Ids("id", texts=pa.array(["7", "8"]), raw=pa.array([7.0, 8.0]))
    assert id_map(ids) == {"values": [None, "7.0", "8.0"], "aliases": {"7": 1, "8": 2}}
    found = category_map(pa.array(["true", "3", "007", "4", "4.0"]))
    assert found["aliases"] == {"True": 1, "TRUE": 1, "3.0": 2}


def test_an_inner_product_that_is_said_to_be_the_score_is(tmp_path):
    model = causalrec.parse("""
        user U from user_id; item I from item_id; outcome Y from click; U, I -> Y
        Y ~ normal(dot(U, I) + bias(I)); serve E[Y | U, I]
    """).fit(events(), join=catalogue(), **QUICK)
    entry = write_vectors(model.fit, model.fit.runnable.plan.served, tmp_path)
    users, items = (np.load(tmp_path / entry[side]) for side in ("users", "items"))
    encoder = model.fit.encoder
    ids = [["new", *each.to_pylist()] for each in (encoder.user_ids, encoder.item_ids)]
    pairs = pd.MultiIndex.from_product(ids, names=["user_id", "item_id"]).to_frame(index=False)
    assert entry["is_score"]
    np.testing.assert_allclose((users @ items.T).ravel(), model.predict(pairs).score, atol=1e-6)


def test_faiss_finds_the_lists_of_recommend(model, exported):
    server = Server(exported / "out")
    users, items = (server.array("vectors", side) for side in ("users", "items"))
    starts, met = (server.array("logged", name) for name in ("starts", "items"))
    item_ids = server.json(server.manifest["item"]["map"])["values"]
    index = faiss.IndexIDMap(faiss.IndexFlatIP(server.manifest["vectors"]["width"]))
    index.add_with_ids(items[1:], np.arange(1, len(items)))
    asking = [*SHOPPERS, "stranger"]
    lists = model.recommend(5, asking)
    for user, code in zip(asking, server.codes("user_ids.json", asking), strict=True):
        logged = met[starts[code] : starts[code + 1]]
        _, (found,) = index.search(users[code : code + 1], 5 + len(logged))
        best = [item_ids[item] for item in found if item not in logged][:5]
        wanted = lists[lists.user_id == user]
        assert best == list(wanted.item_id)
        scores = server.scores({"user_id": [user] * 5, "item_id": best})
        np.testing.assert_allclose(scores, wanted.score, atol=1e-6)
    assert not server.manifest["vectors"]["is_score"]  # a probability is its sigmoid


def test_overwriting_with_a_large_model_keeps_the_users_files_and_no_stale_one(home, monkeypatch):
    graph = causalrec.parse("""
        user U from user_id; item I from item_id; outcome Y from click; U, I -> Y
        Y ~ normal(mlp(U, I)); serve E[Y | U, I]
    """)
    monkeypatch.setattr(torch.onnx._internal.exporter._onnx_program, "_LARGE_MODEL_THRESHOLD", 0)
    (home / "out" / "notes.txt").write_text("mine")
    server = served_alike(graph.fit(events(), **QUICK), home / "out", requests(), overwrite=True)
    assert "model.onnx.data" in server.manifest["files"]
    assert "user_vectors.npy" not in server.manifest["files"]
    assert set(contents(home / "out")) == {*server.manifest["files"], "notes.txt"}


@pytest.mark.parametrize(
    ("name", "overwrite", "message"),
    [
        ("out", False, "already holds an export"),
        ("run", True, "is not an export folder"),
        (".", True, "is not an export folder"),
        ("run/manifest.json", True, "is not an export folder"),
    ],
)
def test_nothing_else_is_replaced(model, home, name, overwrite, message):
    before = contents(home)
    with pytest.raises(DataError, match=message):
        export_model(model.fit, home / name, overwrite)
    assert contents(home) == before


def test_a_file_that_the_earlier_export_did_not_write_is_not_replaced(model, home, monkeypatch):
    monkeypatch.setattr(export_folder, "write_model", lambda *_: None)
    manifest = json.loads((home / "out" / "export.json").read_text())
    manifest["files"].remove("user_vectors.npy")
    (home / "out" / "export.json").write_text(json.dumps(manifest))
    before = contents(home)
    with pytest.raises(DataError, match=r"user_vectors\.npy would be replaced"):
        export_model(model.fit, home / "out", overwrite=True)
    assert contents(home) == before


def test_a_file_that_scores_differently_leaves_the_earlier_export(model, home, monkeypatch):
    class OfTheEarlierModel:
        def save(self, path):
            shutil.copy(home / "out" / "model.onnx", path)

    monkeypatch.setattr(tracing, "_traced", lambda *_: OfTheEarlierModel())
    other = causalrec.load("naive").fit(events().assign(click=lambda e: e.position // 3), **QUICK)
    before = contents(home)
    with pytest.raises(DataError, match="scores under onnxruntime differ"):
        export_model(other.fit, home / "out", overwrite=True)
    assert contents(home) == before


def test_an_unknown_query_is_refused(model, tmp_path):
    with pytest.raises(UsageError, match="no query named other"):
        export_model(model.fit, tmp_path / "out", query="other")
