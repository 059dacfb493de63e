"""The parts of a generated module that every back end prints alike."""

import re
from collections.abc import Iterable, Iterator, Sequence

from causalrec.emit import layout, sizes
from causalrec.emit.expressions import BODY_DEPTH, Body
from causalrec.emit.layout import Code, call, literal
from causalrec.plan import ir
from causalrec.plan.ir import ONCE, SHARE, Free, Input, Method, Missing, Value
from causalrec.plan.plan import Plan
from causalrec.schema import Category, InputType, Number, Record, Vector

Blocks = Sequence[list[str]]
"""The lines of each member of the class."""


def module(notes: Sequence[str], imports: Sequence[str], base: str, blocks: Blocks) -> str:
    body = "\n\n".join("\n".join(block) for block in blocks)
    header = layout.docstring(notes, 0)
    return "\n".join([*header, "", *imports, "", "", f"class Model({base}):", body, ""])


def mentions(blocks: Blocks, prefix: str) -> bool:
    """Whether the code, outside its comments and text, has a name that starts like this."""
    start = re.compile(rf"(?<![\w.]){re.escape(prefix)}")
    lines = (line for block in blocks for line in _code_lines(block))
    return any(start.search(re.sub(r'"[^"]*"', "", line)) for line in lines)


def tensor_import(blocks: Blocks) -> str:
    return f"from torch import Tensor{', nn' * mentions(blocks, 'nn.functional.')}"


def _code_lines(block: list[str]) -> Iterator[str]:
    in_docstring = False
    for line in block:
        quotes = line.count('"""')
        if not (in_docstring or quotes or line.lstrip().startswith("#")):
            yield line
        in_docstring ^= quotes == 1


def introduction(plan: Plan, usage: str, taken: Iterable[Free | Input]) -> list[str]:
    """What the module is, and what its methods take."""
    name = plan.graph.source.name.replace("\\", "/").rpartition("/")[2]
    used = {each.name for each in taken}
    types = plan.schema.types
    inputs = [f"{name}: {_in_words(types[name])}" for name in types if name in used]
    inputs += ["once: 1 / the number of rows with the row's user and item"] * (ONCE in used)
    inputs += ["share: how many rows the row stands for"] * (SHARE in used)
    notes = [f"The model that causalrec compiled from {name}.", usage]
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


def constructor(plan: Plan) -> list[str]:
    known = sizes.parameters(plan)
    arguments = [Code(f"{each.name}: {each.annotation}") for each in known.values()]
    if any(sizes.uses_dim(layer.part) for layer in plan.layers):
        arguments.append(Code(f"dim: int = {int(plan.dim)}"))
    lines = [*signature("__init__", arguments, "None"), "        super().__init__()"]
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


def method(method: Method) -> list[str]:
    body = Body(method.parameters, [method.body])
    is_procedure = isinstance(method.body, ir.Learned) and method.body.entry in ("add", "learn")
    body.write("" if is_procedure else "return ", body.tensor(method.body))
    return [*head(method, body, "None" if is_procedure else "Tensor"), *body.lines]


def head(method: Method, body: Body, result: str) -> list[str]:
    arguments = [Code(f"{body.code(each).text}: {annotation(each)}") for each in method.parameters]
    doc = method.doc[0].upper() + method.doc[1:]
    return [*signature(method.name, arguments, result), *layout.docstring([doc], BODY_DEPTH)]


def signature(name: str, arguments: list[Code], result: str) -> list[str]:
    signature = call(f"def {name}", [Code("self"), *arguments]).suffixed(f" -> {result}:")
    return layout.statement("", signature, 1)


def annotation(parameter: Free | Input | Value) -> str:
    return "layers.Features" if isinstance(parameter.type, Record) else "Tensor"
