"""Default mechanisms, regressions and references."""

import math
from collections.abc import Collection, Sequence

from causalrec.defaults.writer import unused_name
from causalrec.plan.errors import Refusal
from causalrec.plan.structure import Factor, Structure
from causalrec.resolve import functions
from causalrec.schema import Category, Number
from causalrec.syntax import tree

MOST_SUMMED_LEVELS = 16
MOST_LOOKED_UP_LEVELS = 100
FEWEST_ROWS_FOR_CLASSES = 5000
MOST_COMBINED_CLASSES = 4500


class Mechanisms:
    def __init__(self, structure: Structure, summed: Collection[str] = ()) -> None:
        """`summed` are the nodes whose whole distributions the queries read."""
        self.summed = summed
        self.structure, self.graph, self.types = structure, structure.graph, structure.schema.types
        self.ids = tuple(node for node in (self.graph.user, self.graph.item) if node)

    def statement(self, factor: Factor, *, names_direct: bool) -> str:
        """With `names_direct`, the part that latent parents play no role in gets its own name."""
        node = factor.node
        parents = self.structure.usable_parents(node) if factor.given is None else factor.given
        head = node if factor.given is None else f"{node} | {', '.join(factor.given)}"
        family = self.family(node)
        if family == "categorical":
            logits = f"mlp({', '.join(parents)})" if parents else "bias()"
            return f"{head} ~ categorical(logit={logits})"
        training = self.graph.training
        is_free = not (training.terms or "negatives" in training.settings)
        if is_free and self.graph.nodes[node].is_logged and {*parents} == {*self.ids}:
            return f"{head} ~ normal(dot({', '.join(self.ids)}))"  # which least squares can solve
        through, direct = self._terms(node, parents)
        lines = []
        if names_direct and through and direct:
            name = unused_name(self.graph, "direct")
            lines, direct = [f"let {name} = {' + '.join(direct)}"], [name]
        total = " + ".join(through + direct)
        if family is None:
            return f"{head} = {total}"
        return "\n".join([*lines, f"{head} ~ {distribution(family, total)}"])

    def kept_match(self, node: str) -> str | None:
        """A match that is served without the direct path reads only the direction of an item's
        vector. Its length grows with the item's events, and would bring popularity back.
        """
        if len(self.ids) < 2 or set(self.structure.usable_parents(node)) != set(self.ids):
            return None
        user, item = self.ids
        traits = unused_name(self.graph, f"{node}_traits")
        return f"let {traits} = embed({item})\n{node} = dot({user}, {traits}) / norm({traits})"

    def family(self, node: str) -> str | None:
        if self.structure.is_latent(node):
            return "bernoulli" if self._is_gate(node) else None
        kind = self.types[node]
        if isinstance(kind, Category):
            return "categorical"
        if not isinstance(kind, Number):
            raise Refusal(
                f"{node} has several columns, so it cannot be given a distribution",
                hint="declare each column as a node of its own",
                span=self.graph.nodes[node].span,
            )
        if kind.binary:
            return "bernoulli"
        is_few = kind.discrete and len(kind.levels) <= MOST_SUMMED_LEVELS
        return (
            "categorical" if node in self.summed and (is_few or self._affords_classes) else "normal"
        )

    @property
    def _affords_classes(self) -> bool:
        """A sum over a skewed number, or one that is often 0, is wrong under a normal. Classes fit
        any shape, but want many rows, and their combinations grow fast.
        """
        kinds = [self.types[node] for node in self.summed]
        wide = [k for k in kinds if isinstance(k, Number) and len(k.levels) > MOST_SUMMED_LEVELS]
        return (
            not self.ids
            and self.structure.schema.rows >= FEWEST_ROWS_FOR_CLASSES
            and math.prod(len(kind.levels) for kind in wide) <= MOST_COMBINED_CLASSES
        )

    def _terms(self, node: str, parents: Sequence[str]) -> tuple[list[str], list[str]]:
        latents = [parent for parent in parents if self.structure.is_latent(parent)]
        ids = [parent for parent in self.ids if parent in parents]
        others = [parent for parent in parents if parent not in (*latents, *ids)]
        through = [name if self._is_score(name) else f"linear({name})" for name in latents]
        is_pair = len(ids) == 2
        is_matched = any(set(ids) <= self.structure.inputs(name) for name in latents)
        is_function = self.structure.is_latent(node) and not self._is_gate(node)
        direct = [f"dot({', '.join(ids)})"] if is_pair and not is_matched else []
        if not (is_function and direct):
            direct += [f"bias({name})" for name in ids]
        if len(others) == 1 and len(ids) != 1 and self._is_lookup(others[0], is_pair):
            direct.append(f"bias({others[0]})")
        elif others:
            return through, [*direct, f"mlp({', '.join(others if is_pair else [*ids, *others])})"]
        return through, direct if is_function and (through or direct) else [*direct, "bias()"]

    def _is_lookup(self, node: str, beside_ids: bool) -> bool:
        kind = self.types[node]
        if not isinstance(kind, Number):
            return isinstance(kind, Category)
        is_few = kind.discrete and len(kind.levels) <= MOST_LOOKED_UP_LEVELS
        is_whole = all(level == round(level) for level in kind.levels)
        return kind.binary or (beside_ids and is_few and is_whole)

    def _is_gate(self, node: str) -> bool:
        return any(
            isinstance(part, tree.Conditional) and part.test == tree.Name(node)
            for part in self.graph.modelling
        )

    def _is_score(self, latent: str) -> bool:
        """Whether the latent is one learned number, which needs no coefficient of its own."""
        mechanism = self.graph.mechanisms.get(latent)
        if mechanism is None:
            return not self._is_gate(latent)
        calls = [part for part in self.graph.walk(mechanism.expr) if isinstance(part, tree.Call)]
        names = {call.function for call in calls}
        is_vector = "embed" in names or any("out" in call.keywords for call in calls)
        is_learned = not names.isdisjoint(functions.LEARNED)
        return not mechanism.random and is_learned and ("dot" in names or not is_vector)


def distribution(family: str, parameter: str) -> str:
    return f"{family}({'logit=' if family in ('bernoulli', 'categorical') else ''}{parameter})"


def family_of(structure: Structure, node: str) -> str | None:
    """The distribution that the node's mechanism names."""
    mechanism = structure.graph.mechanisms.get(node)
    parts = structure.graph.walk(mechanism.expr) if mechanism else ()
    names = (part.function for part in parts if isinstance(part, tree.Call))
    return next((name for name in names if name in functions.DISTRIBUTIONS), None)
