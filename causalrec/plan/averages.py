"""Averaging nodes out: over a stored sample of training rows, or over their own models."""

import math
from collections.abc import Mapping
from dataclasses import replace

from causalrec.plan.algebra import (
    ONE,
    ZERO,
    apply,
    factors,
    from_row,
    inlined,
    product,
    substitute,
    summands,
)
from causalrec.plan.distributions import Distribution, fan_out, next_depth
from causalrec.plan.errors import Refusal
from causalrec.plan.ir import Input, Layer, Learned, Part, Value, bare, free_nodes, variables, walk
from causalrec.plan.models import Models
from causalrec.plan.plan import Observation, RowSet
from causalrec.plan.statistics import WeightedRows, statistic
from causalrec.plan.structure import Factor
from causalrec.schema import Category, Number, Vector, propensity_input

STUDY_DRAWS = 1024
RANKING_DRAWS = 64
"""A ranking scores every item for every user, and needs their order more than their level."""
FEWEST_DRAWS = 16
USUAL_FAN_OUT = 2**15
"""A sample around other averages shrinks, down to `FEWEST_DRAWS`, to keep a row's cost to this."""

World = Mapping[str, Value]


class Averages:
    def __init__(self, models: Models) -> None:
        self.models, self.builder, self.graph = models, models.builder, models.graph
        self._populations: dict[tuple[tuple[str, ...], tuple[str, ...], int], Layer] = {}
        self._distributions: dict[Factor, Distribution] = {}

    def propensity(self) -> Value | None:
        node = self.graph.selection
        if node and self.graph.nodes[node].columns:
            return Input(propensity_input(node))
        if node in self.graph.mechanisms and node:
            return self.models.eliminate(self.models.distribution(Factor(node)).mean(self.builder))
        return None

    def distribution(self, factor: Factor) -> Distribution:
        """A model to draw from. A normal one with no sd takes that of its residuals."""
        if factor not in self._distributions:
            model = self.models.distribution(factor)
            if model.family == "normal" and model.sd is None:
                mean = self.models.eliminate(model.parameter)
                residual = apply("-", self.models.node(factor.node), mean)
                weight = product(self.models.eliminate(product(*model.gates)), self._row_weight())
                doc = f"the spread of {factor.node} around its model"
                rows = (WeightedRows(RowSet.LOG, weight),)
                sd = statistic(self.builder, "std", residual, rows, None, doc, f"{factor.node}_sd")
                model = replace(model, sd=sd)
            self._distributions[factor] = model
        return self._distributions[factor]

    def over_rows(self, value: Value, averaged: tuple[str, ...], strata: World) -> Value:
        """The average over `averaged`, in the rows where the `strata` have these values."""
        read = free_nodes(value)
        nodes = tuple(node for node in averaged if node in read)
        if not nodes:
            return value
        if isinstance(value.type, Vector):
            raise Refusal("a query must give one number for each row, not a vector")
        background = Learned(
            self._population(nodes, tuple(strata), self._draws(nodes, value)),
            options=(("depth", next_depth(value)),),
            arguments=_scalars(list(strata.values())),
        )
        drawn: dict[Value, Value] = {
            node: apply("drawn", background, node=node.name, type=node.type)
            for node in map(self.models.node, nodes)
        }
        body = substitute(value, drawn)
        is_per_row = set(variables(body)) != set(variables(background))
        return (is_per_row and _hoisted(background, inlined(body))) or apply(
            "average", background, body
        )

    def _row_weight(self) -> Value:
        """How many rows of the population a logged one stands for."""
        return apply("/", ONE, self.propensity() or ONE)

    def _draws(self, nodes: tuple[str, ...], body: Value) -> int:
        usual = RANKING_DRAWS if self.graph.user and self.graph.item else STUDY_DRAWS
        affordable = max(FEWEST_DRAWS, USUAL_FAN_OUT // fan_out(body))
        distinct = math.prod(map(self._distinct_values, nodes[:10]))
        return distinct if distinct <= usual else min(usual, 1 << affordable.bit_length() - 1)

    def _distinct_values(self, node: str) -> int:
        """At most how many values a node has in the log, a missing one included."""
        kind = self.builder.schema.types[node]
        if self.builder.schema.rows and isinstance(kind, Category):
            return kind.size
        if self.builder.schema.rows and isinstance(kind, Number) and kind.discrete:
            return len(kind.levels) + 1
        return STUDY_DRAWS + 1

    def _population(self, nodes: tuple[str, ...], strata: tuple[str, ...], draws: int) -> Layer:
        if (nodes, strata, draws) not in self._populations:
            part = Part("Population", (list(nodes),), (("draws", draws),))
            layer = self.builder.layer(f"{'_'.join(nodes[:3])}_population", part, None)
            arguments = [apply("list", *map(self.models.node, nodes))]
            weight = self._row_weight()
            if strata or weight != ONE:
                arguments.append(apply("list", *_scalars([self.models.node(n) for n in strata])))
            if weight != ONE:
                arguments.append(weight)
            by = f", by {', '.join(strata)}" if strata else ""
            method = self.builder.method(
                f"observe_{layer.name}",
                f"Keep a sample of {', '.join(nodes)} from the whole log{by}, to average over.",
                from_row(Learned(layer, "learn", arguments=tuple(arguments))),
            )
            self.builder.observations.append(Observation(layer, method, RowSet.LOG, whole=True))
            self._populations[nodes, strata, draws] = layer
        return self._populations[nodes, strata, draws]


def _scalars(values: list[Value]) -> tuple[Value, ...]:
    return tuple(
        part
        for value in values
        for part in (
            [apply("component", value, place=n) for n in range(value.type.width)]
            if isinstance(value.type, Vector)
            else [value]
        )
    )


def _hoisted(background: Value, body: Value) -> Value | None:
    """The average moved inside sums and products, which is exact, if that frees it of rows."""
    result: Value = ZERO
    for sign, term in summands(body):
        drawn = [part for part in factors(term) if background in walk(part)]
        if not set(variables(*drawn)) <= set(variables(background)):
            return None
        rest = [part for part in factors(term) if part not in drawn]
        averaged = [apply("average", background, bare(product(*drawn)))] if drawn else []
        result = apply("+" if sign > 0 else "-", result, product(*rest, *averaged))
    return result
