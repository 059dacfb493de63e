"""A query's true value, found by intervening on the world and averaging over its noise."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from causalrec.resolve import estimand_of
from causalrec.resolve.graph import Assignment, Contrast, Estimand, Expectation
from causalrec.simulate.arrays import Array, constant
from causalrec.simulate.draw import Draw
from causalrec.simulate.expressions import Scope
from causalrec.syntax import tree

Values = Mapping[str, Array]

REPLICATES, MOST_REPLICATES, MOST_BESIDE_IDS = 256, 2**15, 2**10
BUDGET, CHUNK_CELLS = 2**22, 2**17
ROWS_BY_REPLICATES = np.ones((1, 1, 1))


@dataclass(frozen=True)
class Truth(Scope):
    """Evaluates queries for the rows of `draw`."""

    def of_query(self, expr: tree.Expr) -> Array:
        return self.draw.spread_out(self.value(expr))[:, 0]

    def other(self, expr: tree.Expr) -> Array:
        if not isinstance(expr, tree.Expect | tree.Effect):
            return super().other(expr)
        return self.of_estimand(estimand_of(expr))

    def of_estimand(self, estimand: Estimand) -> Array:
        if isinstance(estimand, Contrast):
            return self._effect(estimand)
        do, given = self.assigned(estimand.do), self.assigned(estimand.given)

        def average(replicates: Draw, values: Values) -> Array:
            draw = self._conditioned(replicates.setting(values), given)
            outcome, weights = _outcome(draw, estimand), self._weights(draw, given)
            outcome, weights = np.broadcast_arrays(outcome, weights, ROWS_BY_REPLICATES)[:2]
            return (outcome * weights).sum(1) / weights.sum(1)

        return self._by_distinct_rows({**do, **given}, average)

    def free_prediction(self, model: tree.Expr, core: tree.Expr, *, before_link: bool) -> Array:
        """A model fitted to a node stands for that node's mean given what the model reads."""
        graph = self.draw.world.graph
        for term in graph.training.terms:
            if term.subject == model and isinstance(term.label, tree.Name):
                outcome = term.label.text
                if outcome in graph.nodes:
                    read = (node for node in graph.nodes_read(core) if graph.nodes[node].measured)
                    given = tuple(map(Assignment, read))
                    return self.of_estimand(Expectation(outcome, (), given, before_link))
        return super().free_prediction(model, core, before_link=before_link)

    def assigned(self, assignments: tuple[Assignment, ...]) -> dict[str, Array]:
        return {
            each.node: self.draw[each.node]
            if each.value is None
            else self._setting(each.node, each.value)
            for each in assignments
        }

    def _setting(self, node: str, expr: tree.Expr) -> Array:
        world = self.draw.world
        if isinstance(expr, tree.Text):
            return world.code_of(node, expr.value, expr)
        value = self.value(expr)
        if node not in world.populations:
            return value
        if np.isnan(value).all():
            return np.array([-1])
        raise world.refusal(f"{node} is an id, and cannot be set to a number", expr)

    def _conditioned(self, draw: Draw, given: Values) -> Draw:
        picks = {node: draw.do[node] for node in given if node in draw.world.populations}
        return replace(draw, picks=picks)

    def _weights(self, draw: Draw, given: Values) -> Array:
        """Each replicate counts by how likely it makes the conditions."""
        world, weights = draw.world, constant(1)
        for node in given:
            if node in world.populations:
                weights = weights * draw.chance_of_pick(node)
            elif not (
                world.reading.derived(node) or set(world.graph.parents(node)) <= set(draw.do)
            ):
                weights = weights * world.equations[node].likelihood(draw, draw[node])
        return weights + 1e-300

    def _effect(self, effect: Contrast) -> Array:
        graph = self.draw.world.graph
        downstream = set().union(*(nx.descendants(graph.dag, each) for each in effect.treatments))
        between = downstream & nx.ancestors(graph.dag, effect.outcome) - set(effect.treatments)
        mediators = sorted(between)
        rows = {node: self.draw[node] for node in effect.treatments}
        declared = {n: value for n in mediators if (value := self._declared(n)) is not None}
        references = {node: self._reference(node) for node in effect.treatments}
        starred = {f"{node}*": value for node, value in (references | declared).items()}

        def average(replicates: Draw, values: Values) -> Array:
            actual = {node: values[node] for node in rows}
            reference = {node: values[f"{node}*"] for node in references}
            treated = replicates.setting(actual)
            baseline = replicates.setting(reference | {n: values[f"{n}*"] for n in declared})
            if effect.kind == "NDE":
                treated = treated.setting({node: baseline[node] for node in mediators})
            elif effect.kind == "NIE":
                treated = replicates.setting(reference | {n: treated[n] for n in mediators})
            difference = _outcome(treated, effect) - _outcome(baseline, effect)
            return (difference * ROWS_BY_REPLICATES).mean(1)

        return self._by_distinct_rows(rows | starred, average)

    def _declared(self, node: str) -> Array | None:
        """A tuned reference is a knob of the estimator, and no fact about the world."""
        graph = self.draw.world.graph
        expr = graph.references.get(node)
        if expr is None or any(getattr(p, "function", None) == "tune" for p in graph.walk(expr)):
            return None
        return self._setting(node, expr)

    def _reference(self, node: str) -> Array:
        world = self.draw.world
        if (declared := self._declared(node)) is not None:
            return declared
        if node in world.populations:
            return np.array([-1])
        match world.marginals.get(node, ()):
            case (marginal,) if marginal.shares is not None and marginal.labels:
                return constant(marginal.values[marginal.shares.argmax()])
            case (marginal,) if marginal.shares is not None and 0 in marginal.values:
                return constant(0)
        return np.asarray(world.traffic.spread_out(world.traffic[node]).mean(0))

    def _by_distinct_rows(self, values: Values, average: Callable[[Draw, Values], Array]) -> Array:
        """Every row meets the same stratified replicates, so the truth is smooth in the row."""
        varying = [self.draw.spread_out(v) for v in values.values() if v.ndim > 1]
        keys = np.hstack([np.zeros((*self.draw.shape, 1)), *varying])
        _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        world = self.draw.world
        most = MOST_BESIDE_IDS if world.populations else MOST_REPLICATES
        count = int(np.clip(BUDGET // len(firsts), REPLICATES, most))
        replicates = Draw(world, "truth", (1, count), world.bias, stratified=True)
        answers = [
            average(
                replicates,
                {k: v if v.ndim == 1 else v[rows][:, None] for k, v in values.items()},
            )
            * np.ones((len(rows), 1))
            for rows in _chunks(firsts, max(1, CHUNK_CELLS // count))
        ]
        return np.concatenate(answers)[places.ravel()]


def as_served(rows: Draw) -> Draw:
    """The same rows in the world that the served query asks about, so that outcomes drawn there
    are fair labels for it: treatments are set, and direct edges that it removes are cut.
    """
    estimand = next(iter(rows.world.graph.queries[0].estimands), None)
    if not isinstance(estimand, Expectation):
        return replace(rows, direct_edges=False)
    do = Truth(rows).assigned(estimand.do)
    picks = {side: codes for side, codes in rows.picks.items() if side not in do}
    return replace(rows, do={**rows.do, **do}, picks=picks, stream=f"{rows.stream} served")


def _outcome(draw: Draw, estimand: Estimand) -> Array:
    world, node = draw.world, estimand.outcome
    if world.reading.derived(node):
        return draw[node]
    equation = world.equations[node]
    return equation.score(draw) if estimand.before_link else equation.mean(draw)


def _chunks(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
