import json
from pathlib import Path

import pandas as pd
import pytest
from api.logs import QUICK_FLAGS, tables

from causalrec.train import Fitting

QUICK = " ".join(QUICK_FLAGS)
CONFOUNDED = "observed X; latent H; outcome Y\nH -> X, Y; X -> Y\nserve E[Y | do(X)]"


def texts(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_check_prints_a_line_for_each_graph_and_goes_on_after_a_refusal(cli):
    Path("slip.cgraph").write_text("observed X\nX => Y")
    Path("open.cgraph").write_text(CONFOUNDED)
    result = cli("check slip.cgraph absent open.cgraph pal --json", 1)
    slip, absent, refused, pal = map(json.loads, result.stdout.splitlines())
    assert (slip["graph"], slip["queries"], slip["diagnostics"][0]["line"]) == (
        "slip.cgraph",
        [],
        2,
    )
    assert absent["diagnostics"][0]["severity"] == "error"
    assert [each["queries"][0]["verdict"] for each in (refused, pal)] == [
        "unidentified",
        "mechanism",
    ]


def test_check_takes_overrides_and_keeps_notes_off_stdout(cli):
    result = cli("check naive pal --column P=slot --set dim=3")
    assert "dim = " not in result.stdout and "assumed" in result.stderr
    assert "assumed" not in result.stdout
    assert "normal(" in cli("check naive --log log.csv --column Y=rating").stdout


def test_compile_states_what_it_assumes_without_a_log(cli):
    assert "it is assumed" in cli("compile pal -o out/model.py").stderr
    assert "class Model(" in Path("out/model.py").read_text()
    result = cli("compile pal --log log.csv")
    assert "assumed" not in result.stderr and "class Model(" in result.stdout


def test_render_takes_the_format_from_the_name(cli):
    cli("render pal -o pal.SVG")
    assert "<svg" in Path("pal.SVG").read_text()


def test_graphs_lists_each_with_its_bias_and_prints_one(cli):
    listed = {each["name"]: each for each in json.loads(cli("graphs --json").stdout)}
    assert listed["pal"]["bias"] == "position" and listed["pal"]["summary"].count(". ") == 0
    Path("mine.cgraph").write_text(cli("graphs pal").stdout)
    assert "mechanism" in cli("check mine.cgraph").stdout


def test_a_log_becomes_scores_lists_and_metrics(cli):
    line = f"fit selection log.csv --random random.csv --valid valid.csv -o new --seed 3 {QUICK}"
    assert json.loads(cli(f"{line} --json").stdout)["seed"] == 3
    cli("predict new test.csv -o scored.csv")
    assert texts("scored.csv").drop(columns="score").equals(texts("test.csv"))
    cli("recommend new -k 1 --for test.csv -o lists.csv")
    assert texts("lists.csv").user_id.tolist() == texts("test.csv").user_id.unique().tolist()
    found = json.loads(cli("evaluate new test.csv -k 1,3 --label 'rating >= 5' --json").stdout)
    assert {"auc", "ndcg@1", "ndcg@3"} <= set(found["metrics"]) and found["label"] == "rating >= 5"


def test_compare_writes_a_page_or_json(cli):
    line = f"compare pal --log log.csv --test test.csv --seeds 1 -k 5 {QUICK}"
    sentence = cli(f"{line} -o report.html").stdout.splitlines()[0]
    assert sentence in Path("report.html").read_text()
    printed = json.loads(cli(f"{line} -o report.json --json").stdout)
    assert printed == json.loads(Path("report.json").read_text())
    assert printed["sentences"] == [sentence]


def test_split_keeps_every_cell_and_replaces_files_only_when_asked(cli):
    cli("split log.csv -o cut --by temporal --share 0.1")
    sides = pd.concat([texts("cut/log.csv"), texts("cut/test.csv")], ignore_index=True)
    assert sides.equals(texts("log.csv"))
    assert "--overwrite" in cli("split log.csv -o cut", 1).stderr
    cli("split log.csv -o cut --overwrite")


def test_nothing_is_written_into_a_folder_of_parquet_parts(cli):
    Path("my parts").mkdir()
    tables()["log"].to_parquet("my parts/0.parquet")
    assert "a part of the table" in cli("fit naive 'my parts' -o 'my parts/run'", 2).stderr
    cli("split 'my parts' -o cut")
    assert "007" in set(pd.read_parquet("cut/log.parquet").user_id)


def test_another_encoding_is_read_when_named(cli):
    tables()["test"].to_csv("gbk.csv", index=False, encoding="gbk")
    assert "encoding" in cli("predict run gbk.csv -o out.csv", 1).stderr
    cli("predict run gbk.csv -o out.csv --encoding gbk")
    assert "红楼梦" in set(texts("out.csv").item_id)


def test_an_existing_run_is_refused_before_training(cli, monkeypatch):
    Path("run").rename("naive")
    cli(f"fit naive log.csv -o naive --overwrite {QUICK}")
    monkeypatch.delattr(Fitting, "run")
    assert "--overwrite" in cli("fit naive log.csv -o naive", 1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "predict run test.csv -o run/../test.csv",
        "recommend run --for test.csv -o test.csv",
        "split log.csv -o . --overwrite",
        "fit run/graph.cgraph log.csv -o run --overwrite",
        "compile run/graph.cgraph -o run/graph.cgraph",
        "compile naive --log log.csv -o log.csv",
        "compare pal --log log.csv --test test.csv -o test.csv",
    ],
)
def test_an_output_never_replaces_an_input(cli, line):
    assert "is an input" in cli(line, 2).stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit naive", 2, "LOG"),
        ("fit naive log.csv -o new --set epochs", 2, "NAME=VALUE"),
        ("fit naive log.csv -o new --set epoks=1", 2, "did you mean epochs"),
        ("fit naive log.csv -o new --trials 0", 2, "at least 1"),
        ("fit naive log.csv -o new --backend jax", 2, "no jax back end"),
        ("fit naive log.csv -o new --device abacus", 2, "not available"),
        ("fit naive log.csv -o new --encoding klingon", 2, "klingon"),
        ("fit naive '[bold]x[/red].csv' -o new", 1, "[bold]x[/red].csv"),
        ("fit niave log.csv -o new", 1, "did you mean naive"),
        ("fit naive log.csv -o log.csv/new", 1, "cannot be written"),
        ("check naive --random random.csv", 2, "--log"),
        ("compile naive -o log.csv/model.py", 1, "cannot be written"),
        ("render naive -o graph.gif", 2, "svg"),
        ("predict run test.csv -o log.csv/out.csv", 1, "cannot be written"),
        ("predict run test.csv -o out.pdf", 2, "which format"),
        ("predict nowhere test.csv -o out.csv", 1, "no run folder"),
        ("evaluate run test.csv -k five", 2, "whole numbers"),
        ("compare pal --log log.csv --test test.csv -o report.pdf", 2, ".html or .json"),
        ("graphs pall", 1, "did you mean pal"),
    ],
)
def test_bad_input_gets_a_message_and_its_exit_status(cli, line, status, message):
    result = cli(line, status)
    assert message in result.stderr and not result.stdout


def test_a_refusal_is_json_too_when_that_was_asked_for(cli):
    (refusal,) = json.loads(cli("evaluate run absent.csv --json", 1).stdout)["diagnostics"]
    assert refusal["message"] == "there is no file absent.csv"
