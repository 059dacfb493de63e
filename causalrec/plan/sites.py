"""A loss, read back as the distributions whose log-likelihood it is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from causalrec.plan.algebra import ONE, apply, factors, product, substitute
from causalrec.plan.ir import (
    Apply,
    Constant,
    Input,
    Invoke,
    Layer,
    Learned,
    Method,
    Value,
    bare,
    is_call,
    trained_layers,
    walk,
)
from causalrec.plan.structure import Factor
from causalrec.schema import BINARY, Vector


@dataclass(frozen=True)
class Latent:
    """A discrete node to enumerate. `parameter` is a probability if `linked`, else logits."""

    value: Input
    parameter: Value
    linked: bool = False


@dataclass(frozen=True)
class Site:
    """One weighted likelihood. Without a `family`, `parameter` is the loss itself.

    Where one of `gates` is 0, so is the label. `levels` codes a number's classes. A normal is
    fitted at `sd` and, where queries take the spread of its residuals, drawn at `drawn_sd`.
    """

    family: str | None
    parameter: Value
    label: Value = ONE
    sd: Value = ONE
    drawn_sd: Value | None = None
    levels: Layer | None = None
    latents: tuple[Latent, ...] = ()
    gates: tuple[Value, ...] = ()
    weight: Value = ONE
    name: str = ""
    comment: str = ""

    @property
    def causes(self) -> tuple[Value, ...]:
        return (*(each.parameter for each in self.latents), self.parameter, self.sd, *self.gates)


def sites_of(
    loss: Value, mechanisms: Mapping[Method, Factor], *, can_enumerate: bool
) -> Iterator[Site]:
    """Pyro weights an enumerated row only as a whole plate, so a weighted one stays summed out."""
    for weight, part in _weighted_parts(loss, ONE):
        site = _site(part, mechanisms)
        if site is None or (site.latents and not (can_enumerate and weight == ONE)):
            site = Site(None, part)
        yield replace(site, weight=weight)


def _weighted_parts(loss: Value, weight: Value) -> Iterator[tuple[Value, Value]]:
    loss = bare(loss)
    trained = [each for each in loss.arguments if trained_layers(each)]
    fixed = [each for each in loss.arguments if each not in trained]
    if is_call(loss, "+"):
        for part in trained:
            yield from _weighted_parts(part, weight)
    elif is_call(loss, "*") and fixed:
        yield from _weighted_parts(trained[0], product(weight, *fixed))
    elif is_call(loss, "/") and fixed == [loss.arguments[1]] and not _is_variance(loss):
        yield from _weighted_parts(trained[0], apply("/", weight, *fixed))
    else:
        yield weight, loss


def _is_variance(loss: Value) -> bool:
    error, divisor = loss.arguments
    return is_call(error, "squared_loss") and isinstance(divisor, Constant) and divisor.value > 0


def _site(loss: Value, mechanisms: Mapping[Method, Factor]) -> Site | None:
    loss = bare(loss)
    if not isinstance(loss, Apply) or isinstance(loss.type, Vector):
        return None
    match loss.function, loss.arguments:
        case "bernoulli_loss", (logit, label):
            return Site("bernoulli", logit, label)
        case "ranking_loss", (score, rival):
            return Site("bernoulli", apply("-", score, rival))
        case "squared_loss", (mean, label):
            return Site("normal", mean, label)
        case "/", (error, Constant(variance)) if _is_variance(loss):
            mean, label = error.arguments
            return Site("normal", mean, label, Constant(float(f"{variance**0.5:.12g}")))
        case "normal_loss", (mean, label, sd):
            return Site("normal", mean, label, sd)
        case "categorical_loss", (logits, Learned(layer, arguments=(number,))):
            return Site("categorical", logits, number, levels=layer)
        case "categorical_loss", (logits, code):
            return Site("categorical", logits, code)
        case "gated_loss", (logit, if_open, _):
            site, gates = _site(if_open, mechanisms), _gates(logit, mechanisms)
            if site and gates and site.family != "categorical":
                return replace(site, latents=gates, gates=tuple(each.value for each in gates))
        case "marginal_loss", (Apply() as draws, body):
            return _enumerated(draws, body, mechanisms)
    return None


def _enumerated(draws: Apply, body: Value, mechanisms: Mapping[Method, Factor]) -> Site | None:
    is_discrete = draws.function in ("bernoulli_draws", "categorical_draws")
    drawn = next((part for part in walk(body) if part == apply("values", draws)), None)
    if not (is_discrete and drawn) or any(is_call(part, "average") for part in walk(body)):
        return None
    node = Input(str(dict(draws.options)["node"]), type=drawn.type)
    site = _site(substitute(body, {drawn: node}), mechanisms)
    if site is None or any(each.value == node for each in site.latents):
        return None
    parameter = bare(draws.arguments[0])
    latent = Latent(node, parameter) if node.type != BINARY else _coin(node, parameter)
    return replace(site, latents=(latent, *site.latents))


def _gates(logit: Value, mechanisms: Mapping[Method, Factor]) -> tuple[Latent, ...]:
    """None unless each factor of the chance is one node's own."""
    logit = bare(logit)
    chances = factors(logit.arguments[0]) if is_call(logit, "logit") else [apply("sigmoid", logit)]
    gates = []
    for chance in map(bare, chances):
        call = bare(chance.arguments[0]) if is_call(chance, "sigmoid") else chance
        if not (isinstance(call, Invoke) and call.method in mechanisms):
            return ()
        gates.append(_coin(Input(mechanisms[call.method].node, type=BINARY), chance))
    return tuple(gates)


def _coin(node: Input, chance: Value) -> Latent:
    if is_call(chance, "sigmoid"):
        return Latent(node, chance.arguments[0])
    return Latent(node, chance, linked=True)
