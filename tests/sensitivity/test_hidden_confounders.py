import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import causalrec
from causalrec.cli import app
from causalrec.sensitivity.effect import e_value

STUDY = "observed C, X; outcome Y; C -> X, Y; X -> Y; serve E[Y | do(X)]"


def planted(effect, hidden, rows=40_000):
    """C is measured and H is not. Each adds itself to X and to Y, H scaled by `hidden`."""
    chance = np.random.default_rng(0)
    c, h, x_noise, y_noise = chance.standard_normal((4, rows))
    x = 0.5 * c + hidden * h + x_noise
    return pd.DataFrame({"C": c, "X": x, "Y": effect * x + 0.5 * c + hidden * h + y_noise})


def strength(hidden):
    """H's partial R² with X given C, and with Y given X and C."""
    left_of_h = hidden**2 / (1 + hidden**2)
    return left_of_h, left_of_h / (1 + left_of_h)


@pytest.mark.parametrize("hidden", [0.5, 1.0])
def test_taking_out_the_planted_confounder_recovers_the_effect(hidden):
    found = causalrec.parse(STUDY).sensitivity(planted(0.3, hidden))
    assert found.effect.value > 0.45
    assert found.without_confounder(*strength(hidden)) == pytest.approx(0.3, abs=0.02)


def test_a_spurious_effect_is_as_robust_as_its_confounder_is_strong():
    found = causalrec.parse(STUDY).sensitivity(planted(0, 0.4))
    on_treatment, on_outcome = strength(0.4)
    assert on_outcome - 0.01 < found.robustness_value < on_treatment + 0.01
    assert found.effect.interval[0] > 0 and found.benchmarks[0].overturns


def test_a_real_effect_outlasts_the_measured_confounder():
    found = causalrec.parse(STUDY).sensitivity(planted(1, 0))
    assert found.effect.value == pytest.approx(1, abs=0.02) and found.unadjusted > 1.15
    assert not found.benchmarks[0].overturns
    placebo, random_cause = found.checks
    assert placebo.passed and abs(placebo.effect) < 0.005
    assert random_cause.passed and random_cause.effect == pytest.approx(1, abs=0.02)


def test_a_curved_confounder_is_adjusted_for():
    c, x_noise, y_noise = np.random.default_rng(1).uniform(-2, 2, (3, 20_000))
    log = pd.DataFrame({"C": c, "X": c**2 + x_noise, "Y": c**2 + y_noise})
    found = causalrec.parse(STUDY).sensitivity(log)
    assert abs(found.effect.value) < 0.02 and found.unadjusted > 0.4


def test_the_figures_are_dowhys():
    from dowhy import CausalModel

    log = planted(0.3, 0.5, rows=3000).assign(C=lambda rows: 1.0 * (rows.C > 0))
    ours = causalrec.parse(STUDY).sensitivity(log)
    model = CausalModel(log, treatment="X", outcome="Y", common_causes=["C"])
    estimand = model.identify_effect(proceed_when_unidentifiable=True)
    theirs = model.refute_estimate(
        estimand,
        model.estimate_effect(estimand, method_name="backdoor.linear_regression"),
        method_name="add_unobserved_common_cause",
        simulation_method="linear-partial-R2",
        benchmark_common_causes=["C"],
        effect_fraction_on_treatment=[1],
        effect_fraction_on_outcome=[1],
        plot_estimate=False,
    )
    bound, benchmark = theirs.benchmarking_results.iloc[0], ours.benchmarks[0]
    assert (
        ours.robustness_value,
        ours.effect.robustness(of_interval=True),
        benchmark.on_treatment,
        benchmark.on_outcome,
        benchmark.effect,
    ) == pytest.approx(
        (
            theirs.stats["robustness_value"],
            theirs.stats["robustness_value_alpha"],
            bound["r2tu_w"],
            bound["r2yu_tw"],
            bound["bias_adjusted_estimate"],
        ),
        rel=1e-4,
    )


def test_two_valued_nodes_get_an_e_value():
    treated = np.arange(2000) % 5 < 2
    bought = np.random.default_rng(0).random(2000) < np.where(treated, 0.6, 0.2)
    log = pd.DataFrame({"X": np.where(treated, "mail", "none"), "Y": bought.astype(int)})
    found = causalrec.parse("observed X; outcome Y; X -> Y; serve TE(X -> Y)").sensitivity(log)
    assert found.step == 'from "none" to "mail"'
    assert found.e_value == pytest.approx(e_value(bought[treated].mean() / bought[~treated].mean()))
    assert e_value(2) == e_value(0.5) == pytest.approx(2 + 2**0.5)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("frontdoor", "verdict is frontdoor"),
        ("naive", "verdict is association"),
        ("pal", "verdict is mechanism"),
        ("dmbr", "one treatment other than the user and the item"),
    ],
)
def test_other_answers_are_refused(graph, words):
    with pytest.raises(causalrec.GraphError, match=words):
        causalrec.load(graph).sensitivity(planted(0, 0, rows=50))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda log: log.assign(X=1), "X does not vary"),
        (lambda log: log.assign(C=log.C > 0, X=log.C > 0), "X does not vary given C"),
        (lambda log: log.assign(X=list("abcd") * 50), "category of two values"),
        (lambda log: log.head(8), "too few rows"),
    ],
)
def test_a_log_that_cannot_answer_is_refused(change, words):
    with pytest.raises(causalrec.DataError, match=words):
        causalrec.parse(STUDY).sensitivity(change(planted(1, 0, rows=200)))


def test_the_command_reports_each_control(tmp_path):
    log = str(causalrec.load("coupon").simulate(3000).save(tmp_path)["log"])

    def run(*words):
        return CliRunner().invoke(app, ["sensitivity", *words], catch_exceptions=False)

    found = json.loads(run("coupon", log, "--json").stdout)
    assert {each["node"] for each in found["benchmarks"]} == {"Engagement", "Rules"}
    assert 0 < found["effect"]["low"] < found["effect"]["high"] < found["unadjusted"]
    assert "hidden confounder must explain" in run("coupon", log).stdout
    assert run("coupon", log, "--query", "naive").exit_code == 1
    assert run("coupon", log, "--query", "nothing").exit_code == 2
