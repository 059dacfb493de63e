"""What a test row's score is judged against."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from causalrec.diagnostics import DataError, GraphError, UsageError
from causalrec.encode import label_column
from causalrec.metrics.arrays import Floats, Mask
from causalrec.plan.plan import Served
from causalrec.resolve.graph import Node, Role
from causalrec.schema import CLICK, Number
from causalrec.serve import Fit
from causalrec.syntax import parse_expressions, show, tree
from causalrec.tables import Table

_ASK_FOR_LABEL = 'say what counts as a positive, as in --label "rating >= 4"'


@dataclass(frozen=True, eq=False)
class Labels:
    text: str
    values: Floats

    @property
    def are_all_positive(self) -> bool:
        return bool(self.values.min() == self.values.max() > 0)

    @property
    def are_zero_or_one(self) -> bool:
        return bool(np.isin(self.values, (0, 1)).all())

    def positives(self) -> Mask:
        if len(np.unique(self.values)) > 2:
            message = f"{self.text} has more than two values, so it cannot judge catalogue lists"
            raise DataError(message, _ASK_FOR_LABEL)
        return self.values == self.values.max()


def labels_of(fit: Fit, served: Served, test: Table, written: str | None) -> Labels:
    labels = _of_outcome(fit, served, test) if written is None else _written(test, written)
    if labels.values.min() == labels.values.max() <= 0:
        raise DataError(f"{labels.text} is never positive in {test.name}", _ASK_FOR_LABEL)
    return labels


def predicts(fit: Fit, served: Served, test: Table, labels: Labels) -> bool:
    """Whether the score estimates these very labels, so that an error can be measured.

    The chance of being logged is no such estimate: it depends on how many negatives were drawn.
    """
    node = _outcome(fit, served)
    if not (served.on_outcome_scale and node and not node.is_logged):
        return False
    rows = fit.encoder.encode(test, (), optional=[node.name])
    own, kind = rows[node.name], fit.encoder.schema.types[node.name]
    if not (isinstance(kind, Number) and isinstance(own, Tensor)):
        return False
    if rows.has(node.name):
        return np.allclose(own.numpy(), labels.values)
    return kind.binary == labels.are_zero_or_one


def _of_outcome(fit: Fit, served: Served, test: Table) -> Labels:
    node = _outcome(fit, served)
    if node is None:
        raise UsageError("the query does not predict a measured outcome", _ASK_FOR_LABEL)
    if node.is_logged:
        if not test.has(CLICK):
            return Labels("every row is a positive", np.ones(len(test)))
        return _written(test, CLICK)
    if not isinstance(fit.encoder.schema.types[node.name], Number):
        raise UsageError(f"the outcome {node.name} is not a number", _ASK_FOR_LABEL)
    values = fit.encoder.encode(test, [node.name])[node.name]
    assert isinstance(values, Tensor)
    text = ", ".join(map(show, node.columns))
    if len(empty := values.isnan().nonzero()):
        raise DataError(f"{test.where(int(empty[0]), text)}: the label is empty")
    return Labels(text, values.double().numpy())


def one_expression(text: str, role: str) -> tree.Expr:
    try:
        expr, *others = parse_expressions(text)
    except GraphError as refusal:
        first = refusal.diagnostics[0]
        raise UsageError(f"cannot read the {role} {text}: {first.message}", first.hint) from None
    if others:
        raise UsageError(f"a {role} is one expression, not {text}")
    return expr


def _written(test: Table, text: str) -> Labels:
    expr = one_expression(text, "label")
    values = np.asarray(label_column(test, expr), dtype=np.float64)
    return Labels(show(expr), np.broadcast_to(values, len(test)))


def _outcome(fit: Fit, served: Served) -> Node | None:
    """The query's outcome or, for arithmetic on nodes, the graph's only one."""
    nodes = fit.runnable.plan.graph.nodes
    if served.outcome:
        return nodes[served.outcome] if nodes[served.outcome].measured else None
    outcomes = [node for node in nodes.values() if node.role is Role.OUTCOME]
    return outcomes[0] if len(outcomes) == 1 else None
