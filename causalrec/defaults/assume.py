"""Types for a graph's inputs when there is no log to learn them from."""

from collections.abc import Iterator

from causalrec.resolve.graph import Graph, Node, Role
from causalrec.schema import (
    BINARY,
    Category,
    InputType,
    Number,
    Owner,
    Record,
    Schema,
    Vector,
    propensity_input,
)
from causalrec.syntax import tree

LOOKUPS = ("bias", "table", "share")
POSITIONS = Number(levels=tuple(map(float, range(1, 11))), discrete=True)
ANY_NUMBER = Number(levels=(-1.0, 0.0, 1.0))


def assume_schema(graph: Graph) -> tuple[Schema, str]:
    """The schema, and a sentence that states it."""
    nodes = [node for node in graph.nodes.values() if node.role is not Role.LATENT]
    uses = _Uses(graph)
    types = {node.name: uses.type_of(node) for node in nodes}
    kinds: dict[str, list[str]] = {}
    for node in nodes:
        if node.role in (Role.OBSERVED, Role.OUTCOME) and not node.is_logged:
            kinds.setdefault(_in_words(types[node.name]), []).append(node.name)
    assumed = [
        f"{_some(names)} {'is' if len(names) == 1 else 'are each'} {kind}"
        for kind, names in kinds.items()
    ]
    types |= dict.fromkeys(graph.derived, ANY_NUMBER)
    needs_random = bool(graph.selection and not graph.nodes[graph.selection].columns)
    if graph.selection and not needs_random:
        types[propensity_input(graph.selection)] = ANY_NUMBER
    assumed += ["there is random traffic"] if needs_random else []
    schema = Schema(types, dict(_owners(graph)), random_rows=int(needs_random))
    return schema, f"without a log, it is assumed that {'; '.join(assumed)}" if assumed else ""


class _Uses:
    """How the graph uses each node, which hints at its type."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.labels: dict[str, dict[str, None]] = {}
        self.gates: set[str] = set()
        self.computed: set[str] = set()
        self.looked_up: set[str] = set()
        for part in graph.modelling:
            self._note(part)

    def type_of(self, node: Node) -> InputType:
        if node.role in (Role.USER, Role.ITEM):
            return Category(2) if len(node.columns) == 1 else Record((2,) * len(node.columns))
        if node.role is Role.SELECTION or node.is_logged:
            return BINARY
        if len(node.columns) > 1:
            return Vector(len(node.columns))
        return self._from_column(node.columns[0]) or self._from_use(node)

    def _from_column(self, column: tree.Expr) -> InputType | None:
        match column:
            case tree.Call("history" | "tags"):
                return Record((2,))
            case tree.Call("bucket" | "category"):
                return Category(3)
            case tree.Call("position") | tree.Name("position"):
                return POSITIONS
            case tree.Binary("<" | "<=" | ">" | ">=" | "==" | "!=" | "and" | "or"):
                return BINARY
            case tree.Name() | tree.Text():
                return None
        return ANY_NUMBER

    def _from_use(self, node: Node) -> InputType:
        mechanism = self.graph.mechanisms.get(node.name)
        parts = self.graph.walk(mechanism.expr) if mechanism else ()
        families = {part.function for part in parts if isinstance(part, tree.Call)}
        if labels := tuple(self.labels.get(node.name, ())):
            return Category(len(labels) + 2, labels)
        if "categorical" in families:
            return POSITIONS
        if "normal" in families:
            return ANY_NUMBER
        if node.role is Role.OUTCOME or node.name in self.gates or "bernoulli" in families:
            return BINARY
        return Category(3) if node.name in self.looked_up - self.computed else ANY_NUMBER

    def _note(self, part: tree.Syntax) -> None:
        match part:
            case (
                tree.Reference(tree.Name(name), tree.Text(label))
                | tree.Keyword(name, tree.Text(label))
                | tree.Binary("==" | "!=", tree.Name(name), tree.Text(label))
            ):
                self.labels.setdefault(name, {})[label] = None
            case tree.Conditional(test=tree.Name(name)):
                self.gates.add(name)
            case tree.Keyword("by", tree.Name(name)):
                self.looked_up.add(name)
            case tree.Keyword(name, tree.Number()) | tree.Reference(tree.Name(name), tree.Number()):
                self.computed.add(name)
            case tree.Call(function) if function in LOOKUPS:
                self.looked_up |= {a.text for a in part.positional if isinstance(a, tree.Name)}
            case tree.Binary() | tree.Unary() | tree.Call("log" | "log2" | "exp" | "sqrt" | "mean"):
                self.computed |= {a.text for a in tree.children(part) if isinstance(a, tree.Name)}


def _owners(graph: Graph) -> Iterator[tuple[str, Owner]]:
    sides: dict[str | None, Owner] = {graph.user: "user", graph.item: "item"}
    sides.pop(None, None)
    bound = {name: node.columns for name, node in graph.nodes.items() if node.measured}
    for name, columns in [*bound.items(), *((k, (call,)) for k, call in graph.derived.items())]:
        first = columns[0]
        if isinstance(first, tree.Call) and first.function in (
            "popularity",
            "history",
            "forecast",
            "last",
        ):
            source = first.positional[0]
            owner = sides.get(source.text) if isinstance(source, tree.Name) else None
        elif name in graph.nodes and graph.nodes[name].role is Role.OBSERVED:
            parents = graph.parents(name)
            owner = sides.get(parents[0]) if len(parents) == 1 else None
        else:
            owner = sides.get(name)
        if owner:
            sides[name] = owner
            yield name, owner


def _in_words(kind: InputType) -> str:
    if isinstance(kind, Number):
        return "0 or 1" if kind.binary else "a number"
    return {Category: "a category", Vector: "several numbers", Record: "a set"}[type(kind)]


def _some(names: list[str]) -> str:
    return (
        ", ".join(names) if len(names) <= 8 else f"{', '.join(names[:8])} and {len(names) - 8} more"
    )
