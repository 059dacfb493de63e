"""Tests a graph's independences on a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import networkx as nx
import numpy as np

from causalrec.diagnose.columns import Array, Column
from causalrec.diagnose.construction import by_construction, held_fixed
from causalrec.diagnose.nodes import measured_causes, owner_of
from causalrec.diagnose.outcomes import Outcome, Result
from causalrec.diagnose.probes import FEWEST_ROWS, Probe, Responses, by_curves, by_id, embedded
from causalrec.diagnose.regression import Controls
from causalrec.diagnose.sample import Sample, Sampler
from causalrec.identify.independences import Independence
from causalrec.identify.wording import listed
from causalrec.resolve.graph import Graph

LEVEL = 0.01
"""The chance of refuting any statement of a true graph, at most."""
WORST_REACH = 0.4
"""A statement is not passed by a test that would miss a partial correlation this large."""
FEWEST_OWNERS = 50
MOST_NUMBERS = 12
ID_DISCOUNT = 0.85
"""An id explains whatever its attributes do, so an attribute that comes close is the cause."""
REVERSE_DISCOUNT = 0.9


def put_to_test(
    statements: Sequence[Independence], sampler: Sampler, *, causes: bool = True
) -> tuple[Result, ...]:
    """Each statement's result, in order, with Holm's correction.

    Without `causes` the graph's edges did not make the table, as in an experiment.
    """
    graph = sampler.whole.graph
    tester = _Tester(graph if causes else replace(graph, edges=()), sampler)
    found = {each: tester.result(each) for each in sorted(statements, key=tester.sharing)}
    tested = sorted(
        ((each.p_value, each) for each in found.values() if each.p_value is not None),
        key=lambda pair: pair[0],
    )
    corrected = 0.0
    for place, (p_value, result) in enumerate(tested):
        corrected = min(1.0, max(corrected, p_value * (len(tested) - place)))
        if corrected < LEVEL:
            result = replace(result, outcome=Outcome.REFUTED)
        elif (result.reach or 0) > WORST_REACH:
            reason = "even a strong tie would not show"
            found[result.statement] = Result.untested(result.statement, reason)
            continue
        found[result.statement] = replace(result, p_value=corrected)
    return tuple(found[each] for each in statements)


class _Tester:
    def __init__(self, graph: Graph, sampler: Sampler) -> None:
        self.graph, self.sampler, self.schema = graph, sampler, sampler.whole.schema
        self._last: tuple[object, Controls] | None = None

    def result(self, statement: Independence) -> Result:
        if settled := by_construction(self.graph, self.schema, statement):
            return settled
        pair = (statement.left, statement.right)
        given = held_fixed(self.graph, self.schema, statement)
        sample = self.sampler.around(given, pair)
        if sum(each.is_continuous for each in sample.columns(*given)) > MOST_NUMBERS:
            return Result.untested(statement, "there are too many columns to hold fixed")
        if self._has_few_owners(statement, sample):
            return Result.untested(statement, "there are too few users or items")
        controls = self._controls(sample, given, pair)
        if controls.free_rows < FEWEST_ROWS:
            return Result.untested(statement, _too_few(statement))
        probes = list(self._probes(statement, sample, given, controls))
        if not probes:
            return Result.untested(statement, _nothing_varies(statement))

        def weight(cause: str, probe: Probe) -> float:
            discount = REVERSE_DISCOUNT if cause == statement.right else 1.0
            return probe.size * discount * (ID_DISCOUNT if probe.is_by_id else 1.0)

        lowest = min(probe.p_value for _, probe in probes)
        telling = (each for each in probes if each[1].p_value <= max(lowest, LEVEL / 100))
        cause, best = max(telling, key=lambda each: weight(*each))
        p_value, evidence = min(1.0, lowest * len(probes)), weight(cause, best)
        reach = min(probe.reach for _, probe in probes)
        return Result(
            statement, Outcome.HOLDS, best.size, p_value, best.rows, None, cause, evidence, reach
        )

    def sharing(self, statement: Independence) -> tuple[object, ...]:
        """Statements with one key use the same controls, which are kept from one to the next."""
        pair = (statement.left, statement.right)
        sample = self.sampler.around(held_fixed(self.graph, self.schema, statement), pair)
        return statement.given, id(sample), _gapped(sample, pair)

    def _has_few_owners(self, statement: Independence, sample: Sample) -> bool:
        owners = filter(None, map(self._owner, (statement.left, statement.right)))
        return any(len(each.counts) < FEWEST_OWNERS for each in sample.columns(*owners))

    def _controls(self, sample: Sample, given: tuple[str, ...], pair: tuple[str, str]) -> Controls:
        gapped = _gapped(sample, pair)
        if self._last is None or self._last[0] != (sample, given, gapped):
            # Matching on an id's own number would only ever compare that id with itself.
            owned = (node for node in given if self._owner(node) not in (None, *given))
            unmatched = [each for each in sample.columns(*owned) if each.is_continuous]
            matched = [each for each in sample.columns(*given) if each not in unmatched]
            controls = Controls(matched, unmatched, sample.known([*given, *gapped]))
            self._last = (sample, given, gapped), controls
        return self._last[1]

    def _probes(
        self, statement: Independence, sample: Sample, given: tuple[str, ...], controls: Controls
    ) -> Iterator[tuple[str, Probe]]:
        left, right = statement.left, statement.right
        ids = (sample.ids(node) for node in (self.graph.user, self.graph.item))
        clusters = [codes[controls.rows] for codes in ids if codes is not None]
        both_ways = _wide(sample, right) or not nx.has_path(self.graph.dag, left, right)
        for cause, effect in [(left, right), (right, left)][: 1 + bool(both_ways)]:
            if sample.narrow(effect):
                # Whatever separates two nodes separates each from the other's causes too.
                causes = tuple(n for n in measured_causes(self.graph, effect) if n != cause)
                responses = Responses.of(*sample.as_effect(effect, causes), controls)
                for column in _wide(sample, cause):
                    yield from ((cause, each) for each in by_id(column, responses, controls))
                if sample.narrow(cause):
                    others = [n for n in dict.fromkeys((*causes, *given)) if n != cause]
                    curves = _leading(sample, [cause]), _leading(sample, others)
                    found = by_curves(
                        sample.as_cause(cause), *curves, responses, controls, clusters
                    )
                    yield from ((cause, each) for each in found)
        for first, second in zip(_wide(sample, left), _wide(sample, right), strict=False):
            # What is learned from half of the ids is tested on the other half.
            learn = first.codes % 2 == 0
            rest = Controls(
                sample.columns(*given), [], ~learn & sample.known([*given, left, right])
            )
            if rest.free_rows >= FEWEST_ROWS:
                traits = embedded(second, first, learn)
                responses = Responses.of(traits, traits.var(1), rest)
                yield from ((left, each) for each in by_id(first, responses, rest))

    def _owner(self, node: str) -> str | None:
        return owner_of(self.graph, self.schema, node)


def _gapped(sample: Sample, nodes: Sequence[str]) -> tuple[str, ...]:
    return tuple(node for node in nodes if not sample.known([node]).all())


def _wide(sample: Sample, node: str) -> list[Column]:
    return [each for each in sample.columns(node) if each.is_wide]


def _leading(sample: Sample, nodes: Sequence[str]) -> Array:
    curves = (each.leading for node in nodes for each in sample.narrow(node))
    return np.vstack([np.zeros((0, len(sample))), *curves])


def _too_few(statement: Independence) -> str:
    if statement.given:
        return f"too few rows share their {listed(statement.given)}"
    return "there are too few rows"


def _nothing_varies(statement: Independence) -> str:
    given = f" given {listed(statement.given)}" if statement.given else ""
    return f"{statement.left} or {statement.right} hardly varies or repeats{given}"
