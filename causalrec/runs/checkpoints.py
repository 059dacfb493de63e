"""Keeps an unfinished fit on disk, in one safetensors file that is replaced whole."""

import json
import shutil
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.runs.atomic import check_writable, flush
from causalrec.train.checkpoint import State
from causalrec.train.divergence import Diverged

FORMAT = 1
FILE, DRAFTS = "checkpoint.safetensors", ".checkpoint-drafts"
SHORTEST_WAIT = 2.0
WAIT_PER_WRITE = 30
"""Training goes on for this many times as long as a write takes, before the next one."""
BYTES_A_SECOND = 3e8
"""How fast the disk is taken to be, until a write has been timed."""


class Checkpoints:
    def __init__(self, folder: Path, resume: bool, tell: Callable[[Diagnostic], None]) -> None:
        self.folder, self.path, self._tell = folder, folder / FILE, tell
        self._start_over = f"delete {folder} to start over"
        check_writable(self.path)
        if self.path.exists() and not resume:
            hint = f"pass --resume (in Python, resume=True) to go on with it, or {self._start_over}"
            raise DataError(f"{folder} holds an unfinished fit", hint)
        if resume and not self.path.exists():
            tell(Diagnostic("note", f"{folder} holds no checkpoint, so the fit starts afresh"))
        self._identity: State = {}
        self._is_ours = self._has_failed = False
        self._since, self._cost = time.monotonic(), 0.0

    def open(self, identity: Mapping[str, object]) -> State | None:
        self._identity = {**identity, "version of causalrec": metadata.version("causalrec")}
        if not self.path.exists():
            return None
        saved = self._read()
        if changed := list(_differences(saved["identity"], self._identity)):
            message = f"{self.folder} is from a fit that differs in its {' and '.join(changed)}"
            raise DataError(message, f"repeat that fit's inputs and options, or {self._start_over}")
        self._is_ours = True
        self._tell(Diagnostic("note", f"going on from {self.folder}"))
        return saved["state"]

    def offer(self, state: Callable[[], State]) -> None:
        start = time.monotonic()
        if start - self._since < max(SHORTEST_WAIT, WAIT_PER_WRITE * self._cost):
            return
        tensors: dict[str, Tensor] = {}
        whole = {"format": FORMAT, "identity": self._identity, "state": state()}
        outline = json.dumps(whole, default=lambda tensor: _set_aside(tensor, tensors))
        self._cost = self._cost or sum(each.nbytes for each in tensors.values()) / BYTES_A_SECOND
        if start - self._since < WAIT_PER_WRITE * self._cost:
            return
        try:
            self._write(outline, tensors)
        except (OSError, SafetensorError) as error:
            if not self._has_failed:
                message = f"a checkpoint could not be written to {self.folder}: {error}"
                self._tell(Diagnostic("warning", message, hint="training goes on; make room"))
            self._has_failed = True
        self._since = time.monotonic()
        self._cost = self._since - start

    @contextmanager
    def until_done(self) -> Iterator[None]:
        """The checkpoint goes when the block succeeds, or fails as it would again."""
        try:
            yield
        except Diverged:
            self._remove()
            raise
        except BaseException:
            if self._is_ours:
                hint = "to go on, run it again with --resume (in Python, resume=True)"
                message = f"the fit did not finish, and its checkpoint is in {self.folder}"
                self._tell(Diagnostic("warning", message, hint=hint))
            raise
        self._remove()

    def _write(self, outline: str, tensors: dict[str, Tensor]) -> None:
        tensors["outline"] = torch.frombuffer(bytearray(outline.encode()), dtype=torch.uint8)
        tensors = _apart({name: each.cpu().contiguous() for name, each in tensors.items()})
        drafts = self.folder / DRAFTS
        drafts.mkdir(parents=True, exist_ok=True)
        try:
            save_file(tensors | {"checksum": _checksum(tensors)}, drafts / FILE)
            flush(drafts / FILE)
            (drafts / FILE).replace(self.path)
            self._is_ours = True
            flush(self.folder)
        finally:
            shutil.rmtree(drafts)

    def _read(self) -> State:
        damaged = DataError(f"{self.path} is damaged", self._start_over)
        try:
            tensors = load_file(self.path)
            if not torch.equal(tensors.pop("checksum"), _checksum(tensors)):
                raise damaged
        except (SafetensorError, KeyError):
            raise damaged from None
        saved: State = json.loads(
            tensors["outline"].numpy().tobytes(),
            object_hook=lambda each: tensors[each["$tensor"]] if "$tensor" in each else each,
        )
        if saved["format"] != FORMAT:
            message = f"{self.path} has format {saved['format']}, and this version reads {FORMAT}"
            raise DataError(message, f"use the version that wrote it, or {self._start_over}")
        return saved

    def _remove(self) -> None:
        self.path.unlink(missing_ok=True)
        shutil.rmtree(self.folder / DRAFTS, ignore_errors=True)
        with suppress(OSError):  # it is not there, or it holds the user's own files
            self.folder.rmdir()


def beside(run: Path) -> Path:
    place = run.resolve() if run.name in ("", "..") else run
    return place.parent / f"{place.name}.checkpoint"


def _set_aside(tensor: Tensor, tensors: dict[str, Tensor]) -> State:
    tensors[key := str(len(tensors))] = tensor.detach()
    return {"$tensor": key}


def _apart(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """safetensors refuses tensors that share memory."""
    owners = {each.untyped_storage().data_ptr(): name for name, each in tensors.items()}
    kept = set(owners.values())
    return {name: each if name in kept else each.clone() for name, each in tensors.items()}


def _checksum(tensors: Mapping[str, Tensor]) -> Tensor:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(f"{tensors[name].dtype}{tuple(tensors[name].shape)}".encode(), total)
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return torch.tensor(total)


def _differences(saved: Mapping[str, Any], ours: Mapping[str, Any]) -> Iterator[str]:
    for name in {**saved, **ours}:
        before, now = saved.get(name), ours.get(name)
        if isinstance(before, dict) and isinstance(now, dict) and before != now:
            yield f"{name} ({', '.join(_differences(before, now))})"
        elif before != now:
            yield name
