"""Shares `--column` and `--set` out among several graphs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from causalrec.api.graph import CausalGraph
from causalrec.diagnostics import UsageError
from causalrec.resolve import with_columns, with_settings
from causalrec.syntax import tree


class Overrides(NamedTuple):
    columns: dict[str, str]
    settings: dict[str, str | float]


def share_out(
    graphs: Sequence[CausalGraph],
    columns: Mapping[str, str] | None,
    settings: Mapping[str, str | float] | None,
) -> list[Overrides]:
    """Each graph gets those that it has a use for. One that suits none of them is an error."""
    programs = [graph.resolved.program for graph in graphs]
    own_columns = _usable(programs, columns or {}, with_columns)
    return list(map(Overrides, own_columns, _usable(programs, settings or {}, with_settings)))


def _usable(
    programs: Sequence[tree.Program],
    given: Mapping[str, Any],
    apply: Callable[[tree.Program, dict[str, Any]], tree.Program],
) -> list[dict[str, Any]]:
    shares: list[dict[str, Any]] = [{} for _ in programs]
    for name, value in given.items():
        refusals = []
        for program, share in zip(programs, shares, strict=True):
            try:
                apply(program, {name: value})
                share[name] = value
            except UsageError as refusal:
                refusals.append(refusal)
        if refusals and len(refusals) == len(programs):
            raise refusals[0]
    return shares
