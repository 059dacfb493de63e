"""The processes that torchrun started for one job, on torch.distributed."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakSet

import torch
from torch import Tensor, distributed

from causalrec.diagnostics import CausalrecError, DataError
from causalrec.stream.launch import is_one_of_several

Part = TypeVar("Part")
_REFUSING = -1
_KNOWN_TO_ALL: WeakSet[BaseException] = WeakSet()


class LostContact(DataError):
    """Another process has died, or cannot be reached."""


@dataclass(frozen=True)
class Team:
    """Every process must make the same calls in the same order. Each exchange opens with a roll
    call, at which a process may announce a refusal instead, so that none is left waiting.
    """

    rank: int = 0
    size: int = 1

    @staticmethod
    def joined(device: str = "cpu") -> "Team":
        """A team of one, unless torchrun started several."""
        if not is_one_of_several():
            return Team()
        if on_cuda := device.startswith("cuda") and torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        if not distributed.is_initialized():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if on_cuda else "gloo")
            atexit.register(_leave)
        return Team(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, own: Part) -> list[Part]:
        """Each process's value, in order of rank."""
        if self.size == 1:
            return [own]
        self._roll_call(0)
        return self._objects(own)

    def from_leader(self, own: Part) -> Part:
        if self.size == 1:
            return own
        self._roll_call(0)
        box = [own]
        with _contact():
            distributed.broadcast_object_list(box, src=0)
        return box[0]

    def in_turn(self, own: Iterable[Part]) -> Iterator[Part]:
        """Every process's values, of which it holds only one from each at a time."""
        remaining = iter(own)
        while found := [each for each in self.gather(next(remaining, None)) if each is not None]:
            yield from found

    def spread(self, count: int, work: Callable[[slice], Part]) -> list[Part]:
        """Each process works on a stretch of so many things, and all get every result."""
        if count < self.size:
            return [work(slice(0, count))]
        ends = (count * rank // self.size for rank in (self.rank, self.rank + 1))
        with self.sharing_refusals():
            return self.gather(work(slice(*ends)))

    def tensors(self, own: Tensor) -> list[Tensor]:
        """Each process's flat tensor, which never leaves its kind of device."""
        lengths = self._roll_call(len(own))
        padded = torch.cat([own, own.new_zeros(max(lengths) - len(own))])
        found = [torch.empty_like(padded) for _ in lengths]
        with _contact():
            distributed.all_gather(found, padded)
        return [each[:length] for each, length in zip(found, lengths, strict=True)]

    @contextmanager
    def sharing_refusals(self) -> Iterator[None]:
        """What one process refuses here, the others raise at their next exchange."""
        try:
            yield
        except (CausalrecError, OSError) as error:
            if self.size == 1 or error in _KNOWN_TO_ALL or isinstance(error, LostContact):
                raise
            self._roll_call(
                _REFUSING, error if isinstance(error, CausalrecError) else DataError(str(error))
            )

    @contextmanager
    def as_one(self) -> Iterator[None]:
        """The block succeeds in every process, or is refused in every one."""
        with self.sharing_refusals():
            yield
        self.gather(None)

    @contextmanager
    def drawing_apart(self) -> Iterator[None]:
        """Each process draws its own random numbers here, and outside they all draw the same."""
        seed = int(torch.randint(2**62, ()))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed + self.rank)
            yield
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)

    def _roll_call(self, number: int, refusal: CausalrecError | None = None) -> list[int]:
        device = "cuda" if distributed.get_backend() == "nccl" else "cpu"
        answers = torch.empty(self.size, 1, dtype=torch.int64, device=device)
        with _contact():
            distributed.all_gather(list(answers), answers.new_tensor([number]))
        numbers: list[int] = answers.flatten().tolist()
        if _REFUSING not in numbers:
            return numbers
        own = (type(refusal), refusal.diagnostics, refusal.source) if refusal else None
        kind, diagnostics, source = next(filter(None, self._objects(own)))
        first = kind.__new__(kind)
        CausalrecError.__init__(first, diagnostics, source)
        _KNOWN_TO_ALL.add(first)
        raise first from None

    def _objects(self, own: Part) -> list[Part]:
        found: list[Any] = [None] * self.size
        with _contact():
            distributed.all_gather_object(found, own)
        return found


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        message = f"process {distributed.get_rank()} lost contact with another: {error}"
        raise LostContact(message, "see why that one stopped, then run the job again") from None
