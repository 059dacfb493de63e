"""Notes and warnings go to the logger `causalrec`, whose warnings Python prints by default."""

import logging
from collections.abc import Iterable

from causalrec.diagnostics import Diagnostic, Source

LOGGER = logging.getLogger("causalrec")


def announce(notes: Iterable[Diagnostic], source: Source | None = None) -> None:
    for note in notes:
        level = logging.INFO if note.severity == "note" else logging.WARNING
        LOGGER.log(level, "%s", note.render(source))
