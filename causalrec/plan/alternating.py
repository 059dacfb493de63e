"""Finds the stages whose loss is quadratic in each of two tables, for exact least-squares steps."""

from collections.abc import Sequence

from causalrec.plan.em import id_tables
from causalrec.plan.ir import Constant
from causalrec.plan.learned import Site
from causalrec.plan.lower import Lowerer
from causalrec.plan.plan import Alternation, RowSet
from causalrec.syntax import tree


def alternation(lowerer: Lowerer, terms: Sequence[tree.Term]) -> Alternation | None:
    """For plain fits of one logged node that is normal(dot(user, item)), with constant weights."""
    graph, subject = lowerer.graph, terms[0].subject
    if not (
        isinstance(subject, tree.Name)
        and subject.text in graph.nodes
        and graph.nodes[subject.text].is_logged
        and all(_is_plain(term, subject) for term in terms)
    ):
        return None
    model, *others = lowerer.distributions(subject, Site("head"))
    sd = model.sd or Constant(1.0)
    tables = id_tables(lowerer.models, model.parameter)
    if (
        others
        or model.family != "normal"
        or model.gates
        or not (tables and isinstance(sd, Constant))
    ):
        return None
    weights = dict.fromkeys((RowSet.LOG, RowSet.PAIRS, RowSet.UNLOGGED), 0.0)
    for term in terms:
        if term.weight and any(isinstance(part, tree.Call) for part in graph.walk(term.weight)):
            return None
        weight = lowerer.value(term.weight, Site("weight")) if term.weight else Constant(1.0)
        rows = term.rows.text if isinstance(term.rows, tree.Name) else "" if term.rows else "pairs"
        if (
            not isinstance(weight, Constant)
            or weight.value < 0
            or rows not in weights
            or rows in graph.lets
        ):
            return None
        weights[RowSet(rows)] += weight.value / sd.value**2
    return Alternation(
        lowerer.builder.names.fresh("least_squares_step"),
        *tables,
        per_row=weights[RowSet.LOG],
        per_pair=weights[RowSet.PAIRS],
        unlogged=weights[RowSet.PAIRS] + weights[RowSet.UNLOGGED],
    )


def _is_plain(term: tree.Term, subject: tree.Name) -> bool:
    return (term.verb, term.subject) == ("fit", subject) and not (
        term.label or term.only or term.options or term.lookahead
    )
