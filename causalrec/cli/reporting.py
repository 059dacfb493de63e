"""Results go to stdout, and everything else to stderr. A refusal becomes an exit status."""

import json
import logging
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import typer

from causalrec.api.notes import LOGGER
from causalrec.diagnostics import CausalrecError, DataError, UsageError

REFUSED, WRONG_CALL = 1, 2


def reported(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with _notes_shown():
                command(**arguments)
        except BrokenPipeError:
            raise
        except (CausalrecError, OSError) as error:
            refusal = error if isinstance(error, CausalrecError) else DataError(str(error))
            tell(str(refusal))
            if arguments.get("as_json"):
                print_json({"diagnostics": [each.to_json() for each in refusal.diagnostics]})
            raise typer.Exit(WRONG_CALL if isinstance(error, UsageError) else REFUSED) from None

    return run


def tell(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(_finite(value)))


def print_result(as_json: bool, value: object, text: str) -> None:
    if as_json:
        print_json(value)
    else:
        print(text)


def _finite(value: object) -> object:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def _notes_shown() -> Iterator[None]:
    handler, level, propagate = logging.StreamHandler(), LOGGER.level, LOGGER.propagate
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagate
