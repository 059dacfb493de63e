"""Checks model expressions: that their names exist, and that each part is of the right kind."""

import networkx as nx

from causalrec.resolve import arguments
from causalrec.resolve.estimands import check_estimand, entries
from causalrec.resolve.extent import Extents
from causalrec.resolve.functions import (
    BUILT_INS,
    DERIVED,
    ELEMENTWISE,
    MODEL_FUNCTIONS,
    Accepts,
    Kind,
    Place,
    Range,
    Takes,
)
from causalrec.resolve.graph import Role
from causalrec.resolve.names import Names
from causalrec.resolve.report import Report, loop
from causalrec.resolve.structure import cycles
from causalrec.syntax import show, tree

_PAIR = (Role.USER, Role.ITEM)
_ROLES_NEEDED = {"pairs": _PAIR, "unlogged": _PAIR, "users": (Role.USER,), "items": (Role.ITEM,)}
_PLACES = {
    Place.MECHANISM: "a mechanism",
    Place.QUERY: "a query",
    Place.TRAINING: "a training step",
}
_CONVERSIONS = {
    (
        Kind.DISTRIBUTION,
        Kind.VALUE,
    ): "pred(...) is its mean, and score(...) its value before the link",
    (Kind.VALUE, Kind.ROWS): "rows are log, random, valid, pairs, unlogged, users or items",
    (Kind.TEXT, Kind.VALUE): "a column needs a node of its own, declared with 'from'",
}


