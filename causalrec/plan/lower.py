"""From the language's expressions to the plan's."""

from dataclasses import replace

from causalrec.plan.algebra import ELEMENTWISE, ONE, ZERO, apply, product
from causalrec.plan.builder import Builder, origin
from causalrec.plan.distributions import Distribution
from causalrec.plan.errors import Refusal, at
from causalrec.plan.ir import (
    Attribute,
    Constant,
    Dim,
    Input,
    Missing,
    Value,
    bare,
    invoke,
    named,
    trainable_layers,
)
from causalrec.plan.learned import LearnedCall, Site
from causalrec.plan.models import Model, Models, cite
from causalrec.plan.plan import RowSet
from causalrec.plan.queries import Queries
from causalrec.plan.recipes import Recipes
from causalrec.plan.statistics import Rows, WeightedRows, statistic
from causalrec.plan.tunes import tunables
from causalrec.resolve import estimand_of, functions
from causalrec.resolve.graph import Graph
from causalrec.schema import BINARY, Category, Record, Schema, Vector
from causalrec.syntax import show, tree


class Lowerer:
    """A `let` is lowered once, so all that name it share its parameters."""

    def __init__(self, graph: Graph, schema: Schema) -> None:
        self.graph = graph
        self.builder = Builder(graph, schema)
        recipes = Recipes(graph, schema)
        self.models = Models(self.builder, recipes.structure, self.lower)
        self.queries = Queries(self.models, recipes, self._value_of)
        self.ranges = {self.builder.names.fresh(f"tuned_{t.name}"): t for t in tunables(graph)}
        self._tuned = {id(each.call): Attribute(name) for name, each in self.ranges.items()}
        self._lets: dict[str, Model] = {}
        self._row_lets: dict[str, Rows] = {}
        self.dim = Dim(round(self.number(graph.training.settings["dim"])))

    def lower(self, expr: tree.Expr, site: Site) -> Model:
        with at(expr.span):
            return self._lower(expr, site)

    def value(self, expr: tree.Expr, site: Site) -> Value:
        model = self.lower(expr, site)
        return self._mean(model) if isinstance(model, Distribution) else model

    def closed(self, expr: tree.Expr, site: Site) -> Value:
        """The value with every latent computed from its parents."""
        is_score = any(expr is query.expr for query in self.graph.queries)
        return self.models.eliminate((self._numeric if is_score else self.value)(expr, site))

    def number(self, expr: tree.Expr) -> float:
        value = self.value(expr, Site("setting"))
        if not isinstance(value, Constant):
            raise Refusal(f"{show(expr)} must be known before training", span=expr.span)
        return value.value

    def distributions(self, expr: tree.Expr, site: Site) -> list[Distribution]:
        """What `fit`, `pred` and `loss` take: a distribution, or each model of a node."""
        if isinstance(expr, tree.Name) and expr.text in self.graph.nodes:
            return [self.models.distribution(f) for f in self.models.factors_of(expr.text)]
        model = self.lower(expr, site)
        return [model if isinstance(model, Distribution) else Distribution("normal", model)]

    def own_label(self, model: Distribution) -> Value:
        if model.node not in self.builder.schema.types or not model.node:
            raise Refusal(
                "this model has no data of its own", hint="name the label to compare it to"
            )
        return self.models.node(model.node)

    def rows(self, expr: tree.Expr) -> Rows:
        match expr:
            case tree.Name(name) if name in self.graph.lets:
                if name not in self._row_lets:
                    self._row_lets[name] = self.rows(self.graph.lets[name].expr)
                return self._row_lets[name]
            case tree.Name(name):
                return (WeightedRows(RowSet(name)),)
            case tree.Binary("+", left, right):
                return self.rows(left) + self.rows(right)
            case tree.Where(source, test):
                rows, weight = self.rows(source), self._snapshot(test, "passes")
            case tree.Call("sample"):
                rows = self.rows(expr.positional[0])
                if "keep" in expr.keywords:
                    weight = self._snapshot(expr.keywords["keep"], "kept")
                else:
                    doc = f"the size of {show(expr.positional[0])}"
                    size = statistic(self.builder, "count", ONE, rows, None, doc)
                    weight = apply("/", self.value(expr.positional[1], Site("size")), size)
        return tuple(replace(each, weight=product(each.weight, weight)) for each in rows)

    def _lower(self, expr: tree.Expr, site: Site) -> Model:
        inner = replace(site, whole=False)
        match expr:
            case tree.Number(number):
                return Constant(float(number))
            case tree.Name(name):
                return self._name(name)
            case tree.Unary("not", operand):
                return apply("==", self._numeric(operand, inner), ZERO)
            case tree.Unary(_, operand):
                return apply("neg", self._numeric(operand, inner))
            case tree.Binary():
                return self._binary(expr, inner)
            case tree.Conditional(then, test, otherwise):
                model, gate = self.lower(then, inner), self._numeric(test, inner)
                if isinstance(model, Distribution):
                    return replace(model, gates=(gate, *model.gates))
                return apply("where", gate, model, self._numeric(otherwise, inner))
            case tree.Expect() | tree.Effect():
                return self.queries.value(estimand_of(expr))
            case tree.Call():
                return self._call(expr, site)
        raise Refusal(f"{show(expr)} has no value here")

    def _name(self, name: str) -> Model:
        if name in self.graph.nodes:
            return self.models.node(name)
        if name in self.graph.lets:
            if name not in self._lets:
                self._lets[name] = self._let(self.graph.lets[name])
            return self._lets[name]
        if name == "missing":
            raise Refusal("missing can only be the value of a node", hint="as in do(P=missing)")
        return Attribute("epoch") if name == "epoch" else Constant(self.dim)

    def _let(self, let: tree.Let) -> Model:
        name = let.name.text
        model = self.lower(let.expr, Site(name, whole=True))
        if isinstance(model, Distribution):
            return replace(model, parameter=self.models.as_method(name, cite(let), model.parameter))
        return named(name, model)

    def _binary(self, expr: tree.Binary, site: Site) -> Value:
        if expr.operator in ("==", "!="):
            for side, other in ((expr.left, expr.right), (expr.right, expr.left)):
                node = side.text if isinstance(side, tree.Name) else ""
                if isinstance(self.builder.schema.types.get(node), Category):
                    return apply(expr.operator, self.models.node(node), self._value_of(node, other))
        left, right = self._numeric(expr.left, site), self._numeric(expr.right, site)
        if expr.operator not in ("and", "or"):
            return apply(expr.operator, left, right)
        left, right = (x if x.type == BINARY else apply("!=", x, ZERO) for x in (left, right))
        if expr.operator == "and":
            return apply("*", left, right, type=BINARY)
        return apply(">", apply("+", left, right), ZERO)

    def _numeric(self, expr: tree.Expr, site: Site) -> Value:
        value = self.value(expr, site)
        if isinstance(value.type, Category | Record):
            name = origin(value) or show(expr)
            raise Refusal(
                f"{name} is a category or a set of features, and this needs a number",
                hint=f"use bias({name}) or embed({name}), or bind it with number(column)",
                span=expr.span,
            )
        return value

    def _value_of(self, node: str, expr: tree.Expr) -> Value:
        """What a node is set to, or compared with."""
        kind = self.models.node(node).type
        with at(expr.span):
            if expr == tree.Name("missing") and "missing" not in {
                *self.graph.nodes,
                *self.graph.lets,
            }:
                return Missing(node, type=kind)
            if (label := self._text(expr)) is not None:
                return self.builder.category(node, label)
            value = self.value(expr, Site(f"{node}_value"))
            if isinstance(kind, Category | Record) and origin(value) != node:
                if not isinstance(value, Constant):
                    raise Refusal(f"{node} is a category, so it takes a quoted value or missing")
                return self.builder.category(node, f"{value.value:.15g}")
            if isinstance(kind, Vector) and not isinstance(value.type, Vector):
                return apply("filled", value, width=kind.width, type=kind)
            return value

    def _call(self, call: tree.Call, site: Site) -> Model:
        name, inner = call.function, replace(site, whole=False)
        if name in functions.DERIVED:
            return Input(show(call), type=self.builder.schema.types[show(call)])
        if name in functions.LEARNED or name == "batchnorm":
            return self._learned(call, site)
        if name in functions.DISTRIBUTIONS:
            return self._distribution(call, inner)
        if name in functions.STATISTICS:
            return self._statistic(call, inner)
        if name in ELEMENTWISE:
            return apply(name, *(self._numeric(each, inner) for each in call.positional))
        if name in ("pred", "score", "loss", "copy"):
            return self._of_model(call, inner)
        if name == "tune":
            return self._tuned[id(call)]
        if name == "rival":
            return self.models.rival(self.value(call.positional[0], inner))
        if name == "snapshot":
            return self._snapshot(call.positional[0], f"{site.owner}_snapshot")
        if name in ("auc", "ndcg", "mse"):
            return self._metric(call)
        return self._function(call, inner)

    def _learned(self, call: tree.Call, site: Site) -> Value:
        """Quoted text in the first place names the function, as in module("name", x)."""
        options = {key: self.number(expr) for key, expr in call.keywords.items()}
        first = self._text(call.positional[0]) if call.positional else None
        learned = LearnedCall(self.builder, site, call.function, options, self.dim, label=first)
        fed = replace(site, whole=False, classes=None)
        inputs = call.positional if first is None else call.positional[1:]
        return learned.value([self.value(each, fed) for each in inputs])

    def _text(self, expr: tree.Expr) -> str | None:
        """The quoted text that the expression is, or that it names."""
        while isinstance(expr, tree.Name) and expr.text in self.graph.lets:
            expr = self.graph.lets[expr.text].expr
        return expr.value if isinstance(expr, tree.Text) else None

    def _function(self, call: tree.Call, site: Site) -> Value:
        values = [self.value(each, site) for each in call.positional]
        if call.function in ("cosine", "norm", "sqnorm", "dcor"):
            if not all(isinstance(value.type, Vector) for value in values):
                raise Refusal(f"{call.function} takes vectors", hint="use embed(...) or out=")
        elif call.function == "kl":
            if not all(isinstance(value.type, Record) for value in values):
                raise Refusal("kl takes two histories")
        elif isinstance(values[0].type, Record) and call.function != "stop":
            raise Refusal(f"{call.function} takes one column, not a set of features")
        if "p" in call.keywords:
            return apply(call.function, *values, p=self.number(call.keywords["p"]))
        return apply(call.function, *values)

    def _distribution(self, call: tree.Call, site: Site) -> Distribution:
        given = call.keywords.get("logit") or call.positional[0]
        linked = call.function in ("bernoulli", "categorical") and "logit" not in call.keywords
        parameter = self._numeric(given, site)
        if (
            isinstance(parameter.type, Vector) != (call.function == "categorical")
            and call.function != "normal"
        ):
            wanted = "a vector" if call.function == "categorical" else "one number"
            raise Refusal(f"{call.function} takes {wanted} for each row", hint="check each out=")
        sd = call.keywords.get("sd")
        spread = self._numeric(sd, replace(site, owner=f"{site.owner}_sd")) if sd else None
        return Distribution(call.function, parameter, linked, spread)

    def _statistic(self, call: tree.Call, site: Site) -> Value:
        on, by = call.keywords.get("on"), call.keywords.get("by")
        read = self.value if call.function == "share" else self._numeric
        value = self.models.eliminate(read(call.positional[0], site)) if call.positional else ONE
        rows = self.rows(on) if on else None
        group = self.closed(by, site) if by else None
        return statistic(self.builder, call.function, value, rows, group, show(call))

    def _of_model(self, call: tree.Call, site: Site) -> Model:
        subject = call.positional[0]
        is_propensity = call.function == "pred" and subject == tree.Name(self.graph.selection or "")
        if is_propensity and (propensity := self.queries.averages.propensity()):
            return propensity
        is_node = isinstance(subject, tree.Name) and subject.text in self.graph.nodes
        if call.function == "copy" and not is_node:
            original = self.lower(subject, site)
            if isinstance(original, Value):
                return self.builder.clone((bare(self.models.eliminate(original)),), site.owner)[0]
            return self._copy(original, site)
        model = self.distributions(subject, site)[0]
        if call.function == "copy":
            return self._copy(model, site)
        if call.function == "pred":
            return self._mean(model)
        if call.function == "score":
            return self.models.eliminate(model.score)
        given = call.positional[1:]
        return self.models.loss(
            model, self.closed(given[0], site) if given else self.own_label(model)
        )

    def _copy(self, model: Distribution, site: Site) -> Distribution:
        parts = map(self.models.eliminate, (model.parameter, model.sd or ONE, *model.gates))
        parameter, sd, *gates = self.builder.clone(tuple(parts), site.owner)
        return replace(model, parameter=parameter, sd=model.sd and sd, gates=tuple(gates))

    def _mean(self, model: Distribution) -> Value:
        return self.models.eliminate(model.mean(self.builder))

    def _snapshot(self, expr: tree.Expr, wish: str) -> Value:
        value = self.closed(expr, Site(wish))
        if not trainable_layers(value):
            return value
        return invoke(self.builder.method(wish, cite(expr), bare(value)), past=True)

    def _metric(self, call: tree.Call) -> Value:
        (part, *others) = self.rows(call.positional[0])
        if others or part.rows is not RowSet.VALID:
            raise Refusal(f"{call.function} measures valid, or a part of it")
        return apply("metric", part.weight, name=call.function)
