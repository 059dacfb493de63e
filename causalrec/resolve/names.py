"""The one namespace that nodes and lets share."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from causalrec.diagnostics import did_you_mean
from causalrec.resolve.functions import BUILT_INS, MODEL_FUNCTIONS, STATISTICS
from causalrec.resolve.graph import Node, Role
from causalrec.resolve.report import Report, first_on
from causalrec.syntax import tree

_MOST_SUGGESTED = 500


def statements(steps: Iterable[tree.Statement]) -> Iterator[tree.Statement]:
    """Each statement, with those inside train blocks and stages."""
    pending = list(steps)[::-1]
    while pending:
        yield (step := pending.pop())
        if isinstance(step, tree.Train | tree.Stage):
            pending += reversed(step.steps)


class Names:
    def __init__(self, program: tree.Program, nodes: Mapping[str, Node], report: Report) -> None:
        self.nodes = nodes
        self.lets: dict[str, tree.Let] = {}
        self.roles = {node.role for node in nodes.values()}
        self._report = report
        self._unknown: set[str] = set()
        for let in statements(program.statements):
            if isinstance(let, tree.Let):
                self._define(let)

    def _define(self, let: tree.Let) -> None:
        name = let.name
        if name.text in self.nodes:
            hint = f"choose another name, or drop 'let' to give {name.text} its mechanism"
            self._report.error(f"{name.text} is already a node", name.span, hint)
        elif first := self.lets.get(name.text):
            self._report.error(f"{name.text} is defined twice", name.span, first_on(first.span))
        else:
            self.lets[name.text] = let

    def node(self, name: tree.Name) -> Node | None:
        """The node of this name. If there is none, says so."""
        if name.text in self.lets:
            self._report.error(f"{name.text} is a let, and a node is needed here", name.span)
        elif name.text not in self.nodes:
            self.undeclared(name, self.nodes)
        return self.nodes.get(name.text)

    def undeclared(self, name: tree.Name, known: Iterable[str] | None = None) -> None:
        """Reports the first use only: one declaration will mend them all."""
        if name.text not in self._unknown:
            self._unknown.add(name.text)
            known = [*self.nodes, *self.lets, *BUILT_INS] if known is None else known
            self._report.error(f"{name.text} is not declared", name.span, self._hint(name, known))

    def _hint(self, name: tree.Name, known: Iterable[str]) -> str:
        for node in self.nodes.values():
            if name in node.columns:
                return f"{name.text} is a column; its node is {node.name}"
        if signature := MODEL_FUNCTIONS.get(name.text):
            return f"{name.text} is a function: {signature.usage}"
        advice = f"declare it: observed {name.text}, or latent {name.text} if it is not in the data"
        return did_you_mean(name.text, islice(known, _MOST_SUGGESTED)) or advice

    def need_roles(self, what: str, where: tree.Syntax, *roles: Role) -> None:
        if absent := [role for role in roles if role not in self.roles]:
            needs = " and ".join("an item" if role is Role.ITEM else "a user" for role in roles)
            hint = "; ".join(f"{role} {role[0].upper()} from {role}_id" for role in absent)
            self._report.error(f"{what} needs {needs} node", where.span, f"add: {hint}")

    def follow(self, expr: tree.Expr) -> tree.Expr:
        """What `expr` stands for, if it is the name of a let."""
        seen = set()
        while isinstance(expr, tree.Name) and expr.text in self.lets and expr.text not in seen:
            seen.add(expr.text)
            expr = self.lets[expr.text].expr
        return expr

    def original(self, model: tree.Expr) -> Node | None:
        """The node that `model` is, or is a copy of."""
        seen = set()
        while isinstance(model := self.follow(model), tree.Call) and id(model) not in seen:
            if model.function != "copy" or not model.positional:
                break
            seen.add(id(model))
            model = model.positional[0]
        return self.nodes.get(model.text) if isinstance(model, tree.Name) else None

    def reach(self, expr: tree.Syntax, *, row_only: bool = False) -> Iterator[tree.Syntax]:
        """Everything in `expr` and in the lets that it names, but for the names of columns.

        With `row_only`, only what is read from the row at hand. That leaves out a statistic of
        other rows, bar its groups, and the nodes that an expectation or effect is about.
        """
        pending, seen = [expr], set()
        while pending:
            yield (part := pending.pop())
            if not isinstance(part, tree.Name):
                pending += reversed(_row_parts(part) if row_only else _parts(part))
            elif part.text in self.lets and part.text not in seen:
                seen.add(part.text)
                pending.append(self.lets[part.text].expr)

    def nodes_in(self, expr: tree.Syntax, *, row_only: bool = False) -> dict[str, tree.Name]:
        """The first mention of each node."""
        found: dict[str, tree.Name] = {}
        for part in self.reach(expr, row_only=row_only):
            if isinstance(part, tree.Name) and part.text in self.nodes:
                found.setdefault(part.text, part)
        return found


def _parts(part: tree.Syntax) -> list[tree.Syntax]:
    if isinstance(part, tree.Keyword) and part.name == "over":
        return []
    return tree.children(part)


def _row_parts(part: tree.Syntax) -> list[tree.Syntax]:
    if isinstance(part, tree.Call) and part.function in STATISTICS and "on" in part.keywords:
        return [value for name, value in part.keywords.items() if name == "by"]
    if isinstance(part, tree.Expect | tree.Effect):
        given = part.given if isinstance(part, tree.Expect) else ()
        flat = [each for entry in given for each in getattr(entry, "arguments", (entry,))]
        return [each.value for each in flat if isinstance(each, tree.Keyword)]
    return _parts(part)
