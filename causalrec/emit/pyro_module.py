"""Prints a plan as a Pyro module: the methods of the PyTorch one, with models for its losses."""

from collections.abc import Iterator

from causalrec.emit import layout, members
from causalrec.emit.expressions import BODY_DEPTH
from causalrec.emit.layout import Code, call, literal
from causalrec.emit.pyro_sites import PlateBody
from causalrec.plan.bayesian import check_bayesian
from causalrec.plan.ir import Free, Input
from causalrec.plan.plan import Plan, Stage, Update
from causalrec.plan.plates import Plate, plates_of
from causalrec.plan.stages import ROWS_IN_WORDS
from causalrec.schema import Record

IMPORTS = {
    "pyro.": "import pyro",
    "dist.": "import pyro.distributions as dist",
    "torch.": "import torch",
    "poutine.": "from pyro import poutine",
}
USAGE = (
    "Calling it gives the served score. A node's method gives its distribution's argument. "
    "`model` and `guide` are for Pyro's inference, and pyro.poutine.do intervenes on `model`. "
    "To subsample, pass a batch and say in `total_rows` how many rows it stands for."
)


def emit_pyro(plan: Plan) -> str:
    """Raises a `GraphError` if a training step has no Bayesian reading."""
    check_bayesian(plan)
    losses = {objective.method for objective in plan.objectives} - {plan.likelihood}
    stages = [plates_of(stage, plan) for stage in plan.stages]
    blocks = [members.constructor(plan)]
    blocks += (members.method(each) for each in plan.methods if each not in losses)
    for stage, plates in zip(plan.stages, stages, strict=True):
        blocks += _models(stage, plates, plan)
        blocks.append(_guide(stage, plan))
    inputs: list[Free | Input] = [p for m in plan.methods if m not in losses for p in m.parameters]
    inputs += (p for plates in stages for each in plates for p in each.required + each.optional)
    imports = [line for text, line in IMPORTS.items() if members.mentions(blocks, text)]
    imports.append(members.tensor_import(blocks))
    library = ["from causalrec import layers"] * members.mentions(blocks, "layers.")
    return members.module(
        members.introduction(plan, USAGE, inputs),
        [*imports, "", *library, "from causalrec.layers import bayesian"],
        "bayesian.Bayesian",
        blocks,
    )


def stage_prefix(stage: Stage, plan: Plan) -> str:
    """The last stage has the plain `model` and `guide`."""
    number = next(n for n, each in enumerate(plan.stages, 1) if each is stage)
    return "" if number == len(plan.stages) else f"stage_{number}_"


def _models(stage: Stage, plates: tuple[Plate, ...], plan: Plan) -> Iterator[list[str]]:
    name, taken = f"{stage_prefix(stage, plan)}model", set[str]()
    cut = [] if stage is plan.stages[0] else ["Earlier stages' layers stay as they were fitted."]
    if len(plates) == 1:
        body = PlateBody(plates[0], plan, taken)
        head = members.signature(name, _arguments(body), "None")
        weights = body.names.fresh("weights")
        body.lines += _priors(weights, stage, plan)
        body.write_plate(f"self.using({weights})")
        doc = f"Draws the weights, then {ROWS_IN_WORDS[plates[0].rows]}."
        yield [*head, *layout.docstring([doc, *cut], BODY_DEPTH), *body.lines]
        return
    sets = [plate.rows.value for plate in plates]
    doc = "Draws the weights, then each set of rows. Each argument holds those of its own method."
    yield [
        *members.signature(name, [Code(f"{rows}: tuple") for rows in sets], "None"),
        *layout.docstring([doc, *cut], BODY_DEPTH),
        *_priors("weights", stage, plan),
        "        with self.using(weights):",
        *(f"            self._{name}_on_{rows}(*{rows})" for rows in sets),
    ]
    for plate in plates:
        body = PlateBody(plate, plan, taken)
        head = members.signature(f"_{name}_on_{plate.rows}", _arguments(body), "None")
        body.write_plate()
        doc = f"Draws {ROWS_IN_WORDS[plate.rows]}."
        yield [*head, *layout.docstring([doc], BODY_DEPTH), *body.lines]


def _arguments(body: PlateBody) -> list[Code]:
    def declared(each: Free | Input) -> str:
        return f"{body.code(each).text}: {members.annotation(each)}"

    return [
        *(Code(declared(each)) for each in body.plate.required),
        *(Code(f"{declared(each)} | None = None") for each in body.plate.optional),
        Code("total_rows: float | None = None"),
    ]


def _priors(variable: str, stage: Stage, plan: Plan) -> list[str]:
    entries = (
        call(
            "pyro.sample", [literal(f"{update.layer.name}.weights"), _prior(update, plan)]
        ).prefixed(f"{literal(update.layer.name).text}: ")
        for update in stage.updates
    )
    return layout.statement(f"{variable} = ", call("", entries, "{}"), BODY_DEPTH)


def _prior(update: Update, plan: Plan) -> Code:
    options = {"l2": update.l2}
    if (update.layer.penalty or 1) != 1:
        options["own"] = update.layer.penalty or 1
    if plan.feature_l2 != 1 and any(isinstance(t, Record) for t in plan.schema.types.values()):
        options["feature_l2"] = plan.feature_l2
    keywords = (literal(float(value)).prefixed(f"{key}=") for key, value in options.items())
    return call("self.prior", [literal(update.layer.name), *keywords])


def _guide(stage: Stage, plan: Plan) -> list[str]:
    arguments = [Code("*rows: object"), Code("**named_rows: object")]
    doc = "The weights' mode while SVI seeks it, and their posterior after `fit`."
    layers = (literal(update.layer.name) for update in stage.updates)
    return [
        *members.signature(f"{stage_prefix(stage, plan)}guide", arguments, "None"),
        *layout.docstring([doc], BODY_DEPTH),
        *layout.statement("estimates = ", call("self.estimates", layers), BODY_DEPTH),
        "        for layer, weights in estimates.items():",
        '            pyro.sample(f"{layer}.weights", dist.Delta(weights, event_dim=1))',
    ]
