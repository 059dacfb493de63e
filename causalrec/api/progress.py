"""A line that shows how training is going, on a terminal only."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from causalrec.train import runner
from causalrec.train.trainer import Round


@contextmanager
def shown_progress(wanted: bool) -> Iterator[runner.Progress]:
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    is_shown = wanted and console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=not is_shown) as line:
        task = line.add_task("reading the log")

        def show(name: str, round_: Round) -> None:
            score = "" if round_.score is None else f", validation {round_.score:.4f}"
            line.update(task, description=f"{name}: loss {round_.objective:.4f}{score}")

        yield show
