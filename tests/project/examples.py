"""Runs the examples of a page, from top to bottom, in the working folder."""

import re
import shlex
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pygments.cmdline
import typer
from typer.testing import CliRunner

import causalrec
from causalrec.cli import app

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands

NOT_RUN = {
    "pip install ": "needs the network; test_first_steps.py installs the wheel instead",
    "scripts/": "installs into the clone, and would run these tests again",
    "python benchmarks/": "takes minutes, or public data",
    "torchrun ": "starts several processes",
}
# Added to each command that takes the option and does not give it.
QUICK = {"--seeds": "1", "--rows": "1500", "--rounds": "1"}


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text("utf-8"), re.S | re.M)


def command_lines(language, text):
    lines = text.replace("\\\n", " ").splitlines()
    if language == "console":
        return [line[2:] for line in lines if line.startswith("$ ")]
    return lines if language == "sh" else []


def words_of(line):
    """Without a comment, or the variables that are set in front."""
    return shlex.split(re.sub(r"^([A-Z_]+=\S+ )+", "", line), comments=True)


def options_of(command):
    return {name for each in COMMANDS[command].params for name in each.opts if name[0] == "-"}


def run_page(page):
    """Where an example leaves the number of trials open, it gets one."""
    names = {"__name__": "example"}
    with mock.patch("causalrec.train.fit.usual_trials", return_value=1):
        write_inputs("".join(text for _, text in blocks(page)))
        for language, text in blocks(page):
            if language == "python":
                exec(compile(text, f"an example in {page.name}", "exec"), names)
            for line in command_lines(language, text):
                run_command(words_of(line))


def run_command(words):
    match words:
        case ["causalrec", command, *arguments]:
            for option in QUICK.keys() & options_of(command) - set(arguments):
                arguments += [option, QUICK[option]]
            result = CliRunner().invoke(app, [command, *arguments], catch_exceptions=False)
            assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}"
        case ["pygmentize", *_]:
            assert pygments.cmdline.main(words) == 0
        case [_, *_]:
            assert " ".join(words).startswith(tuple(NOT_RUN)), f"nothing runs {shlex.join(words)}"


def write_inputs(examples):
    """The files that the examples name, and a run unless they make their own."""
    for name, text in inputs().items():
        if name in examples:
            Path(name).write_bytes(text.encode())
    if "log.parquet" in examples:
        impressions()["log"].to_parquet("log.parquet")
    reads_a_run = re.search(r"causalrec \w+ run ", examples)
    if reads_a_run and not re.search(r"-o run\s", examples):
        fitted().save("run")


@cache
def impressions():
    world, rng = causalrec.load("pal").simulate(rows=1500), np.random.default_rng(0)
    return {
        name: rows.assign(
            rating=3 * rows.click + rng.integers(1, 3, len(rows)),
            duration=rows.item_id.str[1:].astype(int) % 7 * 30 + 15,
        )
        for name in ("log", "random", "test")
        for rows in [getattr(world, name)]
    }


@cache
def fitted():
    return causalrec.load("pal").fit(impressions()["log"], trials=1)


def raw_clicks():
    """As a spreadsheet exports them."""
    log = causalrec.load("popularity").simulate(rows=1500).log
    rows = [f"{user[1:]:0>3};{item};31.01.2024 18:30;0,5" for user, item in log.to_numpy()]
    return "\r\n".join(["\ufeffClicks in January", "User ID;Item ID;Time;Price", *rows, ""])


@cache
def inputs():
    log = impressions()["log"]
    today = log.tail(100).assign(user_id=lambda rows: "new-" + rows.user_id)
    tables = {**impressions(), "today": today}
    return {f"{name}.csv": rows.to_csv(index=False) for name, rows in tables.items()} | {
        "clicks.csv": raw_clicks(),
        "study.dagitty": "dag { X [exposure] Y [outcome] C -> {X Y} X -> Y }",
        "study.dot": "digraph { C -> {X Y}; X -> Y }",
    }
