"""Past a limit comes a refusal that names it. Just within one, a graph compiles."""

import ast

import pytest

import causalrec
from causalrec.diagnostics import GraphError
from causalrec.syntax import limits, parse, read_source

HEAD = "observed X; outcome Y; X -> Y; serve E[Y | do(X)]\n"


def names(prefix, count, between=", "):
    return between.join(f"{prefix}{n}" for n in range(count))


def lets(count, step):
    steps = "".join(f"let a{n + 1} = {step.format(f'a{n}')}\n" for n in range(count))
    return f"{HEAD}let a0 = bias(X)\n{steps}Y ~ normal(a{count})"


def latents(count, step):
    steps = "".join(f"L{n + 1} {step.format(f'L{n}')}\n" for n in range(count - 1))
    edges = f"latent {names('L', count)}; X -> {names('L', count, ' -> ')} -> Y"
    return f"{HEAD}{edges}\nL0 {step.format('X')}\n{steps}"


GATE = "~ bernoulli(logit=bias({0}))"
SIDE_BY_SIDE = f"{HEAD}latent {names('L', 30)}; X -> {names('L', 30)} -> Y\n" + "".join(
    f"L{n} {GATE.format('X')}\n" for n in range(30)
)
HIDDEN = f"{HEAD}observed {names('A', 101)}, {names('B', 101)}\n"
PAST = {
    "lets that double": (lets(45, "{0} + {0}"), "more than 20,000 parts"),
    "latents that double": (latents(18, "= {0} + {0}"), "more than 20,000 parts"),
    "a chain of latents": (latents(21, GATE), "chain of more than 20 latents"),
    "discrete latents": (SIDE_BY_SIDE, "combinations of values"),
    "hidden causes": (f"{HIDDEN}{names('A', 101)} <-> {names('B', 101)}", "10,000 nodes"),
    "layers": (f"{HEAD}Y ~ normal(mlp(X, layers=1000000000))", "the limit is 1,000"),
    "dim": (f"{HEAD}train {{ dim = {10**30} }}", "the limit is 10,000,000"),
}
WITHIN = {
    "a chain of latents": latents(20, GATE),
    "networks on networks": lets(48, "mlp({0})"),
    "brackets": f"{HEAD}Y ~ normal({'sigmoid(-' * 47}bias(X){')' * 48}",
    "choices": f"{HEAD}Y ~ normal({'1 if X > 0 else ' * 95}bias(X))",
}


@pytest.mark.parametrize(("text", "limit"), PAST.values(), ids=PAST)
def test_past_a_limit(text, limit):
    with pytest.raises(GraphError, match=limit):
        causalrec.parse(text).compile()


@pytest.mark.parametrize("text", WITHIN.values(), ids=WITHIN)
def test_just_within_a_limit(text):
    assert ast.parse(causalrec.parse(text).compile()).body[-1].name == "Model"


def test_only_the_start_of_a_huge_file_is_read(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("1,2,3\n" * limits.CHARACTERS)
    text = read_source(path)
    assert len(text) == limits.CHARACTERS + 1
    with pytest.raises(GraphError, match="too long for a graph"):
        parse(text)
