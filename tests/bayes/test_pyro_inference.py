"""The generated module in the hands of Pyro's own inference and handlers."""

import numpy as np
import pandas as pd
import pyro
import pytest
import torch
from effects.known import simulated
from effects.test_interventions import BACKDOOR, FRONTDOOR, STUDIES
from pyro import poutine
from pyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, TraceEnum_ELBO
from pyro.infer.autoguide import AutoNormal

import causalrec
from causalrec.layers.penalties import penalties

LINEAR = """
observed C, X; outcome Y; C -> X, Y; X -> Y; serve TE(X -> Y)
Y ~ normal(linear(C, X), sd=0.5); reference X = 0
"""
IDS = "user U; item I; outcome Y; U, I -> Y; train { dim = 2; l2 = 2 }; serve E[Y | U, I]\n"
GATE = IDS + "latent A; I -> A -> Y; A ~ bernoulli(logit=bias(I))\n"
SAME_LOSS = {
    "bernoulli": IDS,
    "normal": IDS + "Y ~ normal(dot(U, I), sd=0.3)",
    "learned spread": IDS + "Y ~ normal(dot(U, I), sd=exp(bias(I, l2=3)))",
    "weighted": IDS + "train { fit Y weight 3 * Y }",
    "gated bernoulli": GATE + "Y ~ bernoulli(logit=dot(U, I)) if A else 0",
    "gated normal": GATE + "Y ~ normal(dot(U, I)) if A else 0",
    "weighted gate": GATE + "Y ~ normal(dot(U, I)) if A else 0; train { fit Y weight 1 + Y }",
    "mixture": GATE + "Y ~ bernoulli(logit=dot(U, I) + 2 * A)",
    "classes": IDS + "latent A; U -> A -> Y; A ~ categorical(logit=mlp(U, out=3))\n"
    "Y ~ bernoulli(logit=dot(U, I) + A)",
}


@pytest.fixture(autouse=True)
def own_param_store():
    with pyro.get_param_store().scope(), torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def built(text, backend="pyro", **sizes):
    namespace = {}
    exec(causalrec.parse(text).compile(backend=backend), namespace)
    return namespace["Model"](**sizes)


def linear_rows(count):
    c = torch.randn(count)
    x = torch.bernoulli(torch.sigmoid(2 * c))
    return c, x, 0.7 * x + c + 0.5 * torch.randn(count)


def effect(model, weights, c):
    model.observe_c_population(c)
    with model.using(weights), torch.no_grad():
        return float(model(torch.ones(1)))


@pytest.mark.parametrize("name", SAME_LOSS)
def test_the_elbo_has_the_gradient_of_the_pytorch_loss_and_its_penalty(name):
    model, twin = (built(SAME_LOSS[name], each, n_u=6, n_i=5) for each in ("pyro", "torch"))
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.4)
    twin.load_state_dict(model.state_dict())
    rows = torch.randint(1, 6, (40,)), torch.randint(1, 5, (40,)), torch.randint(2, (40,)).float()
    elbo = TraceEnum_ELBO(max_plate_nesting=1, strict_enumeration_warning=False)
    elbo.differentiable_loss(model.model, model.guide, *rows, total_rows=120).backward()
    loss = 3 * twin.loss(*rows).sum()
    for layer_name, layer in twin.named_children():
        own = 3 if "sd" in layer_name else 1
        loss += sum(0.5 * p.l2 * p.parameter.square().sum() for p in penalties(layer, 2 * own, own))
    loss.backward()
    for ours, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-3)


def test_svi_on_batches_finds_the_effect():
    built(LINEAR).guide()  # an earlier instance must not capture the param store
    model, rows = built(LINEAR), linear_rows(4000)
    svi = SVI(model.model, model.guide, pyro.optim.Adam({"lr": 0.02}), Trace_ELBO())
    for _ in range(300):
        batch = torch.randint(4000, (512,))
        svi.step(*(column[batch] for column in rows), total_rows=4000)
    assert effect(model, {}, rows[0]) == pytest.approx(0.7, abs=0.08)


def test_nuts_agrees_with_the_fitted_interval():
    rows = linear_rows(200)
    log = pd.DataFrame(dict(zip("CXY", (each.numpy() for each in rows), strict=True)))
    fitted = causalrec.parse(LINEAR).fit(log, trials=1, backend="pyro", progress=False)
    answer, model = fitted.predict(pd.DataFrame({"X": [1]})).iloc[0], fitted.module
    mcmc = MCMC(NUTS(model.model, max_tree_depth=4), 300, warmup_steps=80, disable_progbar=True)
    mcmc.run(*rows)
    ((site, draws),) = mcmc.get_samples().items()
    effects = [effect(model, {site.removesuffix(".weights"): each}, rows[0]) for each in draws]
    low, high = np.quantile(effects, [0.05, 0.95])
    assert [low, high] == pytest.approx([answer["low"], answer["high"]], abs=0.15 * (high - low))


