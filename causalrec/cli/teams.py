"""A command that torchrun has started several times runs as one."""

import io
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import wraps
from typing import Any

import typer

from causalrec.api.notes import LOGGER
from causalrec.cli.reporting import reported, tell
from causalrec.diagnostics import UsageError
from causalrec.stream.launch import is_one_of_several


def teamed(command: Callable[..., None]) -> Callable[..., None]:
    """Only the leader is heard, and a refusal anywhere is its refusal."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        if not is_one_of_several():
            return command(**arguments)
        from causalrec.stream.team import LostContact, Team

        team = Team.joined(arguments["device"])

        def as_one(**arguments: Any) -> None:
            with team.as_one():
                command(**arguments)

        try:
            with ExitStack() as silence:
                for handler in list(LOGGER.handlers):  # `reported` below brings its own
                    LOGGER.removeHandler(handler)
                    silence.callback(LOGGER.addHandler, handler)
                for redirect in () if team.leads else (redirect_stdout, redirect_stderr):
                    silence.enter_context(redirect(io.StringIO()))
                reported(as_one)(**arguments)
        except typer.Exit:
            try:
                team.gather(None)  # torchrun would kill the leader before it has had its say
            except LostContact as loss:
                if not team.leads:
                    tell(str(loss))
            raise

    return run


def check_alone(command: str) -> None:
    if is_one_of_several():
        raise UsageError(f"{command} runs in one process", "start it without torchrun")
