"""The whole examination, and the part of it that is cheap enough for every fit."""

from collections.abc import Iterable, Iterator

import numpy as np

from causalrec.diagnose.bias import measure_bias
from causalrec.diagnose.edges import missing_edges, warning_for
from causalrec.diagnose.nodes import positions
from causalrec.diagnose.outcomes import Outcome, Result
from causalrec.diagnose.overlap import check_overlap, check_propensities, comparisons
from causalrec.diagnose.positions import check_position
from causalrec.diagnose.remarks import Figure, Remark
from causalrec.diagnose.result import Diagnosis
from causalrec.diagnose.sample import MOST_ROWS, Sample, Sampler, generator
from causalrec.diagnose.statements import put_to_test
from causalrec.diagnose.traffic import check_assignment, check_even
from causalrec.diagnostics import Diagnostic
from causalrec.encode import Encoder
from causalrec.identify import Identification
from causalrec.identify.independences import implied_independences, unexamined_pairs
from causalrec.resolve.graph import Graph
from causalrec.schema import propensity_input
from causalrec.tables import Table

FEWEST_QUICK_ROWS = 4000


def examine(
    graph: Graph,
    found: Identification,
    encoder: Encoder,
    log: Table,
    random: Table | None,
    seed: int,
) -> Diagnosis:
    schema = encoder.schema
    logged = Sample(graph, schema, encoder.encode(log, schema.types, events=True))
    sampler = Sampler(logged, seed)
    results = put_to_test(implied_independences(graph), sampler)
    edges = tuple(missing_edges(graph, results))

    remarks: list[Remark] = [warning_for(graph, edge) for edge in edges]
    for asked in comparisons(graph, found):
        remarks += check_overlap(sampler.around((), asked.controls), asked)
    remarks += _row_checks(logged)
    traffic = None
    if random is not None:
        traffic = Sample(graph, schema, encoder.encode(random, (), optional=schema.types))
        remarks += [*check_even(traffic), *check_assignment(Sampler(traffic, seed))]
    remarks += [*measure_bias(logged, traffic), *_limits(graph, results), *encoder.notes]
    errors = (each for each in found.diagnostics if each.severity == "error")
    return Diagnosis(
        graph,
        len(log),
        results,
        edges,
        tuple(each for each in remarks if isinstance(each, Figure)),
        (*errors, *_diagnostics(remarks)),
    )


def quick_warnings(
    graph: Graph,
    found: Identification,
    encoder: Encoder,
    log: Table,
    random: Table | None,
    seed: int,
) -> tuple[Diagnostic, ...]:
    """Overlap, weights, positions and the evenness of random traffic, on a sample of the rows."""
    try:
        return _diagnostics(_quick_remarks(graph, found, encoder, log, random, seed))
    except Exception as error:  # advice must never cost the caller a fitted model
        return (Diagnostic("note", f"the log was not checked: {error!r}", hint="run `diagnose`"),)


def _quick_remarks(
    graph: Graph,
    found: Identification,
    encoder: Encoder,
    log: Table,
    random: Table | None,
    seed: int,
) -> Iterator[Remark]:
    schema, asked = encoder.schema, comparisons(graph, found)

    def sampled(table: Table, inputs: Iterable[str]) -> Sample:
        size = max(FEWEST_QUICK_ROWS, min(len(table) // 10, MOST_ROWS))
        if len(table) > size:
            rows = generator(seed, "sample").choice(len(table), size, replace=False)
            table = table.take(np.sort(rows))
        return Sample(graph, schema, encoder.encode(table, (), optional=inputs))

    weights = {propensity_input(graph.selection or "")}.intersection(schema.types)
    compared = {node for each in asked for node in (each.treatment, *each.controls)}
    if needed := {*weights, *compared, *positions(graph, schema)}:
        logged = sampled(log, needed)
        for each in asked:
            yield from check_overlap(logged, each)
        yield from _row_checks(logged)
    if random is not None and graph.item:
        yield from check_even(sampled(random, weights))


def _row_checks(log: Sample) -> Iterator[Remark]:
    yield from check_propensities(log)
    for node in positions(log.graph, log.schema):
        yield from check_position(log, node)


def _limits(graph: Graph, results: tuple[Result, ...]) -> Iterator[Diagnostic]:
    if untested := sum(each.outcome is Outcome.UNTESTED for each in results):
        message = f"this log cannot test {untested} of the graph's {len(results)} independences"
        yield Diagnostic("note", message, hint="those rest on your knowledge alone")
    if skipped := unexamined_pairs(graph):
        message = f"the graph is so large that {skipped:,} pairs of nodes were not examined"
        yield Diagnostic("note", message, hint="diagnose its parts as graphs of their own")


def _diagnostics(remarks: Iterable[Remark]) -> tuple[Diagnostic, ...]:
    return tuple(dict.fromkeys(each for each in remarks if isinstance(each, Diagnostic)))
