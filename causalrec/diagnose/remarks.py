"""What a check gives back: figures to read, and diagnostics to act on."""

from collections.abc import Mapping
from dataclasses import dataclass

from causalrec.diagnostics import Diagnostic


@dataclass(frozen=True)
class Figure:
    """A measurement of one node, as a sentence and as the numbers in it."""

    kind: str
    node: str
    text: str
    values: Mapping[str, object]

    def to_json(self) -> dict[str, object]:
        return {"kind": self.kind, "node": self.node, "text": self.text, **self.values}


Remark = Figure | Diagnostic
