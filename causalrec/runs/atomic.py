"""Writes a folder whole or not at all, through a kill, a full disk or a power cut."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError

from causalrec.diagnostics import DataError


@dataclass(frozen=True)
class Destination:
    """A folder for `kind` of result, such as "a run", which is known by the files in `marks`."""

    folder: Path
    kind: str
    marks: Collection[str]
    overwrite: bool = False

    def check(self) -> None:
        """Only an earlier result of this kind is ever replaced, and only when asked."""
        folder, place = self.folder, self.folder.resolve()
        check_writable(folder)
        _undo_half_a_swap(place)
        if not folder.exists():
            return
        if not folder.is_dir() or any(folder.iterdir()):
            if not all((folder / name).is_file() for name in self.marks):
                message = f"{folder} exists and is not {self.kind} folder"
                raise DataError(message, "choose another path")
            if not self.overwrite:
                hint = "choose another path, or pass --overwrite"
                raise DataError(f"{folder} already holds {self.kind}", hint)
        if place.is_mount() or place == Path.cwd():
            message = f"{folder} is a mount point or the working folder, so it cannot be replaced"
            raise DataError(message, "name a new folder inside it")

    @contextmanager
    def written(self, stale: Collection[str] = ()) -> Iterator[Path]:
        """An empty folder to fill, which then takes this one's place. Whatever else the earlier
        folder held stays, but for the names in `stale`.
        """
        self.check()
        place = self.folder.resolve()
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=place.parent, prefix=f".{place.name}.") as scratch:
                # The scratch folder is private, and one made inside it has the usual permissions.
                (fresh := Path(scratch, "fresh")).mkdir()
                yield fresh
                for path in fresh.rglob("*"):
                    if path.is_file():  # safetensors ignores the umask
                        path.chmod(fresh.stat().st_mode & 0o666)
                self.check()  # something may have appeared meanwhile
                if place.exists():
                    _inherit(place, fresh, stale)
                for path in (*fresh.rglob("*"), fresh):
                    if not path.is_symlink():
                        flush(path)
                _swap(fresh, place, Path(scratch, "former"))
        except (OSError, SafetensorError) as error:
            raise DataError(f"{self.folder} could not be written: {error}") from None


def check_writable(path: Path) -> None:
    place = path.resolve()
    home = next(parent for parent in place.parents or [place] if parent.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise DataError(f"{path} cannot be written: {home} is not a writable folder")


def set_aside(folder: Path) -> Path:
    """Where an earlier result waits for the moment in which the new one takes its name."""
    place = folder.resolve()
    return place.parent / f".{place.name}.replaced"


def flush(path: Path) -> None:
    """Without this, a power cut can leave the new name on empty files."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _swap(fresh: Path, place: Path, discarded: Path) -> None:
    """The earlier folder waits outside the scratch folder, which any exception deletes."""
    former = set_aside(place)
    try:
        if place.exists():
            if former.exists():
                shutil.rmtree(former)
            place.rename(former)
        fresh.rename(place)
    finally:
        _undo_half_a_swap(place)
    flush(place.parent)
    if former.exists():
        former.rename(discarded)


def _undo_half_a_swap(place: Path) -> None:
    if not place.exists() and set_aside(place).exists():
        set_aside(place).rename(place)


def _inherit(former: Path, fresh: Path, stale: Collection[str]) -> None:
    """The user's own files are not ours to lose, nor a folder that they closed ours to open."""
    for path in former.iterdir():
        if path.name in stale or (fresh / path.name).exists():
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.copytree(path, fresh / path.name, symlinks=True)
        else:
            shutil.copy2(path, fresh / path.name, follow_symlinks=False)
    shutil.copymode(former, fresh)
