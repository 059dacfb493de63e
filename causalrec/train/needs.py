"""Whether the tables are the ones that the graph needs."""

from collections.abc import Iterator

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.identify import Identification
from causalrec.resolve.graph import Graph
from causalrec.schema import CLICK
from causalrec.tables import Table
from causalrec.train.tables import Tables


def check_selection(graph: Graph, found: Identification, tables: Tables) -> list[Diagnostic]:
    node = graph.selection
    findings = [each for verdict in found.verdicts for each in verdict.findings]
    selected = next((each for each in findings if each.selected and each.needs), None)
    if not (node and selected) or tables.random is not None or graph.nodes[node].columns:
        return []
    message = (
        f"whether a row is in the log ({node}) depends on {selected.estimand.outcome}, so the "
        "log alone cannot answer this query"
    )
    hint = f"pass random traffic with --random, or logged propensities with --column {node}=..."
    if not (node in graph.mechanisms or graph.training.terms):
        raise DataError(message, hint)
    message += "; the result rests on what the graph's own steps assume"
    return [Diagnostic("warning", message, hint=hint)]


def unclicked_rows(graph: Graph, log: Table) -> Iterator[Diagnostic]:
    logged = [node.name for node in graph.nodes.values() if node.is_logged]
    if logged and log.has(CLICK) and log.is_numeric(CLICK) and (log.numbers(CLICK) == 0).any():
        yield Diagnostic(
            "warning",
            f"{logged[0]} is 1 for every row of {log.name}, also where {CLICK} is 0",
            hint=f"to learn from the clicks, pass --column {logged[0]}={CLICK}",
        )
