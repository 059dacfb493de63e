"""A stage's terms, grouped into objectives, with the rule by which each layer moves."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from causalrec.plan.algebra import total
from causalrec.plan.alternating import alternation
from causalrec.plan.distributions import Distribution
from causalrec.plan.em import gate_em
from causalrec.plan.errors import Refusal, at
from causalrec.plan.ir import Layer, trained_layers
from causalrec.plan.learned import Site
from causalrec.plan.least_squares import solve_by_regression
from causalrec.plan.models import cite
from causalrec.plan.plan import GateEM, Objective, RowSet, Stage, Summand, Update, Weight
from causalrec.plan.terms import Terms
from causalrec.resolve import graph as resolved
from causalrec.syntax import show, tree

OF_THE_STAGE = ("steps", "epochs", "repeat", "solver")

ROWS_IN_WORDS = {
    RowSet.LOG: "each logged row",
    RowSet.RANDOM: "each row of random traffic",
    RowSet.VALID: "each validation row",
    RowSet.USERS: "each user",
    RowSet.ITEMS: "each item",
    RowSet.PAIRS: "each user-item pair",
    RowSet.UNLOGGED: "each pair that is not in the log",
    RowSet.SAMPLED: "each logged row and each negative drawn for it",
    RowSet.RANKED: "each logged row against a negative drawn for it",
    RowSet.FACTORED: "each of these users, summed over all of these items",
}

LONG_LOG = {RowSet.SAMPLED: 500_000, RowSet.RANKED: 500_000, RowSet.LOG: 750_000}
"""From this many rows on, an epoch is dear enough to trade a little quality for fewer of them."""
LONG_FACTORED_LOG = 2_000_000
"""A stage that also sums over all pairs loses more by that, and so waits for a longer log."""
LONG_EPOCH = 40


@dataclass(frozen=True)
class _Group:
    rows: RowSet
    every: int = 1
    warmup: int = 0


class StageLowering:
    def __init__(self, terms: Terms, stage: resolved.Stage, prefix: str) -> None:
        self.terms, self.written, self.prefix = terms, stage, prefix
        self.lowerer = terms.lowerer
        self.options = {**self.lowerer.graph.training.settings, **stage.options}
        for term in stage.terms:
            self.options |= {k.name: k.value for k in term.options if k.name in OF_THE_STAGE}

    def stage(self) -> Stage:
        epochs = round(self._number("epochs"))
        if em := self._em():
            tables = tuple(self._update(layer, {}) for layer in (em.users, em.items))
            return Stage((), tables, (), min(epochs, round(self._number("steps", epochs))), em=em)
        if self._is_solved():
            return Stage((), (), (), epochs)
        lookaheads = [term for term in self.written.terms if term.lookahead]
        ahead = {layer for term in lookaheads for layer in self.terms.layers_named(term.only)}
        groups: dict[_Group, list[Summand]] = defaultdict(list)
        updates: dict[Layer, Update] = {}
        weights: list[Weight] = []
        for term in (term for term in self.written.terms if not term.lookahead):
            options = {each.name: each.value for each in term.options}
            with at(term.span):
                lowered = self.terms.lower(term, ahead)
            every, warmup = self._number("every", 1, options), self._number("warmup", 0, options)
            weights += [lowered.weight] if lowered.weight else []
            for rows, summand in lowered.summands:
                groups[_Group(rows, round(every), round(warmup))].append(summand)
                for layer in trained_layers(summand.value):
                    if options or layer not in updates:
                        updates[layer] = self._update(layer, options)
        lone = len(groups) == 1 and not lookaheads
        objectives = tuple(
            self._objective("loss" if lone else f"loss_on_{group.rows}", group, summands)
            for group, summands in groups.items()
        )
        self._add_lookaheads(lookaheads, updates)
        steps = round(self._number("steps")) if "steps" in self.options else None
        repeat = round(self._number("repeat", 1))
        stage = Stage(objectives, tuple(updates.values()), tuple(weights), epochs, steps, repeat)
        if not (steps or repeat > 1 or lookaheads):
            stage = replace(stage, is_long=self._steps_in_an_epoch(objectives) >= LONG_EPOCH)
        if (
            "solver" in self.options
            or self.terms.negatives
            or len({u.l2 for u in stage.updates}) > 1
        ):
            return stage
        return replace(stage, alternation=alternation(self.lowerer, self.written.terms))

    def _steps_in_an_epoch(self, objectives: tuple[Objective, ...]) -> float:
        rows = self.lowerer.builder.schema.rows
        is_large = any(rows >= LONG_LOG.get(each.rows, math.inf) for each in objectives)
        if any(each.rows is RowSet.FACTORED for each in objectives):
            is_large &= rows >= LONG_FACTORED_LOG
        return rows / self._number("batch_size") if is_large else 0

    def _add_lookaheads(self, terms: list[tree.Term], updates: dict[Layer, Update]) -> None:
        outer: dict[object, Objective] = {}
        for term in terms:
            with at(term.span):
                (rows, summand), *others = self.terms.lower(term, ()).summands
                named = self.terms.layers_named(term.only)
                layers = [each for each in updates if each in named]
                if others:
                    raise Refusal("a lookahead takes one set of rows", hint="use on random")
                if not any(self._is_read(name) for name in term.only):
                    raise Refusal(
                        "no weight or label of this stage reads what this lookahead is for",
                        hint="name a let that another term uses after weight or to",
                    )
            if layers and (rows, summand.value) not in outer:
                outer[rows, summand.value] = self._objective(
                    "lookahead_loss", _Group(rows), [summand]
                )
            options = {each.name: each.value for each in term.options}
            for layer in layers:
                # Weights and labels have no prior of their own unless the lookahead gives one.
                l2 = self._number("l2", 0, options) if "l2" in options else 0.0
                warmup = round(self._number("warmup", 0, options))
                every = round(self._number("every", 1, options))
                lr = self._number("lr", 0, options)
                updates[layer] = Update(layer, lr, l2, outer[rows, summand.value], warmup, every)

    def _is_read(self, name: tree.Name) -> bool:
        inner = (term for term in self.written.terms if not term.lookahead)
        return any(name in self.lowerer.graph.walk(term) for term in inner)

    def _objective(self, wish: str, group: _Group, summands: list[Summand]) -> Objective:
        doc = f"The loss of {ROWS_IN_WORDS[group.rows]}."
        body = total(summand.value for summand in summands)
        method = self.lowerer.builder.method(f"{self.prefix}{wish}", doc, body)
        return Objective(method, tuple(summands), group.rows, group.every, group.warmup)

    def _update(self, layer: Layer, options: Mapping[str, tree.Expr]) -> Update:
        l2 = self._number("l2", 0, options) * (layer.penalty or 0)
        return Update(layer, self._number("lr", 0, options), l2)

    def _plain_model(self) -> Distribution | None:
        """The model, if the stage is one fit of it to its own data with no clause but the rows."""
        term, *others = self.written.terms
        if (
            others
            or term.verb != "fit"
            or not isinstance(term.subject, tree.Name)
            or (term.label or term.weight or term.only or self.terms.negatives)
            or term.rows not in (None, tree.Name("pairs"))
        ):
            return None
        model, *regressions = self.lowerer.distributions(term.subject, Site("head"))
        return None if regressions else model

    def _is_solved(self) -> bool:
        model = self._plain_model()
        return model is not None and solve_by_regression(self.lowerer.models, model)

    def _em(self) -> GateEM | None:
        solver, term, em = self.options.get("solver"), self.written.terms[0], None
        if solver != tree.Text("gradient") and (model := self._plain_model()):
            em = gate_em(self.lowerer.models, model, cite(term))
        if not em and solver == tree.Text("em"):
            raise Refusal(
                f"EM has no closed form for `{show(term)}`: it needs a stage of one plain fit of "
                "a logged(...) node that is normal(dot(user, item)) behind a latent gate, on ids "
                "without features",
                hint="leave solver out, and the marginal likelihood is trained by gradient",
                span=term.span,
            )
        return em

    def _number(
        self, name: str, default: float = 0, own: Mapping[str, tree.Expr] | None = None
    ) -> float:
        expr = (own or {}).get(name) or self.options.get(name)
        return self.lowerer.number(expr) if expr else default
