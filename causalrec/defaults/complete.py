"""Finds what a graph leaves unsaid, and says it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse

from causalrec.defaults import selection
from causalrec.defaults.mechanisms import Mechanisms
from causalrec.defaults.settings import default_settings
from causalrec.defaults.steps import default_steps, removed_mediators
from causalrec.defaults.writer import extended, statements
from causalrec.diagnostics import Diagnostic
from causalrec.identify import Kind
from causalrec.identify.paths import reach
from causalrec.plan.errors import BeyondCompiler, reported
from causalrec.plan.queries import default_reference
from causalrec.plan.recipes import Recipes
from causalrec.plan.structure import Factor, Structure
from causalrec.resolve import estimand_of, functions
from causalrec.resolve.graph import Contrast, Estimand, Graph
from causalrec.schema import Schema
from causalrec.syntax import show, tree

MOST_MODELS = 200


@dataclass(frozen=True)
class Completed:
    """`graph` has the text of `defaults` added. `estimator` names the default steps."""

    graph: Graph
    defaults: str
    estimator: str | None
    warnings: tuple[Diagnostic, ...]


def complete(graph: Graph, schema: Schema) -> Completed:
    with reported(graph.source):
        return _Completion(graph, schema).run()


class _Completion:
    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.written = self.graph = graph
        self.schema = schema
        self.recipes = Recipes(graph, schema)
        self.added: tuple[tree.Statement, ...] = ()

    @property
    def structure(self) -> Structure:
        return self.recipes.structure

    def run(self) -> Completed:
        estimator = None
        served = self.graph.queries[0].estimands
        outcomes = {each.outcome for query in self.graph.queries for each in query.estimands}
        if not self.graph.training.terms and served and len(outcomes) == 1:
            (outcome,) = outcomes
            if selection.can_impute(self.structure, outcome):
                estimator = selection.imputation(self.structure, outcome)
                self._add(estimator.text)
        self._add_references()
        needed = self._add_mechanisms()
        if not self.graph.training.terms:
            measured = (each.node for each in needed if self.graph.nodes[each.node].measured)
            nodes = self.structure.ordered(set(measured))
            estimator = default_steps(self.structure, nodes, reweighted=self._is_reweighted())
            self._add(estimator.text)
            needed = self._add_mechanisms()
        self._add_propensity_stage()
        self._add(default_settings(self.structure))
        return Completed(
            self.graph,
            self._text(),
            estimator.name if estimator else None,
            tuple(self._unused(needed)),
        )

    def _add(self, text: str) -> None:
        added = statements(text)
        self.added += added
        self.graph = extended(self.graph, added)
        self.recipes = self.recipes.after_defaults(self.graph)

    def _text(self) -> str:
        trains = [each for each in reversed(self.added) if isinstance(each, tree.Train)]
        steps = tuple(step for train in trains for step in train.steps)
        ordered = sorted(steps, key=lambda step: not isinstance(step, tree.Setting))
        rest = [each for each in self.added if not isinstance(each, tree.Train)]
        return "\n".join(map(show, [*rest, *([tree.Train(tuple(ordered))] if steps else [])]))

    def _estimands(self) -> list[Estimand]:
        parts = self.graph.modelling
        return [estimand_of(p) for p in parts if isinstance(p, tree.Expect | tree.Effect)]

    def _add_references(self) -> None:
        effects = [each for each in self._estimands() if isinstance(each, Contrast)]
        nodes = {node for each in effects for node in each.treatments} - set(self.graph.references)
        # Declaring a mediator's reference would change what a natural effect through it means.
        nodes -= {
            n for each in effects for n in self.structure.between(each.treatments, each.outcome)
        }
        for node in self.structure.ordered(nodes):
            if expr := default_reference(node, self.schema.types.get(node)):
                self._add(f"reference {node} = {show(expr)}")

    def _add_mechanisms(self) -> dict[Factor, bool]:
        """A new mechanism may change which models a query takes, so this runs until none is new."""
        while True:
            needed = self._needed()
            summed = {factor.node for factor, is_summed in needed.items() if is_summed}
            lines = [self._statement(factor, summed) for factor in filter(self._lacks, needed)]
            if not lines:
                return needed
            self._add("\n".join(lines))

    def _lacks(self, factor: Factor) -> bool:
        if factor.given is None:
            return factor.node not in self.graph.mechanisms
        return self.structure.regression(factor.node, factor.given) is None

    def _statement(self, factor: Factor, summed: set[str]) -> str:
        if factor.node == self.graph.selection:
            return selection.propensity(self.structure, factor.node)
        mechanisms = Mechanisms(self.structure, summed)
        outcomes = {each.outcome for each in self.graph.queries[0].estimands}
        is_kept = any(factor.node in removed_mediators(self.structure, y) for y in outcomes)
        if (
            is_kept
            and not mechanisms.family(factor.node)
            and (match := mechanisms.kept_match(factor.node))
        ):
            return match
        names_direct = not self.graph.training.terms and bool(
            removed_mediators(self.structure, factor.node)
        )
        return mechanisms.statement(factor, names_direct=names_direct)

    def _needed(self) -> dict[Factor, bool]:
        """Each model that a query or a term reads, causes first, and whether it is summed over."""
        needed: dict[Factor, bool] = {}
        for estimand in filterfalse(self.recipes.is_zero, self._estimands()):
            for factor, summed in self.recipes.recipe(estimand).models.items():
                needed[factor] = summed or needed.get(factor, False)
        for node in self._named_models():
            has_regression = any(each.node == node and each.given for each in needed)
            if node in self.graph.mechanisms or not has_regression:
                needed.setdefault(Factor(node), False)
        if not self.graph.training.terms:
            needed |= dict.fromkeys(map(Factor, self._witnesses(needed)), False)
        pending = [each.node for each in needed if each.given is None]
        while pending:
            for parent in filter(
                self.structure.is_latent, self.structure.read_parents(pending.pop())
            ):
                if Factor(parent) not in needed and self.structure.is_modelled(parent):
                    needed[Factor(parent)] = False
                    pending.append(parent)
        if len(needed) > MOST_MODELS:
            raise BeyondCompiler(
                f"this graph needs {len(needed):,} models, and the limit is {MOST_MODELS}",
                hint="merge some nodes, or leave them out of the graph",
                span=self.graph.queries[0].span,
            )
        return dict(sorted(needed.items(), key=lambda item: self.structure.order[item[0].node]))

    def _witnesses(self, needed: Collection[Factor]) -> list[str]:
        """A latent is learned only through the measured nodes that read it."""
        graph, fitted = self.graph, {each.node for each in needed if each.given is None}

        def readers(node: str) -> Iterable[str]:
            return graph.dag[node] if self.structure.is_latent(node) else ()

        found: list[str] = []
        for latent in filter(self.structure.is_latent, fitted):
            below = [n for n in reach([latent], readers) if graph.nodes[n].measured]
            found += filter(self.structure.can_model, below) if fitted.isdisjoint(below) else ()
        return found

    def _named_models(self) -> Iterator[str]:
        """Nodes whose models are named outright, and latents that an expression reads."""
        graph = self.graph
        roots = [
            *graph.training.terms,
            *(query.expr for query in graph.queries),
            *graph.references.values(),
        ]
        for part in (part for root in roots for part in graph.walk(root)):
            match part:
                case tree.Term("fit", tree.Name(name)) | tree.Call(
                    "pred" | "score" | "loss" | "copy", (tree.Name(name), *_)
                ) if name in graph.nodes:
                    has_column = name == graph.selection and graph.nodes[name].columns
                    is_queried = any(e.outcome == name and e.before_link for e in self._estimands())
                    if not has_column and not (
                        isinstance(part, tree.Call) and part.function == "score" and is_queried
                    ):
                        yield name
                case tree.Name(name) if name in graph.nodes and self.structure.is_latent(name):
                    if self.structure.is_modelled(name):
                        yield name

    def _is_reweighted(self) -> bool:
        node = self.graph.selection
        if node is None:
            return False
        findings = [self.recipes.finding(each) for each in self._estimands()]
        if all(finding.kind is Kind.ASSOCIATION for finding in findings):
            return False
        is_known = self.graph.nodes[node].columns or node in self.graph.mechanisms
        averages = any(
            self.recipes.recipe(each).averaged
            for each in filterfalse(self.recipes.is_zero, self._estimands())
        )
        has_pairs = self.graph.user and self.graph.item
        by_id = has_pairs and set(self.structure.usable_parents(node)) <= set(self.schema.owners)
        is_selected = any(finding.selected for finding in findings)
        return bool(is_known or is_selected or by_id or (averages and self.schema.random_rows))

    def _add_propensity_stage(self) -> None:
        node, graph = self.graph.selection, self.graph
        if node not in graph.mechanisms or not node:
            return
        name = tree.Name(node)
        parts = graph.walk(graph.mechanisms[node].expr)
        is_learned = any(
            isinstance(p, tree.Call) and p.function in functions.LEARNED for p in parts
        )
        is_fitted = any(
            name in (term.subject, term.label) or tree.Call("loss", (name,)) in graph.walk(term)
            for term in graph.training.terms
        )
        if is_learned and not is_fitted:
            self._add(f"train {{ stage {{ fit {node} }} }}")

    def _unused(self, needed: dict[Factor, bool]) -> Iterator[Diagnostic]:
        for factor in needed:
            written = self.written.mechanisms.get(factor.node)
            if factor.given and written and Factor(factor.node) not in needed:
                head = f"{factor.node} | {', '.join(factor.given)}"
                yield Diagnostic(
                    "warning",
                    f"this mechanism is not used: the formula needs a model of {head} instead",
                    written.span,
                    f"write `{head} ~ ...` to choose that model",
                )
