import numpy as np
import pytest
import torch

from causalrec.diagnostics import DataError
from causalrec.encode import Encoder

TEXT = """
observed Z from popularity(I, over=t, stages=3); observed P from position, device
observed D from history(U); observed G from history(U, T, over=t, part=1, of=2)
observed B from bucket(length, 3); observed Share from watch / length; observed E from cover
outcome Y from watch > mean(watch, by=B)
observed T from tags(genre); selection O from p
"""
SERVE = "E[Y | U, I] * forecast(Z)"


@pytest.fixture
def log(table):
    draw = np.random.default_rng(0)
    return table(
        user_id=draw.choice(["007", "7", "汉"], 900),
        item_id=draw.integers(300, size=900),
        t=draw.integers(50, size=900),
        position=draw.integers(5, size=900),
        device=draw.choice(["phone", "web", ""], 900),
        watch=draw.integers(1000, size=900),
        p=draw.uniform(0.1, 1, 900),
    )


@pytest.fixture
def items(table):
    draw = np.random.default_rng(1)
    return table(
        "items.csv",
        item_id=np.arange(310),
        genre=draw.choice(["a|b", "b", "c|a|d"], 310),
        length=draw.uniform(1, 9, 310),
        cover=draw.normal(size=(310, 2)).tolist(),
        price=np.where(np.arange(310) % 7, draw.normal(size=310), np.nan),
        topics=[["x", "y"], []] * 155,
    )


def assert_alike(one, other, log):
    assert one.schema == other.schema
    assert one.user_ids.equals(other.user_ids)
    assert one.item_ids.equals(other.item_ids)
    found, expected = (
        [
            encoder.encode(log, one.schema.types, events=True),
            encoder.pairs(torch.arange(311) % 4, torch.arange(311)),
        ]
        for encoder in (one, other)
    )
    for name in one.schema.types:
        values = ([rows[name] for rows in each] for each in (found, expected))
        torch.testing.assert_close(*values, rtol=0, atol=0, equal_nan=True)


def test_row_order_changes_nothing(learn, log, items):
    shuffled = log.take(np.random.default_rng(2).permutation(len(log)))
    backwards = items.take(np.arange(len(items))[::-1])
    one = learn(TEXT, log, joins=[items], serve=SERVE)
    assert_alike(one, learn(TEXT, shuffled, joins=[backwards], serve=SERVE), log)


def test_a_loaded_encoder_gives_the_same_values(learn, graph, log, items, tmp_path):
    encoder = learn(TEXT, log, joins=[items], serve=SERVE)
    encoder.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".parquet", ".safetensors"}
    retrained = graph(TEXT + "train { fit Y }", serve=SERVE)
    assert_alike(encoder, Encoder.load(retrained, tmp_path), log)


def test_loading_refuses_other_declarations_and_damaged_files(learn, graph, log, tmp_path):
    learn("observed X from watch", log).save(tmp_path)
    with pytest.raises(DataError, match="declares X differently"):
        Encoder.load(graph("observed X from t"), tmp_path)
    (tmp_path / "encoder.safetensors").write_bytes(b"")
    with pytest.raises(DataError, match="cannot be read"):
        Encoder.load(graph("observed X from watch"), tmp_path)
