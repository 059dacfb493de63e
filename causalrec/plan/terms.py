"""One `fit` or `minimize`, as losses on sets of rows that can be listed."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from causalrec.plan.algebra import ONE, ZERO, apply, from_row, hold, inlined, product, total
from causalrec.plan.closed_form import over_all_pairs
from causalrec.plan.distributions import Distribution
from causalrec.plan.errors import Refusal
from causalrec.plan.ir import (
    ONCE,
    Input,
    Layer,
    Method,
    Value,
    bare,
    invoke,
    is_call,
    trainable_layers,
    trained_layers,
    variables,
    walk,
)
from causalrec.plan.learned import Site
from causalrec.plan.lower import Lowerer
from causalrec.plan.models import cite
from causalrec.plan.plan import Negatives, RowSet, Summand, Weight
from causalrec.plan.statistics import WeightedRows, placed
from causalrec.schema import Number, Vector
from causalrec.syntax import show, tree


@dataclass(frozen=True)
class LoweredTerm:
    summands: tuple[tuple[RowSet, Summand], ...]
    weight: Weight | None


class Terms:
    def __init__(self, lowerer: Lowerer) -> None:
        self.lowerer, self.builder, self.graph = lowerer, lowerer.builder, lowerer.graph
        self._weights: dict[Value, tuple[Method, Method | None]] = {}
        setting = self.graph.training.settings.get("negatives")
        self.negatives = self._negatives(setting) if setting else ()

    def layers_named(self, names: Collection[tree.Name]) -> set[Layer]:
        """The parameters of these lets and nodes, but not of the nodes that they read."""
        values: list[Value] = []
        for name in names:
            for model in self.lowerer.distributions(name, Site(name.text)):
                values += [model.parameter, model.sd or ONE, *model.gates]
        return set(trainable_layers(*values))

    def lower(self, term: tree.Term, ahead: Collection[Layer]) -> LoweredTerm:
        """`ahead` are the layers that a lookahead trains through this term's weight and label."""
        label = hold(self.lowerer.closed(term.label, Site("label")), ahead) if term.label else None
        loss = self._loss(term, label)
        if isinstance(loss.type, Vector):
            raise Refusal(
                "a loss must be one number for each row", hint="use sqnorm(...) or norm(...)"
            )
        if term.only and not term.lookahead:
            loss = hold(loss, {*self.layers_named(term.only), *ahead})
        if not trained_layers(loss):
            raise Refusal(
                f"`{show(term)}` has no parameter to train",
                hint="a measured node's name means its data; pred(Y) is its model",
            )
        rows = (
            self.lowerer.rows(term.rows) if term.rows else (WeightedRows(self._usual_rows(loss)),)
        )
        weight, described = self._weight(term, ahead, loss, rows)
        summands = [
            (source, replace(summand, term=term, label=label, weight=product(weight, each.weight)))
            for each in rows
            for source, summand in self._on(
                product(weight, each.weight, loss), each.rows, cite(term)
            )
        ]
        return LoweredTerm(tuple(summands), described)

    def _loss(self, term: tree.Term, label: Value | None) -> Value:
        if term.verb == "minimize":
            return self.lowerer.closed(term.subject, Site("penalty"))
        models = self.lowerer.distributions(term.subject, Site("head"))
        return total(self._fit(model, label or self.lowerer.own_label(model)) for model in models)

    def _fit(self, model: Distribution, label: Value) -> Value:
        loss = self.lowerer.models.loss(model, label)
        is_click = (
            isinstance(label.type, Number) and label.type.binary and not self._is_logged(label)
        )
        # Only a row that was clicked should rank above its rival.
        return product(label, loss) if model.family == "ranking" and is_click else loss

    def _weight(
        self, term: tree.Term, ahead: Collection[Layer], loss: Value, rows: Collection[WeightedRows]
    ) -> tuple[Value, Weight | None]:
        if not term.weight:
            return ONE, None
        weight = hold(self.lowerer.closed(term.weight, Site("weight")), ahead)
        inputs = variables(from_row(weight))
        on_log = any(each.rows is RowSet.LOG for each in rows)
        if not (inputs and on_log) or any(isinstance(i, Input) and i.rival for i in inputs):
            return weight, None
        body = bare(from_row(weight))
        if body not in self._weights:
            self._weights[body] = self._weight_methods(body, f"the weight `{show(term.weight)}`")
        method, clipped = self._weights[body]
        return invoke(method), Weight(method, clipped, trained_layers(loss))

    def _weight_methods(self, body: Value, doc: str) -> tuple[Method, Method | None]:
        method = self.builder.method("weight", doc, body)
        clips = [part for part in walk(inlined(method.body)) if is_call(part, "clip")]
        clipped = None
        if clips:
            changed = apply("!=", clips[-1], clips[-1].arguments[0])
            doc = f"1 for each row whose {method.name} was clipped."
            clipped = self.builder.method(f"{method.name}_clipped", doc, changed)
        return method, clipped

    def _is_logged(self, value: Value) -> bool:
        names = {each.name for each in variables(value)} & set(self.graph.nodes)
        return any(self.graph.nodes[name].is_logged for name in names)

    def _usual_rows(self, loss: Value) -> RowSet:
        reads_selection = any(each.name == self.graph.selection for each in variables(loss))
        is_implicit = self._is_logged(loss) and not self.negatives
        has_pairs = self.graph.user and self.graph.item
        if has_pairs and (reads_selection or is_implicit) and not _has_rival(loss):
            return RowSet.PAIRS
        return RowSet.LOG

    def _on(self, loss: Value, rows: RowSet, comment: str) -> list[tuple[RowSet, Summand]]:
        if _has_rival(loss):
            if rows is not RowSet.LOG:
                raise Refusal(f"negatives are drawn for logged rows, so this cannot be on {rows}")
            rows = RowSet.RANKED
        elif rows is RowSet.LOG and self.negatives and self._is_logged(loss):
            rows = RowSet.SAMPLED
        found = []
        for source, value, share in placed(self.builder, loss, rows):
            is_pairs = source in (RowSet.PAIRS, RowSet.UNLOGGED)
            factored = over_all_pairs(value, self.builder.schema) if is_pairs else None
            if factored:
                found.append((RowSet.FACTORED, Summand(f"{comment}, in closed form", factored)))
                if source is RowSet.UNLOGGED:
                    undone = apply("neg", product(Input(ONCE), value))
                    note = f"{comment}: what the sum over all pairs charged to logged ones"
                    found.append((RowSet.LOG, Summand(note, undone)))
            elif value != ZERO:
                found.append((source, Summand(comment, product(share, value))))
        return found

    def _negatives(
        self, expr: tree.Expr, count: int = 1, test: Value = ONE
    ) -> tuple[Negatives, ...]:
        match expr:
            case tree.Name(name) if name in self.graph.lets:
                return self._negatives(self.graph.lets[name].expr, count, test)
            case tree.Binary("+", left, right) if self._is_rows(left):
                return self._negatives(left, count, test) + self._negatives(right, count, test)
            case tree.Call("sample") if len(expr.positional) == 2:
                rows, number = expr.positional
                return self._negatives(rows, round(self.lowerer.number(number)), test)
            case tree.Where(rows, condition):
                passes = self.lowerer.closed(condition, Site("negatives"))
                return self._negatives(rows, count, product(test, passes))
            case tree.Name("pairs" | "unlogged" | "log" as name):
                method = None
                if test != ONE:
                    doc = "1 where the rival may serve as this row's negative."
                    method = self.builder.method("is_negative", doc, from_row(hold(test)))
                return (Negatives(count, name == "log", method),)
        if self._is_rows(expr):
            raise Refusal("negatives are drawn from pairs, unlogged or log", span=expr.span)
        return (Negatives(round(self.lowerer.number(expr))),)

    def _is_rows(self, expr: tree.Expr) -> bool:
        return any(
            isinstance(part, tree.Name) and part.text in set(RowSet) - set(self.graph.lets)
            for part in self.graph.walk(expr)
        )


def _has_rival(value: Value) -> bool:
    return any(isinstance(each, Input) and each.rival for each in variables(value))
