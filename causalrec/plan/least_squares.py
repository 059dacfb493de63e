"""Finds the stages that an item-to-item regression solves with no training at all."""

from causalrec.plan.algebra import factors, from_row, inlined, product
from causalrec.plan.distributions import Distribution
from causalrec.plan.ir import Input, Learned, bare, layers_of, variables
from causalrec.plan.models import Models
from causalrec.plan.plan import Observation, RowSet


def solve_by_regression(models: Models, model: Distribution) -> bool:
    """Whether the model is a normal whose mean is that regression times a factor of the item.

    The least-squares solution is then the plain one divided by the factor, which the layer is told.
    """
    builder, item = models.builder, models.graph.item
    if model.family != "normal" or model.gates or not item:
        return False
    parts = [bare(each) for each in factors(inlined(from_row(models.eliminate(model.parameter))))]
    solved = [p for p in parts if isinstance(p, Learned) and p.layer.part.kind == "ItemRegression"]
    if len(solved) != 1:
        return False
    rest = [part for part in parts if part != solved[0]]
    layer, owners = solved[0].layer, builder.schema.owners
    if any(each.penalty is not None for each in layers_of(*rest)) or any(
        owners.get(each.name) != "item" for each in variables(*rest)
    ):
        return False
    if rest:
        code, _ = builder.code(Input(item, type=builder.schema.types[item]))
        body = Learned(layer, "divide", arguments=(code, product(*rest)))
        doc = "Take the factor that multiplies the regression out of its solution, for all items."
        method = builder.method(f"observe_{layer.name}_factor", doc, body)
        builder.observations.append(Observation(layer, method, RowSet.ITEMS))
    return True
