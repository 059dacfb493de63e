"""Row sets, and statistics over them or over the batch."""

from dataclasses import dataclass, replace

from causalrec.plan.algebra import ONE, ZERO, apply, from_row, inlined, product, transform
from causalrec.plan.builder import Builder, origin
from causalrec.plan.errors import Refusal
from causalrec.plan.ir import ONCE, SHARE, Constant, Input, Learned, Missing, Part, Value, variables
from causalrec.plan.plan import Observation, RowSet


@dataclass(frozen=True)
class WeightedRows:
    """A row test or a sample is a weight on whole rows: the same in expectation, and steadier."""

    rows: RowSet
    weight: Value = ONE


Rows = tuple[WeightedRows, ...]


def placed(builder: Builder, value: Value, rows: RowSet) -> list[tuple[RowSet, Value, Value]]:
    """Rows that can be listed, the value as it reads on them, and how much each of them counts.

    A value that reads the log is split over `pairs` into its logged and its unlogged part.
    """
    schema = builder.schema
    value = from_row(value)
    inputs = [each.name for each in variables(value) if each.name != SHARE]
    if rows in (RowSet.USERS, RowSet.ITEMS):
        side = "user" if rows is RowSet.USERS else "item"
        if stray := [name for name in inputs if schema.owners.get(name) != side]:
            raise Refusal(
                f"{stray[0]} does not follow from the {side} alone, so it has no value on {rows}",
                hint="take it on log or pairs",
            )
    if rows not in (RowSet.PAIRS, RowSet.UNLOGGED):
        return [(rows, value, ONE)]
    if rows is RowSet.PAIRS and all(name in schema.owners for name in inputs):
        return [(rows, value, ONE)]

    def when_unlogged(part: Value) -> Value | None:
        if not isinstance(part, Input) or part.name in schema.owners or part.name == SHARE:
            return None
        node = builder.graph.nodes.get(part.name)
        if node and (node.is_logged or node.name == builder.graph.selection):
            return ZERO
        return Missing(part.name, type=part.type)

    unlogged = transform(value, when_unlogged)
    inlined(unlogged)  # refuses arithmetic on a missing value, wherever it hides
    logged = [(RowSet.LOG, value, Input(ONCE))] if rows is RowSet.PAIRS else []
    return [*logged, (RowSet.UNLOGGED, unlogged, ONE)]


def statistic(
    builder: Builder,
    kind: str,
    value: Value,
    rows: Rows | None,
    by: Value | None,
    doc: str,
    name: str | None = None,
) -> Value:
    if kind == "minmax":
        low, high = (statistic(builder, end, value, rows, by, doc) for end in ("min", "max"))
        span = apply("+", apply("-", high, low), Constant(1e-12))
        # A row that the statistic never saw may lie outside the range.
        return apply("clip", apply("/", apply("-", value, low), span), ZERO, ONE)
    if kind == "count" and rows and value != ONE:
        rows = tuple(replace(r, weight=product(r.weight, apply("!=", value, ZERO))) for r in rows)
    grouped = [value] if kind == "share" else []
    grouped += [by] if by else []
    codes, sizes = zip(*map(builder.code, grouped), strict=True) if grouped else ((), ())
    if rows is None:
        return _of_batch(kind, value, codes)
    words = [kind, origin(value), *(each.rows for each in rows)]
    part = Part("Statistic", (kind, list(sizes)) if sizes else (kind,))
    layer = builder.layer(name or "_".join(filter(None, words)), part, None)
    for each in rows:
        counted = ONE if kind == "share" else value
        weight = product(Input(SHARE), each.weight)
        call = Learned(layer, "add", arguments=(counted, weight, *codes))
        for source, added, share in placed(builder, call, each.rows):
            first, weight, *rest = added.arguments
            body = Learned(layer, "add", arguments=(first, product(weight, share), *rest))
            method = builder.method(
                f"observe_{layer.name}", f"Count rows of {source} towards {doc}.", body, source
            )
            builder.observations.append(Observation(layer, method, source))
    return Learned(layer, arguments=codes)


def _of_batch(kind: str, value: Value, codes: tuple[Value, ...]) -> Value:
    if not variables(value, *codes):
        raise Refusal(f"{kind} of the batch needs something that varies by row", hint="add on=log")
    if kind == "share":
        within = apply("batch_statistic", codes[0], *codes[1:], kind="count")
        return apply("/", apply("batch_statistic", codes[0], *codes, kind="count"), within)
    return apply("batch_statistic", value if variables(value) else codes[0], *codes, kind=kind)