def test_an_enumerated_gate_suits_autoguides_predictive_and_nuts():
    model = built(SAME_LOSS["gated bernoulli"], n_u=4, n_i=3)
    u, i = torch.randint(1, 4, (60,)), torch.randint(1, 3, (60,))
    y = (i == 1).float()
    guide = AutoNormal(poutine.block(model.model, hide=["A"]))
    svi = SVI(model.model, guide, pyro.optim.Adam({"lr": 0.1}), TraceEnum_ELBO(max_plate_nesting=1))
    for _ in range(60):
        svi.step(u, i, y)
    drawn = Predictive(model.model, guide=guide, num_samples=30)(u, i)
    assert drawn["A"][:, i == 1].mean() > drawn["A"][:, i == 2].mean() + 0.3
    assert (drawn["Y"] <= drawn["A"]).all()
    mcmc = MCMC(NUTS(model.model, max_tree_depth=3), 15, warmup_steps=20, disable_progbar=True)
    mcmc.run(u, i, y)
    rates = mcmc.get_samples()["a_i_bias.weights"].mean(0)
    assert rates[1] > rates[2] + 1


def tight_mediator(d):
    """Its residuals are far smaller than the spread that it is fitted at."""
    h = d.normal()
    x = d("X", d.coin(h))
    m = d("M", x + d.normal(0.5))
    d("Y", d.coin(3 * m + h))


def mean_under(model, done, *rows, site="Y"):
    """At the fitted weights, so that only the rows are random."""
    model.posterior = None
    intervened = poutine.do(model.model, data=done)
    return Predictive(intervened, guide=model.guide, num_samples=40)(*rows)[site].mean(0)


@pytest.mark.parametrize(
    ("simulate", "graph", "given"),
    [
        (STUDIES["continuous_treatment"].simulate, BACKDOOR, "CX"),
        (STUDIES["binary_front_door"].simulate, FRONTDOOR, "X"),
        (
            STUDIES["binary_front_door"].simulate,
            FRONTDOOR + "; M ~ categorical(logit=bias(X))",
            "X",
        ),
        # A smooth outcome, on which the query's quadrature is exact.
        (tight_mediator, FRONTDOOR + "; Y | X, M ~ bernoulli(logit=linear(X, M))", "X"),
    ],
    ids=["backdoor", "front door", "classes", "normal"],
)
def test_do_agrees_with_the_served_query(simulate, graph, given):
    log = pd.DataFrame(simulated(simulate, 2000, 0))
    graph = causalrec.parse(graph)
    fitted = graph.fit(log, trials=1, settings={"epochs": 20}, backend="pyro", progress=False)
    rows = [torch.tensor(log[column].to_numpy()).float() for column in given]
    served = fitted.predict(pd.DataFrame({"X": [0.0, 1.0]}))["score"]
    done = [mean_under(fitted.module, {"X": torch.tensor(x)}, *rows).mean() for x in (0.0, 1.0)]
    assert done == pytest.approx(served.tolist(), abs=0.007)


def test_do_opens_a_gate():
    text = SAME_LOSS["gated normal"].replace("E[Y | U, I]", "E[Y | do(A=1), U, I]")
    model = built(text.replace("dot(U, I))", "3 + dot(U, I), sd=0.01)"), n_u=4, n_i=3)
    u, i = torch.tensor([1, 2, 3]), torch.tensor([1, 2, 1])
    opened = mean_under(model, {"A": torch.tensor(1.0)}, u, i)
    torch.testing.assert_close(opened, model(u, i), atol=0.01, rtol=0)
    assert (mean_under(model, {}, u, i) < 2.5).all()


def test_do_on_the_match_gives_te_less_nde():
    model = built(
        """user U; item I; latent K; outcome Y; U, I -> K -> Y; U, I -> Y
        K = dot(U, I); Y ~ bernoulli(logit=K * sigmoid(bias(I))); reference K = 3
        serve TE(U, I -> score(Y)) - NDE(U, I -> score(Y))""",
        n_u=4,
        n_i=3,
    )
    u, i = torch.tensor([1, 2, 3]), torch.tensor([1, 2, 1])
    fitted = poutine.replay(model.model, poutine.trace(model.guide).get_trace())
    actual, direct = (
        poutine.trace(poutine.do(fitted, data=done)).get_trace(u, i).nodes["Y"]["fn"].logits
        for done in ({}, {"K": torch.tensor(3.0)})
    )
    torch.testing.assert_close(actual - direct, model(u, i))
