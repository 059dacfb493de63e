"""Runs every check in turn, and assembles the graph."""

from causalrec.resolve import mechanisms, queries, structure
from causalrec.resolve.columns import check_columns
from causalrec.resolve.expressions import Checker
from causalrec.resolve.extent import check_latent_chains
from causalrec.resolve.graph import SERVED, Graph
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report
from causalrec.resolve.training import resolve_training
from causalrec.syntax import tree


def resolve(program: tree.Program) -> Graph:
    """The checked graph. Raises GraphError with every error, in source order."""
    report = Report(program.source)
    nodes = structure.declare_nodes(program, report)
    names = Names(program, nodes, report)
    edges, hidden = structure.connect(program, names, report)
    dag = structure.digraph([*nodes, *hidden], edges)
    structure.check_acyclic(dag, edges, report)
    check_columns(names, report)

    checker = Checker(names, report)
    written = mechanisms.resolve_mechanisms(program, dag, checker)
    check_latent_chains(written, names, report)
    regressions = mechanisms.resolve_regressions(program, checker)
    references = mechanisms.resolve_references(program, checker)
    training = resolve_training(program, checker)
    asks = queries.gather_queries(program, checker)
    if SERVED in asks:
        queries.check_leaks(asks[SERVED].expr, references, dag, names, report)
    served = [*(ask.expr for ask in asks.values()), *references.values()]
    queries.check_statistics(served, written, dag, names, report)
    report.raise_errors()

    return Graph(
        program=program,
        nodes=nodes | hidden,
        edges=edges,
        mechanisms=written,
        regressions=regressions,
        lets=names.lets,
        references=references,
        queries=tuple(queries.query_of(name, ask, names) for name, ask in asks.items()),
        training=training,
        derived=checker.derived,
        warnings=report.warnings,
    )
