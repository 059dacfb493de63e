import errno
import os
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import causalrec
from causalrec import DataError
from causalrec.runs.atomic import Destination, set_aside


def write(folder, text, meanwhile=lambda: None, overwrite=True):
    with Destination(folder, "a result", ["mark"], overwrite).written(["stale"]) as fresh:
        (fresh / "mark").write_text(text)
        save_file({"x": torch.zeros(1)}, fresh / "weights")
        meanwhile()


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "out", "old")
    return tmp_path / "out"


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("renames", [0, 1])
def test_a_fault_at_either_rename_leaves_the_earlier_folder(folder, monkeypatch, fault, renames):
    rename, calls = Path.rename, iter(range(9))

    def failing(path, target):
        if next(calls) == renames:
            raise fault
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises((KeyboardInterrupt, DataError)):
        write(folder, "new")
    assert (folder / "mark").read_text() == "old"
    assert list(folder.parent.iterdir()) == [folder]


def test_a_kill_between_the_renames_is_explained_and_then_undone(folder):
    folder.rename(set_aside(folder))
    with pytest.raises(DataError, match=r"earlier run is whole: rename .*\.out\.replaced"):
        causalrec.load_run(folder)
    with pytest.raises(DataError, match="already holds a result"):
        write(folder, "new", overwrite=False)
    assert (folder / "mark").read_text() == "old"


def test_a_folder_that_appears_during_the_write_is_left_alone(tmp_path):
    out = tmp_path / "out"
    with pytest.raises(DataError, match="already holds a result"):
        write(out, "ours", lambda: write(out, "theirs"), overwrite=False)
    assert (out / "mark").read_text() == "theirs"


def test_every_file_is_on_the_disk_before_the_folder_has_its_name(tmp_path, monkeypatch):
    out, early = tmp_path / "out", set()
    monkeypatch.setattr(os, "fsync", lambda fd: out.exists() or early.add(os.fstat(fd).st_ino))
    write(out, "new")
    assert early == {path.stat().st_ino for path in (out, *out.iterdir())}


def test_permissions_are_the_usual_ones_or_those_of_the_earlier_folder(folder):
    (usual := folder.parent / "usual").mkdir()
    assert folder.stat().st_mode == usual.stat().st_mode
    assert (folder / "weights").stat().st_mode == (folder / "mark").stat().st_mode
    folder.chmod(0o700)
    write(folder, "new")
    assert folder.stat().st_mode & 0o777 == 0o700


def test_the_users_files_and_links_stay_and_stale_ones_go(folder):
    (folder / "notes").mkdir()
    (folder / "notes" / "why.txt").write_text("mine")
    (folder / "data").symlink_to("nowhere")
    (folder / "stale").touch()
    write(folder, "new")
    assert {path.name for path in folder.iterdir()} == {"mark", "weights", "notes", "data"}
    assert (folder / "notes" / "why.txt").read_text() == "mine"
    assert (folder / "data").readlink() == Path("nowhere")


def test_the_working_folder_is_not_pulled_from_under_the_shell(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(DataError, match="working folder"):
        write(Path(), "new")
