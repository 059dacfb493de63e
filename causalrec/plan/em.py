"""Finds the stages that EM can solve in closed form."""

from causalrec.plan.algebra import apply, from_row, inlined, product
from causalrec.plan.distributions import Distribution
from causalrec.plan.ir import (
    Constant,
    Input,
    Invoke,
    Layer,
    Learned,
    Value,
    bare,
    is_call,
    layers_of,
    variables,
)
from causalrec.plan.models import Models
from causalrec.plan.plan import GateEM
from causalrec.schema import Category


def gate_em(models: Models, model: Distribution, comment: str) -> GateEM | None:
    """The EM step for a normal over all pairs, whose mean is a user's row of one table times an
    item's row of another, behind a hidden gate that follows from the user and the item.
    """
    builder, graph = models.builder, models.graph
    sd = model.sd or Constant(1.0)
    if not (
        model.family == "normal"
        and model.node
        and graph.nodes[model.node].is_logged
        and isinstance(sd, Constant)
        and model.gates
        and not any(map(builder.is_data, model.gates))
    ):
        return None
    tables = id_tables(models, model.parameter)
    gate = apply("logit", from_row(models.eliminate(product(*model.gates))))
    if not (
        tables
        and all(each.name in builder.schema.owners for each in variables(gate))
        and set(tables).isdisjoint(layers_of(gate))
    ):
        return None
    looked_up = _lookup(inlined(gate), "Bias")
    return GateEM(
        name=builder.names.fresh("em_step"),
        comment=comment,
        users=tables[0],
        items=tables[1],
        gate=builder.method("gate_logit", "The logit of the gate being open.", gate)
        if not isinstance(gate, Invoke) or gate.arguments != variables(gate)
        else gate.method,
        sd=sd.value,
        rates=looked_up[1] if looked_up and looked_up[0] in (graph.user, graph.item) else None,
    )


def id_tables(models: Models, value: Value) -> tuple[Layer, Layer] | None:
    """The user's table and the item's, if the value is the inner product of a row of each."""
    user, item = models.graph.user, models.graph.item
    value = bare(inlined(from_row(models.eliminate(value))))
    tables = dict(filter(None, (_lookup(side, "Embedding") for side in value.arguments)))
    if is_call(value, "dot") and user and item and set(tables) == {user, item}:
        return tables[user], tables[item]
    return None


def _lookup(value: Value, kind: str) -> tuple[str, Layer] | None:
    """The input and the layer, if the value is one plain lookup of this kind."""
    value = bare(value)
    if isinstance(value, Learned) and value.layer.part.kind == kind:
        (key,) = value.arguments
        if isinstance(key, Input) and isinstance(key.type, Category):
            return key.name, value.layer
    return None
