"""What a streamed fit knows of its log is what a fit in memory knows."""

import tempfile

import numpy as np
import pandas as pd
import pytest
import torch

import causalrec
from causalrec import DataError, UsageError
from causalrec.api.fitting import bytes_in
from causalrec.api.reading import open_for_fit
from causalrec.stream.team import Team
from causalrec.tables import read_table
from causalrec.train import budget

ROWS = 6000
IDS = "user U from user_id; item I from item_id\n"
CLICKS = IDS + "outcome Y from click\nU, I -> Y\nserve E[Y | U, I]"
QUICK = {"trials": 1, "settings": {"dim": 2, "epochs": 1}}


def rows():
    random = np.random.default_rng(0)
    users, items = random.integers(900, size=ROWS), random.zipf(1.3, ROWS) % 400
    return pd.DataFrame(
        {
            "user_id": [f"{user:05}" for user in users],
            "item_id": items * 10**15,
            "click": random.integers(2, size=ROWS),
            "timestamp": 1_700_000_000 + np.arange(ROWS),
            "price": 1e6 + random.normal(size=ROWS),
            "shelf": [f"s{item % 5}" for item in items],
            "stars": random.integers(1, 6, ROWS).astype(float),
            "labels": [f"a|{user % 3}" for user in users],
        }
    )


def tables_of(graph, log):
    return open_for_fit(log, None, None, (), budget.Budget(graph.resolved, "torch", None, Team()))


def with_node(column):
    return causalrec.parse(f"{CLICKS}\nobserved X from {column}\nobserved S from shelf\nX -> Y")


@pytest.mark.parametrize(
    "column",
    [
        "popularity(I)",
        "mean(price, by=I) - 1e6",
        "std(price, by=S)",
        "max(price) - min(price, by=U)",
        "mean(price - mean(price, by=U), by=S)",
    ],
)
def test_derived_columns_are_of_the_whole_log(streamed, column):
    graph, log = with_node(column), rows()
    whole, cut = tables_of(graph, log), tables_of(graph, streamed(log))
    assert len(cut.log) < ROWS / 2
    ours, theirs = (t.learn(graph.resolved).encode(whole.log, ["X"])["X"] for t in (cut, whole))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("column", "name", "rare"),
    [
        ("shelf", "shelf", "elsewhere"),
        ("shelf", "shelf", "s0"),
        ("stars", "stars", 4.5),
        ("stars", "stars", None),
        ("tags(labels)", "labels", "a|new"),
        ("price > 2e6", "price", 3e6),
    ],
)
def test_one_rare_row_outside_the_sample_is_learned_from(streamed, column, name, rare):
    graph, log = with_node(column), rows()
    usual = tables_of(graph, streamed(log))
    hidden = np.setdiff1d(np.flatnonzero(log.shelf == "s1"), usual.digest.source_rows)[0]
    log.loc[hidden, name] = rare

    def learned(tables):
        found = tables.learn(graph.resolved).learned.inputs["X"]
        levels = [codec.levels.tolist() for codec in found.numbers]
        return found.owner, [field.sizes for field in found.fields], levels

    assert learned(tables_of(graph, streamed(log))) == learned(tables_of(graph, log))
    assert learned(tables_of(graph, log)) != learned(usual)


def test_an_id_keeps_its_last_feature_that_is_not_empty(streamed):
    graph, log = causalrec.parse(CLICKS.replace("item_id", "item_id, stars")), rows()
    log.loc[log.index % 2 == 0, "stars"] = None
    ours, theirs = (
        tables_of(graph, each).learn(graph.resolved).learned.inputs["I"].fields[1].profile.values
        for each in (streamed(log), log)
    )
    np.testing.assert_array_equal(ours, theirs)


def test_the_run_folder_has_every_id_pair_and_count(streamed, tmp_path):
    graph, log = causalrec.parse(CLICKS), rows().astype({"user_id": "category"})
    random = pd.DataFrame({"user_id": ["new", "00007"], "item_id": [3, 10**15], "click": [0, 1]})
    whole, options = read_table(streamed(log)), {"random": random, **QUICK}
    graph.fit(streamed(log), **options).save(tmp_path / "run")
    ours, theirs = causalrec.load_run(tmp_path / "run"), graph.fit(whole, **options)
    assert ours.record["shards"] == 4 and "shards" not in theirs.record
    for ids in ("user_ids", "item_ids"):
        assert getattr(ours.fit.encoder, ids).equals(getattr(theirs.fit.encoder, ids))
    assert ours.fit.encoder.schema.rows == ROWS
    assert torch.equal(ours.fit.item_counts, theirs.fit.item_counts)
    assert torch.equal(ours.fit.seen.keys, theirs.fit.seen.keys)
    assert torch.equal(ours.fit.seen.counts, theirs.fit.seen.counts)
    assert ours.recommend(k=5).merge(log, on=["user_id", "item_id"]).empty


