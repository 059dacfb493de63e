"""A log as people export it gives the model of the clean log, and the same scores from it."""

import gzip
import unicodedata
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import causalrec
from causalrec.diagnostics import DataError
from causalrec.tables import read_table, write_table

GRAPH = """
user U from user_id; item I from item_id; observed X from price, city, paid, date
observed Z from popularity(I, over=date, stages=3); observed Late from date >= "2024-02-01"
outcome Y from click
U, I, X, Z, Late -> Y
Y ~ bernoulli(logit=dot(U, I) + linear(X, Z, Late))
serve E[Y | U, I, X, Z, Late]
query taste = TE(U, I -> Y)
train { steps = 3; dim = 2 }
"""
USERS = ["007", "7", "NA", "书虫", "12345678901234567890", "Ann Lee", "José"]
DAYS = np.arange(42) * 2
SECONDS = 1704067200 + DAYS * 86400
LOG = pd.DataFrame(
    {
        "user_id": USERS * 6,
        "item_id": 10**10 + np.arange(42) % 9,
        "date": [f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d}" for each in SECONDS],
        "price": np.arange(42) % 5 + 0.25,
        "city": ["New York", "São Paulo", "Paris"] * 14,
        "paid": [1, 0] * 21,
        "click": (np.arange(42) % 4 == 0).astype(int),
    }
)
CSV = LOG.to_csv(index=False, lineterminator="\n")


def with_columns(**columns):
    return LOG.assign(**columns).to_csv(index=False)


def dated(form):
    return with_columns(date=pd.to_datetime(LOG.date).dt.strftime(form))


FORMS = {
    "semicolons and decimal commas": LOG.to_csv(index=False, sep=";", decimal=","),
    "tabs, a mark and crlf": "\ufeff" + LOG.to_csv(index=False, sep="\t", lineterminator="\r\n"),
    "a title and empty rows": "Clicks\n\n" + CSV.replace("\nNA", "\n\n,,,,,,\nNA"),
    "headers as typed": CSV.replace("user_id,item_id,date", "User ID, ITEM_ID ,Date"),
    "true and false": with_columns(
        click=LOG.click.map({1: "TRUE", 0: "FALSE"}), paid=LOG.paid.astype(bool)
    ),
    "float ids": with_columns(item_id=LOG.item_id.astype(float)),
    "no-break spaces": CSV.replace(" ", "\u00a0"),
    "separate accents": unicodedata.normalize("NFD", CSV),
    "day first": dated("%d/%m/%Y"),
    "month names": dated("%b %d, %Y"),
    "epoch seconds": with_columns(date=SECONDS),
    "epoch milliseconds": with_columns(date=SECONDS * 1000),
    "day numbers": with_columns(date=45292 + DAYS),
    "gzip": lambda path: path.with_suffix(".csv.gz").write_bytes(gzip.compress(CSV.encode())),
    "parquet with integer ids": lambda path: LOG.to_parquet(path.with_suffix(".parquet")),
    "parquet parts with float ids and timestamps": lambda path: LOG.assign(
        item_id=LOG.item_id.astype(float), date=pd.to_datetime(LOG.date), part=DAYS // 50
    ).to_parquet(path.with_suffix(""), partition_cols=["part"]),
}


def saved(form, folder):
    path = folder / "log.csv"
    form(path) if callable(form) else path.write_bytes(form.encode())
    return next(folder.iterdir())


def fit(log, graph=GRAPH):
    return causalrec.parse(graph).fit(log, trials=1, progress=False)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = saved(CSV, tmp_path_factory.mktemp("clean"))
    model = fit(path)
    return path, model, model.predict(path).score


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_model(tmp_path, clean, form):
    clean_path, clean_model, scores = clean
    model = fit(path := saved(form, tmp_path))
    for which, rows in ((model, path), (model, clean_path), (clean_model, path)):
        np.testing.assert_allclose(which.predict(rows).score, scores, atol=1e-5)


def test_ids_come_back_as_they_went_in(tmp_path):
    model = fit(saved(CSV.replace(" ", "\u00a0"), tmp_path))
    lists = read_table(model.recommend(1, query="taste")).arrow
    write_table(lists, tmp_path / "out.parquet")
    users = pq.read_table(tmp_path / "out.parquet")["user_id"].to_pylist()
    assert sorted(users) == sorted(user.replace(" ", "\u00a0") for user in USERS)
    assert set(lists["item_id"].to_pylist()) <= set(LOG.item_id.astype(str))


@pytest.mark.parametrize("word", ["True", "7.0"])
def test_a_row_scores_the_same_alone_as_among_others(word):
    log = LOG.assign(city=[word, "Maybe"] * 21, user_id=[word, "a", "b"] * 14)
    model = fit(log)
    assert model.predict(log[:1]).score[0] == pytest.approx(model.predict(log).score[0])


REFUSED = {
    "totals": (CSV + "Total,,,91.5,,21,11\n", "row 44, column user_id: .* totals"),
    "bare totals": (CSV + ",,,,,21,11\n", "row 44, column paid: .* totals"),
    "empty id": (CSV.replace("\nNA,", "\n,"), "row 4, column user_id: the id is empty"),
    "empty label": (CSV.replace(",0\n", ",\n", 1), "row 3, column click: the outcome is empty"),
    "a word": (CSV.replace("1.25", "free", 1), "row 3, column price: 'free' is not a number"),
    "prices": (with_columns(price="$1.25"), r"row 2, column price: '\$1.25' is not a number"),
    "day or month": (with_columns(date="01/02/2024"), "row 2, column date: .* day first or month"),
    "a shortened id": (CSV.replace(USERS[4], "1.23457E+19"), "row 6, column user_id: .* digits"),
    "two spellings": (
        CSV.replace("Ann Lee", "Ann\u00a0Lee", 1),
        r"row 14, column user_id: the id 'Ann Lee' is spelled 'Ann\\xa0Lee'",
    ),
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_is_wrong_is_named_by_file_row_and_column(tmp_path, text, cause):
    with pytest.raises(DataError, match=rf"log\.csv, {cause}"):
        fit(saved(text, tmp_path))


def test_a_user_called_total_is_data(tmp_path):
    assert len(read_table(saved(CSV + "Total,1,2024-01-01,1,Paris,1,1\n", tmp_path))) == 43


def test_each_repeat_of_a_pair_is_an_event():
    rows = [("a", "x", 1)] * 3 + [("a", "x", 0), ("b", "y", 1), ("b", "z", 0)]
    log = pd.DataFrame(rows, columns=["user_id", "item_id", "click"])
    model = fit(
        log,
        """user U from user_id; item I from item_id; observed Z from popularity(I)
        outcome Y from click; U, I -> Y; Y ~ bernoulli(logit=bias(U) + bias(I))
        serve E[Y | U, I]; query share = Z; train { l2 = 0; steps = 150 }""",
    )
    assert model.predict(log).score[0] == pytest.approx(3 / 4, abs=0.02)
    assert model.predict(log, query="share").score[0] == pytest.approx((4 + 1) / (6 + 3))
    assert sorted(model.recommend(5).query("user_id == 'a'").item_id) == ["y", "z"]