class Checker:
    """Each let is checked once, before anything that uses it. `derived` fills as calls are met."""

    def __init__(self, names: Names, report: Report) -> None:
        self.names = names
        self.report = report
        self.derived: dict[str, tree.Call] = {}
        self._kinds: dict[str, Kind] = {}
        self._extents = Extents(report, "lets")
        for let in self._lets_in_order():
            self._kinds[let.name.text] = self.kind(let.expr)
            self._extents.define(let.name.text, let.expr)

    def check(self, expr: tree.Expr, place: Place, *wanted: Kind) -> Kind:
        """Checks a whole expression. If kinds are given, it must be one of them."""
        self._extents.check(expr)
        for part in self.names.reach(expr):
            self._check_place(part, place)
        return self._expect(expr, *wanted) if wanted else self.kind(expr)

    def kind(self, expr: tree.Expr) -> Kind:
        match expr:
            case tree.Text():
                return Kind.TEXT
            case tree.Name():
                return self._name(expr)
            case tree.Call():
                return self._call(expr)
            case tree.Conditional():
                return self._conditional(expr)
            case tree.Binary():
                return self._binary(expr)
            case tree.Unary(_, operand):
                self._expect(operand, Kind.VALUE)
            case tree.Where(rows, test):
                self._expect(rows, Kind.ROWS)
                self._expect(test, Kind.VALUE)
                return Kind.ROWS
            case tree.Expect() | tree.Effect():
                check_estimand(expr, self.names, self.report)
                for entry, _ in entries(expr):
                    if isinstance(entry, tree.Keyword):
                        self._expect(entry.value, Kind.VALUE, Kind.TEXT)
        return Kind.VALUE

    def check_model(self, model: tree.Expr, kind: Kind, verb: str) -> bool:
        """Whether `model` is something that has a loss and a prediction. If not, says so."""
        node = self.names.original(model)
        if node and node.role in _PAIR:
            message = f"{verb} needs a model, and the {node.role} {node.name} has none"
            self.report.error(message, model.span)
            return False
        if not node and kind not in (Kind.DISTRIBUTION, Kind.UNKNOWN):
            message = f"{verb} needs a node or a distribution, and {show(model)} is {kind.value}"
            hint = f"give it a distribution, as in normal({show(model)})"
            self.report.error(message, model.span, hint if kind is Kind.VALUE else None)
        return bool(node) or kind is Kind.DISTRIBUTION

    def check_has_data(self, model: tree.Expr, hint: str) -> None:
        """For a model whose loss is asked for without a label."""
        node = self.names.original(model)
        if not node or node.role is Role.LATENT:
            what = "is latent" if node else "is not a node"
            self.report.error(f"{show(model)} {what}, so it needs a label", model.span, hint)

    def check_range(self, name: str, expr: tree.Expr, allowed: Range) -> None:
        match value := self.names.follow(expr):
            case tree.Call("tune"):
                numbers = value.positional
            case _:
                numbers = (value,)
        for number in numbers:
            if isinstance(number, tree.Number) and not allowed.holds(number.value):
                message = f"{name} must be {allowed.words}, not {show(number)}"
                self.report.error(message, number.span)
            elif isinstance(number, tree.Number) and number.value > allowed.limit:
                message = f"{name} is {show(number)}, and the limit is {allowed.limit:,}"
                self.report.error(message, number.span, f"lower {name}")
        if allowed.fixed and not all(map(self._is_fixed, self.names.reach(expr))):
            hint = "write a number or tune(low, high)"
            self.report.error(f"{name} cannot depend on the data", expr.span, hint)

    def _is_fixed(self, part: tree.Syntax) -> bool:
        if isinstance(part, tree.Call):
            return part.function in ("tune", *ELEMENTWISE) or part.function not in MODEL_FUNCTIONS
        return not (isinstance(part, tree.Name) and part.text in self.names.nodes)

    def _lets_in_order(self) -> list[tree.Let]:
        lets, uses = self.names.lets, nx.DiGraph()
        uses.add_nodes_from(lets)
        for name, let in lets.items():
            named = (part.text for part in tree.walk(let.expr) if isinstance(part, tree.Name))
            uses.add_edges_from((name, other) for other in named if other in lets)
        for cycle in cycles(uses):
            message = f"{cycle[0]} is defined in terms of itself: {loop(cycle, ' uses ')}"
            self.report.error(message, lets[cycle[0]].name.span)
        return [lets[name] for name in nx.dfs_postorder_nodes(uses)]

    def _check_place(self, part: tree.Syntax, place: Place) -> None:
        if isinstance(part, tree.Expect | tree.Effect) and place is Place.MECHANISM:
            self.report.error("a mechanism cannot contain a query", part.span)
        elif isinstance(part, tree.Call):
            signature = MODEL_FUNCTIONS.get(part.function)
            if signature and place not in signature.places:
                home = "select" if signature.places is Place.SELECT else "training steps"
                message = f"{part.function} cannot be used in {_PLACES[place]}"
                self.report.error(message, part.span, f"it is for {home}")

    def _expect(self, expr: tree.Expr, *wanted: Kind) -> Kind:
        kind = self.kind(expr)
        if kind in wanted or kind is Kind.UNKNOWN:
            return kind
        message = f"expected {wanted[0].value}, but {show(expr)} is {kind.value}"
        self.report.error(message, expr.span, _CONVERSIONS.get((kind, wanted[0])))
        return Kind.UNKNOWN

    def _name(self, name: tree.Name) -> Kind:
        if name.text in self.names.nodes:
            return Kind.VALUE
        if name.text in self.names.lets:
            return self._kinds.get(name.text, Kind.UNKNOWN)
        if name.text not in BUILT_INS:
            self.names.undeclared(name)
        elif roles := _ROLES_NEEDED.get(name.text):
            self.names.need_roles(f"'{name.text}'", name, *roles)
        return BUILT_INS.get(name.text, Kind.UNKNOWN)

    def _binary(self, expr: tree.Binary) -> Kind:
        if expr.operator == "+":
            left = self._expect(expr.left, Kind.VALUE, Kind.ROWS)
            both = (Kind.VALUE, Kind.ROWS) if left is Kind.UNKNOWN else (left,)
            return self._expect(expr.right, *both)
        wanted = (Kind.VALUE, Kind.TEXT) if expr.operator in ("==", "!=") else (Kind.VALUE,)
        self._expect(expr.left, *wanted)
        self._expect(expr.right, *wanted)
        return Kind.VALUE

    def _conditional(self, expr: tree.Conditional) -> Kind:
        then = self._expect(expr.then, Kind.VALUE, Kind.DISTRIBUTION)
        self._expect(expr.test, Kind.VALUE)
        if then is not Kind.DISTRIBUTION:
            self._expect(expr.otherwise, Kind.VALUE)
        elif expr.otherwise != tree.Number(0):
            hint = f"write ... if {show(expr.test)} else 0"
            self.report.error("a closed gate must give 0", expr.otherwise.span, hint)
        return then

    def _call(self, call: tree.Call) -> Kind:
        if not (signature := arguments.look_up(call, Place.MODEL, self.report)):
            return Kind.UNKNOWN
        matched = arguments.match(call, signature, self.report)
        kinds = [
            self._argument(call, parameter, signature.accepts(parameter), argument)
            for parameter, argument in matched
        ]
        match call:
            case tree.Call("copy"):
                return self._copy(call.positional[0], kinds[0]) if kinds else Kind.UNKNOWN
            case tree.Call("loss", (tree.Expr() as model,)) if kinds == [Kind.DISTRIBUTION]:
                self.check_has_data(model, f"write loss({show(model)}, Y)")
            case tree.Call("tune", (tree.Number(low), tree.Number(high))) if low >= high:
                self.report.error(
                    "tune needs its lower bound first, and below the other", call.span
                )
            case tree.Call("ranking" | "rival"):
                self.names.need_roles(call.function, call, *_PAIR)
            case tree.Call(function) if function in DERIVED:
                self.derived.setdefault(show(call), call)
        return signature.result

    def _copy(self, original: tree.Expr, kind: Kind) -> Kind:
        """A measured node's name is its data, but its copy has none and can only be a model."""
        node = self.names.original(original)
        if not node or node.role is Role.LATENT:
            return kind
        return Kind.DISTRIBUTION if self.check_model(original, kind, "copy") else Kind.UNKNOWN

    def _argument(
        self, call: tree.Call, parameter: str, accepts: Accepts, argument: tree.Expr
    ) -> Kind:
        match accepts:
            case Kind():
                return self._expect(argument, accepts)
            case Range():
                if self._expect(argument, Kind.VALUE) is Kind.VALUE:
                    self.check_range(parameter, argument, accepts)
            case Takes.COPYABLE:
                return self._expect(argument, Kind.VALUE, Kind.DISTRIBUTION)
            case Takes.MODEL:
                is_model = self.check_model(argument, self.kind(argument), call.function)
                return Kind.DISTRIBUTION if is_model else Kind.UNKNOWN
            case Takes.BOUND:
                if not isinstance(argument, tree.Number):
                    message = f"a bound of tune is a plain number, not {show(argument)}"
                    self.report.error(message, argument.span)
            case _:
                arguments.check_reference(call.function, accepts, argument, self.names, self.report)
        return Kind.VALUE
