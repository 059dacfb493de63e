"""Defaults for a graph with a selection node: its propensity, and the estimator to use."""

from dataclasses import dataclass

from causalrec.defaults.mechanisms import Mechanisms, distribution
from causalrec.defaults.settings import l2_range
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
    """Two views of the log, weighed against each other on the random rows.

    `rated` takes the labels as they are, and knows best how generous each user is. `chosen` also
    counts unlogged pairs as mild dislikes, since what people pick says what they like, and ranks
    better. The random rows then set the weight of each part, and the level and scale of the result.
    """
    graph, schema = structure.graph, structure.schema
    user, item, y = graph.user, graph.item, outcome
    rated, chosen, liking, trust, doubt = (
        unused_name(graph, wish) for wish in ("rated", "chosen", "liking", "trust", "doubt")
    )
    forms = {"match": f"dot({user}, {item})", "user": f"bias({user})", "item": f"bias({item})"}
    lets, parts = [], []
    for view in (rated, chosen):
        names = [unused_name(graph, f"{view}_{part}") for part in forms]
        lets += [f"let {name} = {form}" for name, form in zip(names, forms.values(), strict=True)]
        lets.append(f"let {view} = {' + '.join(names)} + bias()")
        parts += [f"stop({name})" for name in names]
    score = (
        f"exp(bias()) * stop({rated} + {chosen}) + linear({', '.join(parts)})"
        f" + bias({user}, l2=6) + bias({item}, l2=6) + bias()"
    )
    family = Mechanisms(structure).family(y) or "normal"
    if family == "normal":
        score = f"mean({y}, on=random) + std({y}, on=log) / 2 * ({score})"
    density = min(schema.density, 1)  # an unlogged pair never outweighs a logged dislike
    # The two views are fitted to labels from -1 to 1, whatever the outcome's own scale.
    l2 = "" if "l2" in graph.training.settings else f"l2 = {l2_range(structure, error=0.9)}"
    text = f"""
    {"; ".join(lets)}
    {y} ~ {distribution(family, score)}
    train {{
      {l2}
      let {liking} = minmax({y}, on=log)
      let {trust} = tune(0.03, 0.5)
      let {doubt} = tune({density / 5:.2g}, {min(density * 12, 0.5):.2g})
      stage {{
        fit normal({rated}) to 2 * {liking} - 1
        fit normal({chosen}) to 2 * {liking} - 1 weight {trust} + (1 - {trust}) * {liking}
        fit normal({chosen}) to -1 on unlogged weight {doubt}
      }}
      fit {y} on random with lr=0.1
    }}"""
    name = "a model of the labels and one that imputes unlogged pairs, combined on the random rows"
    return Estimator(name, text)
