"""Files that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from causalrec.diagnostics import DataError


@contextmanager
def drafted(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write to. It takes the place of `path` only if the block ends without an error."""
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():
        yield given  # a pipe or a terminal, which a rename would destroy
        return
    target = given.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise DataError(f"{path} could not be written: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()
