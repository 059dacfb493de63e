"""Prints a plan as a PyTorch module."""

from collections.abc import Iterator

from causalrec.emit import layout, members
from causalrec.emit.expressions import BODY_DEPTH, Body
from causalrec.emit.layout import Code, call
from causalrec.plan import ir
from causalrec.plan.ir import Method
from causalrec.plan.plan import Alternation, GateEM, Objective, Plan

USAGE = (
    "Calling it gives the served score. A node's method gives its distribution's argument. "
    "Each loss method gives one loss for each row, and training minimises their sum."
)


def emit_torch(plan: Plan) -> str:
    methods = list(_methods(plan))
    blocks = [members.constructor(plan), *(lines for _, lines in methods)]
    inputs = (each for method, _ in methods for each in method.parameters)
    imports = ["import torch"] * members.mentions(blocks, "torch.")
    imports += [members.tensor_import(blocks), "", "from causalrec import layers"]
    notes = members.introduction(plan, USAGE, inputs)
    return members.module(notes, imports, "layers.Compiled", blocks)


def _methods(plan: Plan) -> Iterator[tuple[Method, list[str]]]:
    objectives = {objective.method: objective for objective in plan.objectives}
    for method in plan.methods:
        yield (
            method,
            _objective(objectives[method]) if method in objectives else members.method(method),
        )
    for em in (stage.em for stage in plan.stages if stage.em):
        yield Method(em.name, "", (), em.gate.body), _em_step(em, plan)
    for step in (stage.alternation for stage in plan.stages if stage.alternation):
        yield Method(step.name, "", (), ir.Constant(0)), _least_squares_step(step)


def _least_squares_step(step: Alternation) -> list[str]:
    arguments = [Code("log: layers.Interactions"), Code("l2: float")]
    doc = "Minimise those losses over the users, then the items, and give what is left."
    passed = ["log", f"self.{step.users.name}", f"self.{step.items.name}", "l2"]
    passed += [f"{name}={getattr(step, name)!r}" for name in ("per_row", "per_pair", "unlogged")]
    return [
        *members.signature(step.name, arguments, "float"),
        *layout.docstring([doc], BODY_DEPTH),
        *layout.statement("return ", call("layers.alternate", map(Code, passed)), BODY_DEPTH),
    ]


def _objective(objective: Objective) -> list[str]:
    body = Body(objective.method.parameters, [each.value for each in objective.summands])
    total = body.names.fresh("loss")
    for place, summand in enumerate(objective.summands, 1):
        body.lines += layout.comment(summand.comment, BODY_DEPTH)
        head = "return " if place == len(objective.summands) else f"{total} = "
        body.write(
            head, body.code(summand.value) if place == 1 else body.added(total, summand.value)
        )
    return [*members.head(objective.method, body, "Tensor"), *body.lines]


def _em_step(em: GateEM, plan: Plan) -> list[str]:
    owners = plan.schema.owners
    arguments = [Code("log: layers.Interactions"), Code("gate: layers.Gate"), Code("l2: float")]
    reads = ", ".join(each.name for each in em.gate.parameters)
    doc = [
        f"One iteration of EM over all pairs ({em.comment}).",
        f"`gate` maps user and item codes to {em.gate.name}({reads}).",
    ]
    tables = [Code(f"self.{layer.name}") for layer in (em.users, em.items)]
    built = [Code("log"), *tables, Code("gate"), Code(f"sd={float(em.sd)!r}"), Code("l2=l2")]
    lines = [
        *members.signature(em.name, arguments, "layers.GatedFactors"),
        *layout.docstring(doc, BODY_DEPTH),
        *layout.statement("factors = ", call("layers.GatedFactors", built), BODY_DEPTH),
    ]
    learned = [Code(f"self.{layer.name}") for layer in ir.trained_layers(em.gate.body)]
    steps = [call("factors.update_users", []), call("factors.update_items", [])]
    if em.rates:
        rates = [*learned, Code(f"by_item={owners[em.gate.parameters[0].name] == 'item'}")]
        steps = [call("factors.start_rates", rates), *steps, call("factors.update_rates", rates)]
    elif learned:
        steps.append(call("factors.update_gate", learned))
    lines += (line for step in steps for line in layout.statement("", step, BODY_DEPTH))
    return [*lines, "        return factors"]
