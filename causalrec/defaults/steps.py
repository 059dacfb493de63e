"""Default training steps: the best estimator that the graph and the data allow."""

import math
from collections.abc import Iterator, Sequence

from causalrec.defaults.mechanisms import distribution, family_of
from causalrec.defaults.selection import Estimator
from causalrec.plan.structure import Structure
from causalrec.resolve.graph import Contrast, Graph
from causalrec.syntax import tree


def default_steps(structure: Structure, nodes: Sequence[str], *, reweighted: bool) -> Estimator:
    """Steps that fit these measured nodes. If `reweighted`, rows count by inverse propensity."""
    graph = structure.graph
    weight = f" weight 1 / pred({graph.selection})" if reweighted else ""
    steps, names = [], ["maximum likelihood"]
    for node in nodes:
        if direct := _direct_path(structure, node):
            steps.append(f"stage with lr=0.3 {{ fit {direct[0]} to {node}{weight} }}")
            steps.append(f"fit {node}{weight} for {', '.join(direct[1])}")
            names = [
                "the direct path has first claim on the outcome, and the mediator learns the rest"
            ]
        elif not reweighted and _is_squared_on_pairs(structure, node):
            root = math.sqrt(structure.schema.density)
            low, high = (f"{min(1, times * root):.2g}" for times in (0.4, 8))
            doubt = f"tune({low}, {high})" if low != high else high
            steps += [f"fit {node} on log", f"fit {node} on unlogged weight {doubt}"]
            names = ["squared loss over all pairs, where an unlogged one counts for little"]
        else:
            steps.append(f"fit {node}{weight}")
        if graph.selection and structure.schema.random_rows and _ids_suffice(structure, node):
            steps.append(f"fit {node} on random")
        if _wants_negatives(structure, node):
            steps.insert(0, "negatives = 4")
    names += ["rows weighted by inverse propensity"] if reweighted else []
    return Estimator(", with ".join(names), "train {\n" + "\n".join(dict.fromkeys(steps)) + "\n}")


def removed_mediators(structure: Structure, outcome: str) -> list[str]:
    """The outcome's latent parents through which the served query keeps the effect, while it takes
    the direct path out.
    """
    graph = structure.graph
    effects = [
        e for e in graph.queries[0].estimands if isinstance(e, Contrast) and e.outcome == outcome
    ]
    kinds = {effect.kind for effect in effects}
    if not ("NIE" in kinds or {"TE", "NDE"} <= kinds):
        return []
    between = structure.between(effects[0].treatments, outcome)
    if not all(map(structure.is_latent, between)):
        return []
    return [node for node in between if node in graph.parents(outcome)]


def _direct_path(structure: Structure, node: str) -> tuple[str, list[str]] | None:
    """The outcome's model without its mediators, and those mediators, if the two parts add up."""
    graph = structure.graph
    mediators, family = removed_mediators(structure, node), family_of(structure, node)
    call = graph.mechanisms[node].expr if node in graph.mechanisms else None
    if not (mediators and family and isinstance(call, tree.Call) and call.function == family):
        return None
    if family == "bernoulli" and "logit" not in call.keywords:
        return None
    terms = list(_summands(call.keywords.get("logit") or call.positional[0]))
    rest = [term for term in terms if set(graph.nodes_read(term)).isdisjoint(mediators)]
    if not rest or {*terms} - {*rest} != set(map(tree.Name, mediators)):
        return None
    between = structure.between(graph.queries[0].estimands[0].treatments, node)
    if len(rest) == 1 and isinstance(rest[0], tree.Name) and family != "normal":
        return distribution(family, rest[0].text), list(between)
    zeros = ", ".join(f"{mediator}=0" for mediator in mediators)
    given = "".join(
        f", {name}"
        for name in structure.ordered(structure.inputs(node, stop=mediators) - {*mediators})
    )
    return distribution(family, f"E[score({node}) | do({zeros}){given}]"), list(between)


def _summands(expr: tree.Expr) -> Iterator[tree.Expr]:
    if isinstance(expr, tree.Binary) and expr.operator == "+":
        yield from _summands(expr.left)
        yield from _summands(expr.right)
    else:
        yield expr


def _ids_suffice(structure: Structure, node: str) -> bool:
    """Random traffic often lacks the columns that describe how the old ranker showed a row."""
    inputs = structure.inputs(node)
    return (
        not structure.graph.nodes[node].is_logged
        and inputs <= set(structure.schema.owners)
        and bool(inputs)
    )


def _is_squared_on_pairs(structure: Structure, node: str) -> bool:
    """An ungated normal, unless it holds a regression that is solved with equal weights."""
    graph = structure.graph
    expr = graph.mechanisms[node].expr if node in graph.mechanisms else None
    return (
        graph.nodes[node].is_logged
        and isinstance(expr, tree.Call)
        and expr.function == "normal"
        and "negatives" not in graph.training.settings
        and not any(
            isinstance(part, tree.Call) and part.function == "ease" for part in graph.walk(expr)
        )
    )


def _wants_negatives(structure: Structure, node: str) -> bool:
    graph: Graph = structure.graph
    mechanism = graph.mechanisms.get(node)
    return (
        graph.nodes[node].is_logged
        and "negatives" not in graph.training.settings
        and not (mechanism and isinstance(mechanism.expr, tree.Conditional))
        and family_of(structure, node) == "bernoulli"
    )
