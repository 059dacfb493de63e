"""Defaults for a graph with a selection node: its propensity, and the estimator to use."""

from dataclasses import dataclass

from causalrec.defaults.mechanisms import Mechanisms, distribution
from causalrec.defaults.writer import unused_name
from causalrec.plan.errors import Refusal
from causalrec.plan.structure import Structure
from causalrec.resolve.graph import Role
from causalrec.schema import Number


@dataclass(frozen=True)
class Estimator:
    name: str
    text: str


def propensity(structure: Structure, node: str) -> str:
    """Bayes' rule where an outcome drives selection, and a logistic model where none does."""
    graph = structure.graph
    parents = structure.usable_parents(node)
    outcomes = [parent for parent in parents if graph.nodes[parent].role is Role.OUTCOME]
    has_pairs = bool(graph.user and graph.item)
    by_row = [p for p in parents if p not in structure.schema.owners and not structure.is_latent(p)]
    if has_pairs and not by_row:
        terms = " + ".join(
            [
                *(f"bias({p})" if p in (graph.user, graph.item) else f"mlp({p})" for p in parents),
                "bias()",
            ]
        )
        return f"{node} ~ bernoulli(logit={terms})"
    if not structure.schema.random_rows:
        raise Refusal(
            f"the chance of {node} depends on {(outcomes or by_row or ['rows'])[0]}, which is not "
            "known for rows outside the log",
            hint=f"pass random traffic with --random, or bind logged propensities as in "
            f"`selection {node} from propensity`",
            span=graph.nodes[node].span,
        )
    causes = [p for p in by_row if p in outcomes] + [p for p in by_row if p not in outcomes]
    # Without a set of all pairs, the chance is known only up to a factor, which weights ignore.
    factors = ["count(on=log) / count(on=pairs)"] if has_pairs else []
    for place, cause in enumerate(causes[:2]):
        by = f", by={causes[0]}" if place else ""
        factors.append(f"share({cause}, on=log{by}) / share({cause}, on=random{by})")
    if len(causes) > 2:
        raise Refusal(
            f"Bayes' rule takes at most two measured causes of {node}, and it has {len(causes)}",
            hint=f"bind logged propensities, or write a mechanism for {node}",
            span=graph.nodes[node].span,
        )
    return f"{node} ~ bernoulli({' * '.join(factors) or 1})"


def can_impute(structure: Structure, outcome: str) -> bool:
    """Whether the outcome is a bare function of user and item, with random traffic beside it."""
    graph = structure.graph
    return bool(
        graph.selection
        and structure.schema.random_rows
        and not graph.nodes[graph.selection].columns
        and graph.selection not in graph.mechanisms
        and outcome not in graph.mechanisms
        and not graph.nodes[outcome].is_logged
        and isinstance(structure.schema.types[outcome], Number)
        and set(structure.usable_parents(outcome)) == {graph.user, graph.item}
    )


def imputation(structure: Structure, outcome: str) -> Estimator:
    """What people chose to rate says what they like, so unlogged pairs count as mild dislikes.

    That ranks well but bends the scale, so the random rows set the scale before they are learned.
    """
    graph = structure.graph
    user, item, y = graph.user, graph.item, outcome
    match, liking, trust, doubt, boost, imputed = (
        unused_name(graph, wish)
        for wish in ("match", "liking", "trust", "doubt", "boost", "imputed")
    )
    scaled = f"exp(bias()) * stop({match}) + bias()"
    on_log = f"""
        fit normal({match}) to {liking} weight 1 if {liking} > 0 else {trust}
        fit normal({match}) to {imputed} on unlogged weight {doubt}"""
    density = (
        structure.schema.rows / max(1, structure.schema.users * structure.schema.items) or 0.02
    )
    text = f"""
    let {match} = dot({user}, {item}) + bias({user}) + bias({item}) + bias()
    {y} ~ {distribution(Mechanisms(structure).family(y) or "normal", scaled)}
    train {{
      let {liking} = 2 * minmax({y}, on=log) - 1
      let {imputed} = -1
      let {trust} = tune(0.1, 1)
      let {doubt} = tune({density / 5:.2g}, {min(1, density * 10):.2g})
      let {boost} = tune(1, 10)
      stage {{ {on_log} }}
      stage {{ fit {y} on random }}
      {on_log}
      fit normal({match}) to {liking} on random weight {boost}
    }}"""
    return Estimator("squared loss with unlogged pairs imputed, scaled on the random rows", text)
