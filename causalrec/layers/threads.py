"""Runs kernels on as many threads as torch is set to use."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
FEWEST_ROWS_IN_A_PART = 4096
_reserved: ContextVar[int] = ContextVar("reserved threads", default=0)


def thread_count() -> int:
    return _reserved.get() or torch.get_num_threads()


@contextmanager
def reserved_for_kernels() -> Iterator[None]:
    """Torch runs on one thread meanwhile. Its idle threads spin, and so slow the kernels down."""
    before = torch.get_num_threads()
    token = _reserved.set(thread_count())
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        _reserved.reset(token)


def together(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """The caller takes the first task itself, which spares waking one thread."""
    threads = thread_count()
    if threads == 1 or len(tasks) < 2:
        return [task() for task in tasks]
    others = [_pool(threads - 1, os.getpid()).submit(task) for task in tasks[1:]]
    return [tasks[0](), *(each.result() for each in others)]


def in_parts(kernel: Callable[..., None], split: Sequence[Tensor], *shared: object) -> None:
    """Call the kernel on stretches of the `split` tensors, with all of the `shared` ones."""
    count = max(1, min(thread_count(), len(split[0]) // FEWEST_ROWS_IN_A_PART))
    rest = [each.detach().numpy() if isinstance(each, Tensor) else each for each in shared]
    parts = zip(*(each.tensor_split(count) for each in split), strict=True)
    together([partial(kernel, *(each.numpy() for each in part), *rest) for part in parts])


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads)