def test_statistics_of_training_steps_are_of_the_whole_log(streamed):
    asked = "query rate = mean(Y, by=I, on=log) + count(on=log) + count(on=unlogged) / 1000"
    graph, log = causalrec.parse(f"{CLICKS}\n{asked}"), rows()
    scores = graph.fit(streamed(log), **QUICK).predict(log, "rate").score
    unlogged = log.user_id.nunique() * log.item_id.nunique()
    unlogged -= len(log.drop_duplicates(["user_id", "item_id"]))
    expected = log.groupby("item_id").click.transform("mean") + ROWS + unlogged / 1000
    np.testing.assert_allclose(scores, expected, atol=2e-3)


@pytest.mark.parametrize("timed_by", [None, "timestamp"])
def test_held_rows_are_in_no_shard_and_no_popularity(streamed, timed_by):
    graph, log = with_node("popularity(I) + 0 * timestamp"), rows()
    tables = tables_of(graph, streamed(log))
    sampled = tables.log.source_rows
    rest = tables.holding_back(np.arange(len(sampled) - 100), timed_by)
    encoder = rest.learn(graph.resolved)
    frames = list(rest.shards.frames(encoder.learned.ids))
    found = np.sort(np.concatenate([frame.table.source_rows for frame in frames]))
    kept = np.arange(sampled[-101] + 1) if timed_by else np.delete(np.arange(ROWS), sampled[-100:])
    np.testing.assert_array_equal(found, kept)
    counts = log.item_id.iloc[kept].value_counts()
    shares = encoder.learned.statistics["popularity(I)"].table
    assert shares.max() == pytest.approx((counts.max() + 1) / (len(kept) + len(counts)))


@pytest.mark.parametrize(("column", "problem"), [("click", "outcome"), ("user_id", "id")])
def test_a_bad_cell_is_named_by_part_row_and_column(
    streamed, tmp_path, monkeypatch, column, problem
):
    log = rows().astype({"click": "Int64"})
    log.loc[4321, column] = None
    for day, part in (("01", log[:4000]), ("02", log[4000:])):
        (tmp_path / "log" / f"day={day}").mkdir(parents=True)
        part.to_parquet(tmp_path / "log" / f"day={day}" / "p.parquet")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with pytest.raises(DataError, match=f"02.p.parquet, row 321, column {column}: the {problem}"):
        causalrec.parse(CLICKS).fit(tmp_path / "log")
    assert not list(scratch.iterdir())


def test_other_bad_logs_are_refused(streamed, monkeypatch, tmp_path):
    graph, log = causalrec.parse(CLICKS), rows()
    with pytest.raises(DataError, match=r"(?s)no column click.*stars"):
        graph.fit(streamed(log.drop(columns="click")))
    with pytest.raises(DataError, match="a copy of training rows"):
        graph.fit(streamed(log), valid=log[:1000])
    with pytest.raises(DataError, match="a few values of user_id have most of its rows"):
        graph.fit(streamed(pd.concat([log] * 3).assign(user_id="robot")))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(DataError, match="TMPDIR"):
        graph.fit(streamed(log))


@pytest.mark.parametrize(
    ("name", "backend", "culprit"),
    [
        ("exmf", "torch", "EM on"),
        ("popularity_ease", "torch", "ease"),
        ("autodebias", "torch", "lookahead"),
        ("dmbr", "torch", r"history\(U\)"),
        ("naive", "pyro", "the pyro back end"),
    ],
)
def test_what_needs_all_rows_is_refused_by_name_before_they_are_read(
    streamed, monkeypatch, name, backend, culprit
):
    monkeypatch.delattr(budget.ShardedTables, "cut")
    with pytest.raises(DataError, match=f"{culprit}.* needs the whole log in one process"):
        causalrec.load(name).fit(streamed(rows()), backend=backend)


def test_an_average_within_each_user_is_refused(streamed):
    graph = f"{CLICKS}\nobserved X from stars\nX -> U, I, Y\nquery q = E[Y | do(I), U]"
    with pytest.raises(DataError, match="an average within each U needs the whole log"):
        causalrec.parse(graph).fit(streamed(rows()))


def test_a_log_streams_when_it_exceeds_the_limit_or_what_is_free(tmp_path, monkeypatch):
    graph, path = causalrec.parse(CLICKS), tmp_path / "log.parquet"
    rows().to_parquet(path)
    assert "shards" not in graph.fit(path, memory="1GB", **QUICK).record
    assert graph.fit(path, memory="1.5MB", **QUICK).record["shards"] > 1
    with pytest.raises(DataError, match="training needs about"):
        graph.fit(path, memory="1.5MB", settings={"dim": 256})
    monkeypatch.setattr(budget, "free_bytes", lambda device: 10**6)
    assert "would take about" in graph.fit(path, **QUICK).notes[0].message


def test_sizes_are_read_in_either_kind_of_unit():
    assert [bytes_in(each) for each in ("4GB", "1.5 gib", "500M", 10**7)] == [
        4e9,
        3 * 2**29,
        5e8,
        1e7,
    ]
    for wrong in ("4", "lots", "-4GB", "3KB", 4):
        with pytest.raises(UsageError, match="such as 4GB"):
            bytes_in(wrong)
