"""A fit that is cut short goes on from its checkpoint to the same result, bit for bit."""

import errno
import json
import shutil
import signal
import subprocess
import sys
from functools import cache

import pytest
import torch
from api.logs import tables
from typer.testing import CliRunner

import causalrec
from causalrec import DataError, UsageError
from causalrec.api.fitting import FitOptions, fit_graph
from causalrec.cli import app
from causalrec.plan import stages
from causalrec.runs import checkpoints, folder
from causalrec.runs.checkpoints import FILE, Checkpoints
from causalrec.train import gradient

SMALL = {"dim": 4, "epochs": 30}
COMMAND = "fit naive log.csv -o run --trials 2 --set dim=4 --set epochs=30"


@pytest.fixture(autouse=True)
def after_every_round(monkeypatch):
    monkeypatch.setattr(checkpoints, "SHORTEST_WAIT", 0)
    monkeypatch.setattr(checkpoints, "WAIT_PER_WRITE", 0)


@cache
def world(name, ranks=True):
    return causalrec.load(name).simulate(600, **({"users": 50, "items": 50} if ranks else {}))


def fit(name, place, resume=False, *, trials=1, seed=0, backend="torch", log=None, **settings):
    graph = causalrec.load(name).with_overrides(settings.pop("columns", None), SMALL | settings)
    rows = world(name, graph.resolved.item is not None)
    random = rows.random if graph.resolved.selection else None
    options = FitOptions(trials, seed, backend, "cpu", False, None, place, resume)
    return fit_graph(graph, rows.log if log is None else log, random, None, (), options)


def everything(model):
    posterior = model.module.posterior
    tensors = model.module.state_dict() | (posterior.flattened() if posterior else {})
    numbers = {name: value.numpy().tobytes() for name, value in tensors.items()}
    return numbers, json.dumps(model.record), model.graph_text, model.notes


def watched(monkeypatch, after):
    write, count = Checkpoints._write, iter(range(1, 10**6))

    def written(store, *arguments):
        write(store, *arguments)
        after(store, next(count))

    monkeypatch.setattr(Checkpoints, "_write", written)


def interrupt_at(monkeypatch, round_):
    def after(store, count):
        if count == round_:
            raise KeyboardInterrupt

    watched(monkeypatch, after)


def check_resumes(name, tmp_path, monkeypatch, points=2, **options):
    copies = []
    watched(monkeypatch, lambda s, n: copies.append(shutil.copytree(s.folder, tmp_path / str(n))))
    expected = everything(fit(name, tmp_path / "whole", **options))
    assert not (tmp_path / "whole").exists()
    offers = []
    monkeypatch.setattr(Checkpoints, "offer", lambda *_: offers.append(1))
    for place in {round(x) for x in torch.linspace(0, len(copies) - 1, points + 2).tolist()[1:-1]}:
        offers.clear()
        assert everything(fit(name, copies[place], True, **options)) == expected, place
        assert len(offers) == len(copies) - place - 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("naive", {"trials": 4, "batch_size": 200, "epochs": 12, "points": 6}),
        ("macr", {}),
        ("autodebias", {}),
        ("exmf", {"epochs": 6}),
        ("naive", {"columns": {"Y": "logged(U, I)"}}),
        ("popularity_ease", {"trials": 3}),
        ("at", {"epochs": 20}),
        ("frontdoor", {"epochs": 10}),
        ("pal", {"backend": "pyro"}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_fit_resumes_from_any_round_to_the_same_bits(name, options, tmp_path, monkeypatch):
    check_resumes(name, tmp_path, monkeypatch, **options)


def test_a_long_stage_on_fused_kernels_resumes_too(tmp_path, monkeypatch):
    monkeypatch.setattr(gradient, "FEWEST_FUSED_LOOKUPS", 0)
    monkeypatch.setattr(stages, "LONG_EPOCH", 4)
    check_resumes("macr", tmp_path, monkeypatch, batch_size=64, epochs=3)


@pytest.fixture
def unfinished(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, 1)
        fit("naive", tmp_path / "kept")
    return tmp_path / "kept"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"trials": 2}, "trials"),
        ({"dim": 5}, "graph or settings"),
        ({"backend": "pyro"}, "back end"),
        ({"log": tables()["log"]}, r"data \(log\)"),
    ],
)
def test_the_checkpoint_of_another_fit_is_refused_by_name(unfinished, change, named):
    before = (unfinished / FILE).read_bytes()
    with pytest.raises(DataError, match=f"differs in its {named}"):
        fit("naive", unfinished, True, **change)
    assert (unfinished / FILE).read_bytes() == before


