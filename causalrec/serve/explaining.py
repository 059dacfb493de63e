"""A score's parts, as columns."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from causalrec.diagnostics import Diagnostic
from causalrec.encode import Rows
from causalrec.plan.distributions import fan_out
from causalrec.plan.parts import breakdown
from causalrec.plan.plan import Served
from causalrec.serve.running import Runnable, inputs_of
from causalrec.serve.scoring import score_rows

Tell = Callable[[Diagnostic], object]
"""Takes the notes and warnings that come with a result."""


def part_columns(
    runnable: Runnable, served: Served, rows_with: Callable[[list[str]], Rows], tell: Tell
) -> dict[str, Tensor]:
    """`rows_with` gives the rows to explain, encoded with these inputs."""
    found = breakdown(runnable.plan, served)
    methods = found.parts | found.removed
    rows = rows_with(inputs_of(*methods.values()))
    added = " + ".join(found.parts)
    tell(Diagnostic("note", f"score = {found.link}({added})" if found.link else f"score = {added}"))
    queries = (replace(served, method=m, fan_out=fan_out(m.body)) for m in methods.values())
    return dict(zip(methods, (score_rows(runnable, q, rows).cpu() for q in queries), strict=True))
