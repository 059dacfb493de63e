"""Runs each side in a fresh process, on the same cores."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


@dataclass(frozen=True)
class Run:
    """`report` is what a job gave back."""

    seconds: float
    gigabytes: float | None = None
    report: Any = field(default=None, repr=False)


@dataclass(frozen=True)
class Bench:
    folder: Path
    size: str
    repeats: int
    threads: int
    popularities: Sequence[str]
    only: Sequence[str]
    environments: Sequence[Path]
    cpu_time: bool

    def chosen(self, graphs: Iterable[str]) -> list[str]:
        return [name for name in graphs if name in self.only or not self.only]

    def python_with(self, package: str) -> str | None:
        """The interpreter of the first environment that has this peer. Ours comes last."""
        probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({package!r}))"
        pythons = [*(str(each / "bin" / "python") for each in self.environments), sys.executable]
        return next((p for p in pythons if not subprocess.call([p, "-c", probe])), None)

    def in_turn(self, *sides: Callable[[], Run]) -> list[list[Run]]:
        """Each side's runs. They alternate, so that a drift in the machine's speed hits all."""
        rounds = [[side() for side in sides] for _ in range(self.repeats)]
        return [list(runs) for runs in zip(*rounds, strict=True)]

    def shell(self, folder: Path, *words: str, status: int = 0) -> Run:
        return self.run(folder, [sys.executable, "-m", "causalrec", *words], status)

    def job(self, folder: Path, name: str, python: str = sys.executable, **arguments: Any) -> Run:
        """`name` is a module of `sides` and one of its functions, as in "ours.fit"."""
        command = [python, "-m", "timing.sides.job", name, json.dumps(arguments)]
        run = self.run(folder, command)
        return replace(run, report=json.loads((folder / "report.json").read_text()))

    def run(self, folder: Path, command: Sequence[str], status: int = 0) -> Run:
        environment = os.environ | dict.fromkeys(THREAD_COUNTS, str(self.threads))
        environment["PYTHONPATH"] = os.pathsep.join(map(str, (HERE.parent, HERE.parents[1])))
        environment["BENCHMARK_CLOCK"] = "process_time" if self.cpu_time else "perf_counter"
        launcher = [sys.executable, "-IS", str(HERE / "launcher.py"), str(self.threads)]
        done = subprocess.run(
            [*launcher, *command], cwd=folder, env=environment, capture_output=True, text=True
        )
        if done.returncode or (found := json.loads(done.stdout))["status"] != status:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
        return Run(found["cpu" if self.cpu_time else "wall"], found["gigabytes"])


def reported(runs: Sequence[Run], key: str) -> list[Run]:
    """The runs with a time that the job took itself, in place of the whole process's."""
    return [replace(run, seconds=run.report[key]) for run in runs]