def test_a_checkpoint_is_not_destroyed_by_a_fit_that_does_not_resume(unfinished):
    with pytest.raises(DataError, match=r"(?s)holds an unfinished fit.*--resume"):
        fit("naive", unfinished)
    assert (unfinished / FILE).exists()
    with pytest.raises(UsageError, match="nothing to resume"):
        fit("naive", None, True)


def test_a_damaged_checkpoint_or_one_of_another_format_is_refused(unfinished, monkeypatch):
    whole = (unfinished / FILE).read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in (b"", whole[:-1], flipped):
        (unfinished / FILE).write_bytes(content)
        with pytest.raises(DataError, match=f"{FILE} is damaged"):
            fit("naive", unfinished, True)
    (unfinished / FILE).write_bytes(whole)
    monkeypatch.setattr(checkpoints, "FORMAT", 7)
    with pytest.raises(DataError, match="has format 1"):
        fit("naive", unfinished, True)


def test_the_users_own_files_in_the_folder_stay(unfinished):
    (unfinished / "notes.txt").touch()
    fit("naive", unfinished, True)
    assert [path.name for path in unfinished.iterdir()] == ["notes.txt"]


def test_writing_takes_a_thirtieth_of_the_time(tmp_path, monkeypatch):
    clock = {"now": 0.0, "writing": 0.0}

    def write(*_):
        clock.update(now=clock["now"] + 5, writing=clock["writing"] + 5)

    monkeypatch.undo()
    monkeypatch.setattr(checkpoints.time, "monotonic", lambda: clock["now"])
    monkeypatch.setattr(Checkpoints, "_write", write)
    store = Checkpoints(tmp_path, False, print)
    for _ in range(3000):
        clock["now"] += 1
        store.offer(dict)
    assert clock["writing"] == 3000 / 30


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs `COMMAND` in a folder where `whole` is what it gives when nothing goes wrong."""
    monkeypatch.chdir(tmp_path)
    tables()["log"].to_csv("log.csv", index=False)

    def run(more="", status=0):
        result = CliRunner().invoke(app, f"{COMMAND} {more}", catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr

    run("-o whole")
    return run


def assert_resumes(shell, here):
    assert not (here / "run").exists()
    assert "--resume" in shell(status=1)
    assert "going on from run.checkpoint" in shell("--resume")
    assert (here / "run/manifest.json").read_text() == (here / "whole/manifest.json").read_text()
    assert {path.name for path in here.iterdir()} == {"log.csv", "whole", "run"}


def test_an_interrupt_says_how_to_go_on(shell, tmp_path, monkeypatch):
    interrupt_at(monkeypatch, 2)
    assert "run it again with --resume" in shell(status=130)
    assert_resumes(shell, tmp_path)


def test_a_full_disk_loses_neither_the_checkpoint_nor_the_fit(shell, tmp_path, monkeypatch):
    def no_room(tensors, path):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_up(store, count):
        if count == 2:
            patch.setattr(checkpoints, "save_file", no_room)
            patch.setattr(folder, "save_file", no_room)

    with monkeypatch.context() as patch:
        watched(patch, fill_up)
        said = shell(status=1)
    assert said.count("a checkpoint could not be written") == 1
    assert "run could not be written" in said and "--resume" in said
    assert_resumes(shell, tmp_path)


def test_a_killed_process_resumes(shell, tmp_path):
    script = f"""
import time, torch
from causalrec.cli import app
from causalrec.plan import stages
from causalrec.runs import checkpoints

torch.set_num_threads({torch.get_num_threads()})
checkpoints.SHORTEST_WAIT = checkpoints.WAIT_PER_WRITE = 0
save, writes = checkpoints.save_file, iter(range(99))

def stalling(tensors, path):
    if next(writes) == 3:
        path.write_bytes(b"half")
        print("writing", flush=True)
        time.sleep(600)
    save(tensors, path)

checkpoints.save_file = stalling
app({COMMAND.split()})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        said = process.stdout.readline()
        process.kill()
    assert (said, process.returncode) == (b"writing\n", -signal.SIGKILL)
    assert_resumes(shell, tmp_path)
