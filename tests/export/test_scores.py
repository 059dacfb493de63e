"""Very different graphs get the same scores under onnxruntime as from `predict`."""

import numpy as np
import pandas as pd
import pytest
import torch
from export.shop import QUICK, catalogue, events, requests, served_alike

import causalrec
from causalrec.api.exporting import export_model
from causalrec.diagnostics import DataError
from causalrec.export.portable import portable
from causalrec.layers import Compiled, ItemRegression, item_regression

PAIRS = "user U from user_id; item I from item_id; outcome Y from click; U, I -> Y\n"


def test_raw_columns_of_every_kind_and_all_that_follows_from_an_id(tmp_path):
    graph = causalrec.parse("""
        user U from user_id; item I from item_id, tags(genres)
        observed D from history(U); observed Z from popularity(I, over=day, stages=3)
        observed P from position; observed T from taste
        observed X from 设备, category(member), tags(words, sep=";"), bucket(score, 3), add / price
        observed W from day >= "2023-11-20" and 设备 != "phone"
        outcome Y from click
        U, I, D, Z, P, T, X, W -> Y
        Y ~ bernoulli(logit=dot(U, I) + linear(D, Z, T, X, W) + bias(P))
        serve E[Y | U, I, D, Z, P, T, X, W]
    """)
    model = graph.fit(events(), join=catalogue(), **QUICK)
    server = served_alike(model, tmp_path, requests())
    assert set(server.columns) == set(events().columns) - {"click"}
    assert server.manifest["stored"] == {"user": ["U", "D"], "item": ["I", "Z"]}
    described = [(each["name"], each["shape"]) for each in server.manifest["inputs"]]
    assert described == [(each.name, each.shape) for each in server.session.get_inputs()]
    assert causalrec.__path__[0].encode() not in (tmp_path / "model.onnx").read_bytes()


def test_backbones_that_keep_the_log_under_an_average_over_histories(tmp_path):
    graph = causalrec.parse(f"""{PAIRS}
        observed D from history(U); D -> U, Y
        Y ~ bernoulli(logit=lightgcn(U, I) + ease(U, I) + dot(D, I))
        serve E[Y | do(U, I)]
    """)
    server = served_alike(graph.fit(events(), **QUICK), tmp_path, requests())
    assert sorted(server.columns) == ["item_id", "user_id"]


def test_a_regression_on_nearest_items_has_a_stand_in_too(monkeypatch):
    monkeypatch.setattr(item_regression, "MOST_DENSE_ITEMS", 10)
    random = torch.Generator().manual_seed(0)
    model = Compiled()
    model.ease = ItemRegression(40, 80, l2=1.0)
    logged = (torch.randint(1, size, (600,), generator=random) for size in (40, 80))
    model.ease.learn(*logged, torch.ones(1))
    pairs = torch.cartesian_prod(torch.arange(40), torch.arange(80)).unbind(1)
    assert len(model.ease.neighbours)
    torch.testing.assert_close(portable(model).ease(*pairs), model.ease(*pairs))


def test_a_named_effect_within_strata_from_a_pyro_fit_without_ids(tmp_path):
    graph = causalrec.parse("""
        observed Keen, Region, Coupon; outcome Bought
        Region -> Keen; Keen -> Coupon, Bought; Coupon -> Bought
        Bought ~ bernoulli(logit=linear(Keen, Coupon))
        serve E[Bought | do(Coupon)]
        query regional = E[Bought | do(Coupon), Region]
    """)
    random = np.random.default_rng(0)
    region = random.integers(0, 3, 400)
    log = pd.DataFrame({"Region": np.array(["north", "south", "west"])[region]})
    log["Keen"], log["Coupon"] = random.normal(region), random.integers(0, 2, 400)
    log["Bought"] = (log.Keen + log.Coupon > random.normal(1.5, 1, 400)).astype(int)
    model = graph.fit(log, backend="pyro", **QUICK)
    log.loc[0, "Region"] = "abroad"
    server = served_alike(model, tmp_path, log, "regional")
    assert sorted(server.columns) == ["Coupon", "Region"]
    assert [server.manifest[key] for key in ("user", "item", "vectors", "logged")] == [None] * 4


class Moody(torch.nn.Module):
    def forward(self, users, items):
        product = (users * items).sum(-1)
        return product if product.sum() > 0 else -product


def test_a_module_that_does_not_trace_is_refused_by_name(tmp_path, capfd):
    graph = causalrec.parse(f'{PAIRS}Y ~ bernoulli(logit=module("moody", U, I)); serve E[Y | U, I]')
    model = graph.fit(events(), modules={"moody": Moody()}, **QUICK)
    capfd.readouterr()
    with pytest.raises(DataError, match="the module moody cannot be exported"):
        export_model(model.fit, tmp_path / "out")
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
