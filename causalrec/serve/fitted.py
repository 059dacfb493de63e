"""Everything that serving needs of a fit."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from causalrec.diagnostics import Diagnostic
from causalrec.encode import Encoder
from causalrec.layers import Interactions
from causalrec.serve.running import Runnable


@dataclass(frozen=True)
class Fit:
    """`seen` holds the pairs of the log and the random traffic, and `item_counts` the log's rows
    by item code. Each is None where the graph lacks those ids. `record` is plain JSON.
    """

    runnable: Runnable
    encoder: Encoder
    seen: Interactions | None
    item_counts: Tensor | None
    record: dict[str, Any]
    notes: tuple[Diagnostic, ...] = ()
