"""Prints one plate's sample sites, as the statements of a method."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from causalrec.emit import layout
from causalrec.emit.expressions import BODY_DEPTH, Body
from causalrec.emit.layout import Code, call, literal
from causalrec.plan import ir
from causalrec.plan.algebra import ONE, ZERO, apply
from causalrec.plan.ir import Constant, Named, Value
from causalrec.plan.plan import Plan, RowSet
from causalrec.plan.plates import Plate
from causalrec.plan.sites import Latent, Site
from causalrec.resolve.graph import Role
from causalrec.schema import BINARY, Number, Record, Vector

ENUMERATED = Code('infer={"enumerate": "parallel"}')


class PlateBody(Body):
    """`taken` holds the site names of the whole model. A later plate's names say where they are."""

    def __init__(self, plate: Plate, plan: Plan, taken: set[str]) -> None:
        parts = (part for site in plate.sites for part in (*site.causes, site.label, site.weight))
        super().__init__([*plate.required, *plate.optional], list(parts))
        self.plate, self.plan, self._taken = plate, plan, taken
        self._suffix = f" on {plate.rows}" if taken else ""
        self._depth = BODY_DEPTH
        self._sampled: set[Value] = set()

    def write(self, head: str, code: Code) -> None:
        self.lines += layout.statement(head, code, self._depth)

    def code(self, value: Value) -> Code:
        """A computed latent is a site too, so that it can be returned or intervened on."""
        node = self.plan.graph.nodes.get(value.name) if isinstance(value, Named) else None
        if value in self._locals or not (node and node.role is Role.LATENT):
            return super().code(value)
        if any(ir.is_call(part, "values", "drawn") for part in ir.walk(value)):
            return super().code(value)  # within a sum, its values lie on axes that are no plate's
        site = self._deterministic(node.name, self.tensor(value.arguments[0]), value)
        return self._bind(value, node.name, site)

    def write_plate(self, *contexts: str) -> None:
        plate = self.plate
        rows, name = self.names.fresh("rows"), self.names.fresh("plate")
        self.write(f"{rows} = ", call("torch.arange", [Code(self._length())]))
        size, subsample = Code(f"total_rows or len({rows})"), Code(f"subsample={rows}")
        self.write(f"{name} = ", call("pyro.plate", [literal(plate.rows.value), size, subsample]))
        with self._within(Code(", ".join([*contexts, name]))):
            for stand_in, treatment in plate.as_logged.items():
                self._comment(f"The logged {treatment.name} stands for a hidden cause.")
                self._bind(stand_in, stand_in.name, self.code(treatment))
            for node in plate.given:
                local = self.code(node)
                self.write(f"{local.text} = ", self._deterministic(node.name, local, node))
            for place, site in enumerate(plate.sites):
                if not place or site.comment != plate.sites[place - 1].comment:
                    self._comment(site.comment)
                later = (cause for each in plate.sites[place + 1 :] for cause in each.causes)
                self._write_site(site, is_read=site.label in ir.variables(*later))

    def _length(self) -> str:
        inputs, owners = self.plate.required, self.plan.schema.owners
        if self.plate.rows is RowSet.FACTORED:
            inputs = tuple(each for each in inputs if owners[each.name] == "user")
        if not inputs:
            return "1"
        return f"len({self.code(inputs[0]).text}{'.slots' * isinstance(inputs[0].type, Record)})"

    def _write_site(self, site: Site, *, is_read: bool) -> None:
        for latent in site.latents:
            sample = [self._name(latent.value.name), self._latent(latent), ENUMERATED]
            self._bind(latent.value, latent.value.name, call("pyro.sample", sample))
        head = ""
        if site.family:
            distribution, label = self._distribution(site), self.tensor(site.label)
            arguments = [self._name(site.name), distribution, label.prefixed("obs=")]
            statement = call("pyro.sample", arguments)
            if is_read and site.label not in self._sampled:
                head = f"{label.text} = "
            self._sampled.add(site.label)
        else:
            loss = ir.bare(site.parameter)
            gain = loss.arguments[0] if ir.is_call(loss, "neg") else apply("neg", loss)
            statement = call("pyro.factor", [self._name(site.name), self.tensor(gain)])
        if site.weight == ONE:
            self.write(head, statement)
            return
        with self._within(self._weighting(site.weight)):
            self.write(head, statement)

    def _latent(self, latent: Latent) -> Code:
        parameter = self.tensor(latent.parameter)
        if latent.value.type != BINARY:
            return call("bayesian.Classes", [parameter])
        return call("dist.Bernoulli", [parameter.prefixed("" if latent.linked else "logits=")])

    def _distribution(self, site: Site) -> Code:
        parameter = self.tensor(site.parameter)
        if site.family == "normal":
            code = call("dist.Normal", [parameter, self._sd(site)])
        elif site.family == "categorical":
            levels = [Code(f"self.{site.levels.name}")] if site.levels else []
            code = call("bayesian.Classes", [parameter, *levels])
        else:
            kind = site.label.type
            is_binary = site.label in (ZERO, ONE) or (isinstance(kind, Number) and kind.binary)
            shares = [] if is_binary else [Code("validate_args=False")]
            code = call("dist.Bernoulli", [parameter.prefixed("logits="), *shares])
        for gate in reversed(site.gates):
            code = call("bayesian.gated", [self.code(gate), code])
        return code

    def _sd(self, site: Site) -> Code:
        fitted = self.code(site.sd)
        if site.drawn_sd is None:
            return fitted
        drawn, label, name = self.code(site.drawn_sd), self.code(site.label), self.names.fresh("sd")
        self._comment(f"{site.name} is fitted at a set spread, and drawn at that of its residuals.")
        self.write(f"{name} = ", Code(f"{drawn.text} if {label.text} is None else {fitted.text}"))
        return Code(name)

    def _weighting(self, weight: Value) -> Code:
        if isinstance(weight.type, Number) and weight.type.binary:
            return call("poutine.mask", [self.tensor(weight).suffixed(".bool()").prefixed("mask=")])
        is_constant = isinstance(ir.bare(weight), Constant)
        code = self.code(weight) if is_constant else self.tensor(weight)
        if not is_constant and weight != ir.Input(ir.ONCE):
            checked, code = call("bayesian.positive", [code]), Code(self.names.fresh("scale"))
            self.write(f"{code.text} = ", checked)
        return call("poutine.scale", [code.prefixed("scale=")])

    def _deterministic(self, name: str, code: Code, value: Value) -> Code:
        event_dim = Code(f"event_dim={int(isinstance(value.type, Vector))}")
        return call("pyro.deterministic", [self._name(name), code, event_dim])

    def _name(self, wish: str) -> Code:
        wish += self._suffix
        options = (wish if number == 1 else f"{wish} ({number})" for number in count(1))
        name = next(option for option in options if option not in self._taken)
        self._taken.add(name)
        return literal(name)

    def _comment(self, text: str) -> None:
        self.lines += layout.comment(text, self._depth)

    @contextmanager
    def _within(self, context: Code) -> Iterator[None]:
        self.write("with ", context.suffixed(":"))
        self._depth += 1
        yield
        self._depth -= 1
