"""The models of a graph's nodes, and summing nodes out through them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from causalrec.plan.algebra import apply, product, substitute, summands, total, transform
from causalrec.plan.builder import Builder
from causalrec.plan.distributions import Distribution
from causalrec.plan.errors import Refusal, at
from causalrec.plan.ir import (
    Constant,
    Free,
    Input,
    Invoke,
    Learned,
    Method,
    Named,
    Value,
    bare,
    free_nodes,
    invoke,
    is_call,
    named,
    trainable_layers,
)
from causalrec.plan.learned import Site
from causalrec.plan.plan import RowSet
from causalrec.plan.statistics import WeightedRows, statistic
from causalrec.plan.structure import Factor, Structure, is_continuous
from causalrec.schema import Number
from causalrec.syntax import show, tree

Model = Value | Distribution


class Models:
    """Each mechanism is lowered once, on first use, into a method over its parents."""

    def __init__(
        self, builder: Builder, structure: Structure, lower: Callable[[tree.Expr, Site], Model]
    ) -> None:
        self.builder, self.structure, self.graph = builder, structure, builder.graph
        self._lower = lower
        self._models: dict[Factor, Model] = {}
        self.methods: list[Method] = []

    def of(self, factor: Factor) -> Model:
        if factor not in self._models:
            statement = self._statement(factor)
            with at(statement.span):
                self._models[factor] = self._build(factor, statement)
        return self._models[factor]

    @property
    def mechanisms(self) -> dict[Method, Factor]:
        """The method that gives each distribution's argument."""
        models = ((f, m) for f, m in self._models.items() if isinstance(m, Distribution))
        calls = ((factor, bare(model.parameter)) for factor, model in models)
        return {call.method: factor for factor, call in calls if isinstance(call, Invoke)}

    def is_built(self, factor: Factor) -> bool:
        return factor in self._models

    def distribution(self, factor: Factor) -> Distribution:
        model = self.of(factor)
        if isinstance(model, Distribution):
            return model
        return Distribution("normal", model, node=factor.node)

    def factors_of(self, node: str) -> list[Factor]:
        """The node's mechanism and regressions: all that `fit node` trains."""
        given = [r.given for r in self.graph.regressions if r.node.text == node]
        found = [Factor(node, self.structure.ordered(n.text for n in names)) for names in given]
        return [Factor(node), *found] if node in self.graph.mechanisms or not found else found

    def node(self, name: str) -> Free:
        if not self.structure.is_latent(name):
            return Free(name, type=self.builder.schema.types[name])
        if name not in self.graph.mechanisms:
            return Free(name)
        model = self.of(Factor(name))
        return Free(name, type=model.value_type if isinstance(model, Distribution) else model.type)

    def as_method(self, wish: str, doc: str, value: Value) -> Value:
        if isinstance(bare(value), Invoke | Constant):
            return value
        self.methods.append(self.builder.method(wish, doc, bare(value), "of"))
        return invoke(self.methods[-1])

    def eliminate(
        self,
        value: Value,
        fixed: Mapping[str, Value] | None = None,
        steps: Mapping[str, Distribution] | None = None,
        *,
        of_loss: bool = False,
    ) -> Value:
        """Set the `fixed` nodes, and let latents and `steps` follow their models, effects first."""
        fixed, steps = fixed or {}, steps or {}

        def is_pending(name: str) -> bool:
            return name in fixed or name in steps or self.structure.is_latent(name)

        while pending := list(filter(is_pending, free_nodes(value))):
            name = self.structure.ordered(pending)[-1]
            node = self.node(name)
            model = fixed.get(name) or steps.get(name) or self.of(Factor(name))
            if isinstance(model, Distribution):
                value = model.average(value, node, self.builder, of_loss=of_loss)
            else:
                value = substitute(value, {node: model if name in fixed else named(name, model)})
        return value

    def loss(self, model: Distribution, label: Value) -> Value:
        """One row's loss, with every latent summed out."""
        hidden = [gate for gate in model.gates if not self.builder.is_data(gate)]
        if model.family == "ranking":
            score = self.eliminate(model.score)
            loss = apply("ranking_loss", score, self.rival(score))
        else:
            loss = model.open_loss(label, self.builder, exact=bool(hidden))
        if hidden:
            shared = {name for name in free_nodes(loss) if self._is_random_latent(name)}
            chance = self._eliminate_except(product(*hidden), shared)
            loss = apply("gated_loss", apply("logit", chance), loss, label)
        measured = [gate for gate in model.gates if gate not in hidden]
        return self.eliminate(product(*measured, loss), of_loss=True)

    def _eliminate_except(self, value: Value, kept: set[str]) -> Value:
        aside: dict[Value, Value] = {self.node(name): Input(name) for name in kept}
        reduced = self.eliminate(substitute(value, aside))
        return substitute(reduced, {stand_in: node for node, stand_in in aside.items()})

    def rival(self, value: Value) -> Value:
        """The value on the negative that was drawn against the row."""

        def change(part: Value) -> Value | None:
            if (
                isinstance(part, Free | Input)
                and self.builder.schema.owners.get(part.name) != "user"
            ):
                return Input(part.name, rival=True, type=part.type)
            if isinstance(part, Named):
                inner = transform(bare(part), change)
                return part if inner == bare(part) else named(f"rival_{part.name}", inner)
            return None

        return transform(self.eliminate(value), change)

    def _is_random_latent(self, name: str) -> bool:
        return self.structure.is_latent(name) and isinstance(self.of(Factor(name)), Distribution)

    def _statement(self, factor: Factor) -> tree.Mechanism | tree.Regression:
        statement = (
            self.graph.mechanisms.get(factor.node)
            if factor.given is None
            else self.structure.regression(factor.node, factor.given)
        )
        if statement is None:
            raise Refusal(
                f"{factor.node} has no mechanism, and no measured cause to be computed from",
                hint=f"give it one, as in {factor.node} ~ bernoulli(logit=bias())",
                span=self.graph.nodes[factor.node].span,
            )
        return statement

    def _build(self, factor: Factor, statement: tree.Mechanism | tree.Regression) -> Model:
        name = "_".join((factor.node, "given", *factor.given)) if factor.given else factor.node
        is_categorical = any(
            isinstance(part, tree.Call) and part.function == "categorical"
            for part in tree.walk(statement.expr)
        )
        classes = (
            factor.node if is_categorical and factor.node in self.builder.schema.types else None
        )
        model = self._lower(statement.expr, Site(name, classes=classes))
        doc = cite(statement)
        if not isinstance(model, Distribution):
            return self.as_method(name, doc, model)
        model = self._with_class_means(self._in_units(replace(model, node=factor.node)))
        return replace(model, parameter=self.as_method(name, doc, model.parameter))

    def _with_class_means(self, model: Distribution) -> Distribution:
        kind = self.builder.schema.types.get(model.node or "")
        if model.family != "categorical" or not (model.node and is_continuous(kind)):
            return model
        node, doc = self.node(model.node), f"the mean of each class of {model.node}"
        rows = (WeightedRows(RowSet.LOG),)
        means = statistic(self.builder, "mean", node, rows, node, doc, f"{node.name}_class_means")
        assert isinstance(means, Learned)
        return replace(model, class_means=means.layer)

    def _in_units(self, model: Distribution) -> Distribution:
        """Let a learned mean start at the data's own level and scale, so that prices train as well
        as ratings. The functions that the model can learn stay the same.
        """
        kind = self.builder.schema.types.get(model.node or "")
        if model.family != "normal" or not isinstance(kind, Number) or kind.binary:
            return model
        terms = [bare(term) for _, term in summands(model.parameter)]
        unit = 1.0 if 0.5 <= kind.std <= 2 or not kind.std else float(f"{kind.std:.2g}")
        if not all(map(self._is_free_in_scale, terms)):
            return replace(model, unit=unit)
        has_level = any(isinstance(term, Learned) for term in terms)
        level = Constant(float(f"{kind.mean:.6g}") if has_level else 0.0)
        mean = total([level, product(Constant(unit), model.parameter)])
        return replace(model, parameter=mean, unit=unit)

    def _is_free_in_scale(self, term: Value) -> bool:
        if isinstance(term, Free) and self.structure.is_latent(term.name):
            model = self.of(Factor(term.name))
            return isinstance(model, Value) and bool(trainable_layers(model))
        return (isinstance(term, Learned) or is_call(term, "dot")) and not self.builder.is_data(
            term
        )


def cite(statement: tree.Syntax) -> str:
    where = f"line {statement.span.line}" if statement.span else "default"
    return f"{where}: {show(statement)}"
