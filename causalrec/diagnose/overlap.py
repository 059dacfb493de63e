"""Whether the log holds the comparisons that a query needs, and enough of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from causalrec.diagnose.columns import Array, Column
from causalrec.diagnose.nodes import is_pooled, owner_of, positions
from causalrec.diagnose.regression import predicted
from causalrec.diagnose.remarks import Figure, Remark
from causalrec.diagnose.sample import Sample, generator
from causalrec.diagnostics import Diagnostic
from causalrec.identify import Identification
from causalrec.identify.paths import in_order
from causalrec.identify.wording import listed
from causalrec.metrics import weight_summary
from causalrec.resolve.graph import Graph, Role
from causalrec.schema import Category, propensity_input

BINS = 20
FEWEST_EXPECTED = 10
NEVER = 0.01
"""A value all but never occurs where it has less than this part of its usual share."""
MOST_STUCK, MOST_UNCOVERED = 0.09, 0.4
"""The shares of rows that may lack half of the values, and that may lack any one."""
MOST_EXPLAINED = 0.95
LEAST_EFFECTIVE = 0.05


@dataclass(frozen=True)
class Comparison:
    """An answer compares rows that differ in the treatment and agree on the controls."""

    treatment: str
    controls: tuple[str, ...]


def comparisons(graph: Graph, found: Identification) -> list[Comparison]:
    def measured(nodes: tuple[str, ...]) -> tuple[str, ...]:
        return in_order(graph.dag, [node for node in nodes if graph.nodes[node].measured])

    findings = (each for verdict in found.verdicts for each in verdict.findings)
    asked = (
        Comparison(treatment, measured((*each.adjustment, *each.estimand.conditions)))
        for each in findings
        for treatment in measured(each.estimand.treatments)
    )
    return [each for each in dict.fromkeys(asked) if each.controls]


def check_overlap(sample: Sample, asked: Comparison) -> Iterator[Remark]:
    graph, schema, treatment = sample.graph, sample.schema, asked.treatment
    for node in (treatment, *asked.controls):
        owner = owner_of(graph, schema, node)
        others = asked.controls if node == treatment else (treatment,)
        # `check` says this of a popularity or a history, without the log.
        if owner and owner in others and not is_pooled(graph.nodes[node]):
            problem = f"{node} has one value for each {graph.nodes[owner].role}"
            yield _no_overlap(graph, asked, problem)
            return
    # Items need not visit every position; `check_positions` asks for what they do need.
    if treatment in positions(graph, schema) or sample.ids(treatment) is not None:
        return
    known = sample.known([treatment])
    learn = known & (generator(0, "halves").random(len(sample)) < 0.5)
    if min(learn.sum(), (known & ~learn).sum()) >= BINS * FEWEST_EXPECTED:
        for column in sample.narrow(treatment):
            check = _check_doses if column.is_continuous else _check_values
            yield from check(sample, asked, column, learn)


def _check_doses(sample: Sample, asked: Comparison, dose: Column, learn: Array) -> Iterator[Remark]:
    judged = dose.known & ~learn
    left = dose.leading - predicted(dose.leading, sample.columns(*asked.controls), learn)
    explained = max(0.0, 1 - float(left[:, judged].var() / dose.leading.var()))
    controls = listed(asked.controls)
    text = f"{explained:.0%} of the variation in {asked.treatment} follows from {controls}"
    yield Figure("overlap", asked.treatment, text, {"explained": explained})
    if explained > MOST_EXPLAINED:
        yield _no_overlap(sample.graph, asked, text)


def _check_values(
    sample: Sample, asked: Comparison, column: Column, learn: Array
) -> Iterator[Remark]:
    """Rows are binned by their predicted chance of each value, and the value is then counted."""
    judged = column.known & ~learn
    flags = (column.codes == np.arange(len(column.counts))[:, None]).astype(float)
    scores = predicted(flags, sample.columns(*asked.controls), learn)[:, judged].round(6)
    ruled_out, weights = [], np.zeros(judged.sum())
    for score, flag in zip(scores, flags[:, judged], strict=True):
        edges = np.quantile(score, np.arange(1, BINS) / BINS)
        # Counting from both sides gives a tied score a bin of its own.
        bins = np.searchsorted(edges, score, "left") + np.searchsorted(edges, score, "right")
        rows, hits = np.bincount(bins), np.bincount(bins, flag)
        expected = rows * flag.mean()
        lacking = (hits <= NEVER * expected) & (expected >= FEWEST_EXPECTED)
        ruled_out.append(lacking[bins])
        weights += flag * (expected / hits.clip(1))[bins]
    uncovered = np.mean(ruled_out, 1).tolist()
    # Of many values, the extreme ones are often rare somewhere, and their neighbours stand in.
    stuck = (np.mean(ruled_out, 0) >= 0.5).mean()
    worst, controls = int(np.argmax(uncovered)), listed(asked.controls)
    text = f"every value of {asked.treatment} occurs throughout {controls}"
    if uncovered[worst]:
        value = _written(sample, asked.treatment, column.values[worst])
        text = (
            f"in {uncovered[worst]:.0%} of the rows, their {controls} all but rule out "
            f"{asked.treatment} = {value}"
        )
    yield Figure("overlap", asked.treatment, text, {"uncovered": uncovered[worst]})
    if stuck > MOST_STUCK or uncovered[worst] > MOST_UNCOVERED:
        yield _no_overlap(sample.graph, asked, text)
    else:
        cure = f"give {asked.treatment} at random to a part of the traffic"
        yield from _check_weights(sample, asked.treatment, weights, cure)


def check_propensities(sample: Sample) -> Iterator[Remark]:
    node = sample.graph.selection
    if node and sample.rows.has(propensity_input(node)):
        weights = 1 / np.asarray(sample.rows[propensity_input(node)], float)
        cure = "clip the weights, learn from random traffic too, or let the policy explore more"
        yield from _check_weights(sample, node, weights, cure)


def _check_weights(sample: Sample, node: str, weights: Array, cure: str) -> Iterator[Remark]:
    share, rows = weight_summary(weights).effective_sample_size / len(weights), sample.schema.rows
    text = (
        f"weighted by the inverse propensity of {node}, {rows:,} rows count as about "
        f"{share * rows:,.0f} ({share:.1%})"
    )
    yield Figure("effective_sample_size", node, text, {"rows": share * rows, "share": share})
    if share < LEAST_EFFECTIVE:
        message = f"a few rows decide the answer: {text}"
        yield Diagnostic("warning", message, sample.graph.nodes[node].span, cure)


def _no_overlap(graph: Graph, asked: Comparison, problem: str) -> Diagnostic:
    hint = (
        "the answer there comes from the model's shape, not from data; "
        f"give {asked.treatment} at random to a part of the traffic"
    )
    if graph.nodes[asked.treatment].role is Role.OBSERVED:
        hint += ", or keep only the rows where it could have gone either way"
    message = f"{asked.treatment} lacks overlap: {problem}"
    return Diagnostic("warning", message, graph.nodes[asked.treatment].span, hint)


def _written(sample: Sample, node: str, value: float) -> str:
    kind = sample.schema.types[node]
    if isinstance(kind, Category):
        return f'"{kind.labels[int(value) - 1]}"'
    return f"{value:g}" if len(sample.columns(node)) == 1 else "one of its values"
