"""Prints a plan as a PyTorch module."""

from collections.abc import Iterator, Sequence

from causalrec.emit import layout, sizes
from causalrec.emit.expressions import BODY_DEPTH, Body
from causalrec.emit.layout import Code, call, literal
from causalrec.plan import ir
from causalrec.plan.ir import ONCE, SHARE, Free, Input, Method, Missing, Value
from causalrec.plan.plan import GateEM, Objective, Plan
from causalrec.schema import Category, InputType, Number, Record, Vector


def emit_torch(plan: Plan) -> str:
    methods = list(_methods(plan))
    blocks = [_constructor(plan), *(lines for _, lines in methods)]
    body = "\n\n".join("\n".join(block) for block in blocks)
    uses_torch = any("torch." in line for block in blocks for line in _code_lines(block))
    uses_nn = any("nn.functional." in line for block in blocks for line in _code_lines(block))
    imports = ["import torch"] * uses_torch + [f"from torch import Tensor{', nn' * uses_nn}"]
    header = "\n".join(layout.docstring(_introduction(plan, [m for m, _ in methods]), 0))
    lines = [header, "", *imports, "", "from causalrec import layers", "", ""]
    return "\n".join([*lines, "class Model(layers.Compiled):", body, ""])


def _code_lines(block: list[str]) -> Iterator[str]:
    in_docstring = False
    for line in block:
        quotes = line.count('"""')
        if not (in_docstring or quotes or line.lstrip().startswith("#")):
            yield line
        in_docstring ^= quotes == 1


def _introduction(plan: Plan, methods: Sequence[Method]) -> list[str]:
    """What the module is, and what its methods take."""
    name = plan.graph.source.name.replace("\\", "/").rpartition("/")[2]
    used = {each.name for method in methods for each in method.parameters}
    types = plan.schema.types
    inputs = [f"{name}: {_in_words(types[name])}" for name in types if name in used]
    inputs += ["once: 1 / the number of rows with the row's user and item"] * (ONCE in used)
    inputs += ["share: how many rows the row stands for"] * (SHARE in used)
    notes = [
        f"The model that causalrec compiled from {name}.",
        "Calling it gives the served score. A node's method gives its distribution's argument. "
        "Each loss method gives one loss for each row, and training minimises their sum.",
    ]
    if inputs:
        notes += ["Arguments hold one entry for each row:", *(f"- {each}" for each in inputs)]
    if any(isinstance(types[name], Category | Record) for name in sizes.parameters(plan)):
        notes.append("A vocabulary size counts code 0, which is for unseen values.")
    if plan.observations:
        notes.append("Pass rows to each observe method before using what it keeps.")
    return notes


def _in_words(kind: InputType) -> str:
    if isinstance(kind, Vector):
        return f"vectors of {kind.width} floats"
    if isinstance(kind, Number) and kind.binary:
        return "floats, 0 or 1"
    return {Category: "int64 codes from 1", Number: "floats", Record: "Features"}[type(kind)]


def _constructor(plan: Plan) -> list[str]:
    known = sizes.parameters(plan)
    arguments = [Code(f"{each.name}: {each.annotation}") for each in known.values()]
    if any(sizes.uses_dim(layer.part) for layer in plan.layers):
        arguments.append(Code(f"dim: int = {int(plan.dim)}"))
    lines = [*_signature("__init__", arguments, "None"), "        super().__init__()"]
    for layer in plan.layers:
        built = sizes.construction(layer.part, plan, known)
        lines += layout.statement(f"self.{layer.name} = ", built, BODY_DEPTH)
    parts = ir.walk(*(method.body for method in plan.methods))
    unseen = {p.name for p in parts if isinstance(p, Missing) and isinstance(p.type, Record)}
    if unseen:
        entries = (
            Code(f"{literal(n).text}: {each.name}") for n, each in known.items() if n in unseen
        )
        lines += layout.statement("self.sizes = ", call("", entries, "{}"), BODY_DEPTH)
    if plan.ranges:
        lines += layout.comment(
            "To be chosen on validation rows. None needs retraining.", BODY_DEPTH
        )
    for name, tunable in plan.ranges.items():
        lines += layout.statement(f"self.{name} = ", literal(float(tunable.middle)), BODY_DEPTH)
    return lines


def _methods(plan: Plan) -> Iterator[tuple[Method, list[str]]]:
    objectives = {objective.method: objective for objective in plan.objectives}
    for method in plan.methods:
        yield method, _objective(objectives[method]) if method in objectives else _method(method)
    for em in (stage.em for stage in plan.stages if stage.em):
        yield Method(em.name, "", (), em.gate.body), _em_step(em, plan)


def _method(method: Method) -> list[str]:
    body = Body(method.parameters, [method.body])
    is_procedure = isinstance(method.body, ir.Learned) and method.body.entry in ("add", "learn")
    body.write("" if is_procedure else "return ", body.tensor(method.body))
    return [*_head(method, body, "None" if is_procedure else "Tensor"), *body.lines]


def _objective(objective: Objective) -> list[str]:
    body = Body(objective.method.parameters, [each.value for each in objective.summands])
    total = body.names.fresh("loss")
    for place, summand in enumerate(objective.summands, 1):
        body.lines += layout.comment(summand.comment, BODY_DEPTH)
        head = "return " if place == len(objective.summands) else f"{total} = "
        body.write(
            head, body.code(summand.value) if place == 1 else body.added(total, summand.value)
        )
    return [*_head(objective.method, body, "Tensor"), *body.lines]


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
        *_signature(em.name, arguments, "layers.GatedFactors"),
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


def _head(method: Method, body: Body, result: str) -> list[str]:
    arguments = [Code(f"{body.code(each).text}: {_annotation(each)}") for each in method.parameters]
    doc = method.doc[0].upper() + method.doc[1:]
    return [*_signature(method.name, arguments, result), *layout.docstring([doc], BODY_DEPTH)]


def _signature(name: str, arguments: list[Code], result: str) -> list[str]:
    signature = call(f"def {name}", [Code("self"), *arguments]).suffixed(f" -> {result}:")
    return layout.statement("", signature, 1)


def _annotation(parameter: Free | Input | Value) -> str:
    return "layers.Features" if isinstance(parameter.type, Record) else "Tensor"
