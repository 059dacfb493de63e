"""What a user reads: verdicts, formulas, refusals and warnings."""

import pytest
from identify.studies import checked, finding_of

STUDY = "observed X; outcome Y\n"
PAIRS = "user U from user_id; item I from item_id; outcome Y from click\n"
MEDIATED = STUDY + "observed M; X -> M -> Y; X -> Y\n"
MATCH = PAIRS + "latent K; U, I -> K -> Y; U, I -> Y\n"
CONFOUNDED = STUDY + "observed C; C -> X, Y; X -> Y\n"
NAPKIN = STUDY + "observed W, Z; W -> Z -> X -> Y; X <-> W <-> Y\n"


@pytest.mark.parametrize(
    ("text", "kind", "formula"),
    [
        (CONFOUNDED + "serve E[Y | X]", "association", "E[Y | X]"),
        (CONFOUNDED + "serve 2 * X", "association", "2 * X"),
        (STUDY + "X <-> Y; serve E[Y | do(X)]", "no_effect", "E[Y]"),
        (CONFOUNDED + "serve E[Y | do(X=1)]", "backdoor", "Σ_C E[Y | X=1, C] P(C)"),
        (CONFOUNDED + "serve E[score(Y) | do(X), C]", "backdoor", "E[score(Y) | X, C]"),
        (STUDY + "X -> Y; serve TE(X -> Y)", "backdoor", "E[Y | X] - E[Y | X*]"),
        (
            STUDY + "observed M; X -> M -> Y; X <-> Y; serve E[Y | do(X=1)]",
            "frontdoor",
            "Σ_M P(M | X=1) Σ_X' E[Y | X', M] P(X')",
        ),
        (
            PAIRS + "observed M; U, I -> M -> Y; U -> I, Y; I <-> Y; serve E[Y | do(I), U]",
            "frontdoor",
            "Σ_M P(M | I, U) Σ_I' E[Y | I', M, U] P(I' | U)",
        ),
        (
            NAPKIN + "serve E[Y | do(X)]",
            "general",
            "Σ_Z P(Z) (Σ_W P(W) E[Y | X, W, Z] P(X | W, Z)) / (Σ_W P(W) P(X | W, Z))",
        ),
        (MEDIATED + "serve E[Y | do(X), M]", "general", "E[Y | X, M]"),
        (MEDIATED + "serve NDE(X -> Y)", "general", "Σ_M E[Y | X, M] P(M | X*) - E[Y | X*]"),
        (MEDIATED + "serve NIE(X -> Y)", "general", "Σ_M E[Y | X*, M] P(M | X) - E[Y | X*]"),
        (
            MEDIATED + "reference M = 0; serve NDE(X -> Y)",
            "general",
            "E[Y | X, M*] - E[Y | X*, M*]",
        ),
        (STUDY + "X -> Y; serve NDE(X -> Y)", "backdoor", "E[Y | X] - E[Y | X*]"),
        (STUDY + "X -> Y; serve NIE(X -> Y)", "no_effect", "0"),
        (STUDY + "latent M; X -> M -> Y; serve NDE(X -> Y)", "no_effect", "0"),
        (MATCH + "serve E[Y | do(K=0), U, I]", "mechanism", "E[Y | K=0, U, I]"),
        (MATCH + "serve E[K | do(U, I)]", "mechanism", "E[K | U, I]"),
        (MATCH + "serve TE(U, I -> Y)", "backdoor", "E[Y | U, I] - E[Y | U*, I*]"),
        (
            MATCH + "reference K = 1; serve TE(U, I -> Y)",
            "mechanism",
            "E[Y | U, I] - E[Y | U*, I*, K*]",
        ),
        (STUDY + "latent A; X -> A, Y; serve E[Y | do(A=1)]", "mechanism", "E[Y]"),
        (
            CONFOUNDED + "let seen = E[Y | X]; serve 2 * E[Y | do(X)] - seen",
            "backdoor",
            "2 * (Σ_C E[Y | X, C] P(C)) - seen, where seen = E[Y | X]",
        ),
        (STUDY + "X -> Y; X <-> Y; serve E[Y | X] + E[Y | do(X)]", "unidentified", ""),
        (MATCH + "K <-> Y; serve E[Y | do(K=0), U, I]", "unidentified", ""),
    ],
)
def test_verdict_and_formula(text, kind, formula):
    (verdict,) = checked(text).verdicts
    assert (verdict.kind, verdict.formula) == (kind, formula)
    assert verdict.explanation.endswith(".")


def test_mediation_adjusts_for_confounders_of_the_mediator():
    finding = finding_of(MEDIATED + "observed B, A; A -> X, M; B -> M, Y; serve NIE(X -> Y)")
    assert (finding.rule, finding.adjustment, finding.mediators) == (
        "mediation",
        ("B", "A"),
        ("M",),
    )


def test_a_confounder_that_the_treatment_moves_is_one_more_mediator():
    finding = finding_of(MEDIATED + "observed W; X -> W -> M, Y; serve NDE(X -> Y)")
    assert (finding.kind, finding.adjustment, finding.mediators) == ("general", (), ("M", "W"))


def test_a_mechanism_verdict_names_what_it_rests_on_and_still_adjusts():
    finding = finding_of(
        PAIRS + "observed S; latent A; S -> A, Y; I -> A -> Y; U, I -> Y\n"
        "A ~ bernoulli(logit=bias(I) + bias(S)); serve E[Y | do(A=1), U, I]"
    )
    assert (finding.rule, finding.adjustment, finding.mechanisms) == (
        "backdoor",
        ("S",),
        ("Y", "A"),
    )
    assert "the stated mechanism of A and the default mechanism of Y" in finding.explanation


@pytest.mark.parametrize(
    ("edges", "query", "needed"),
    [
        ("U, I, Y -> O", "E[Y | do(U, I)]", True),
        ("U, I -> O; Y <-> O", "E[Y | do(U, I)]", True),
        ("U, I -> O", "E[Y | do(I)]", True),
        ("U, I -> O", "E[Y | do(U, I)]", False),
        ("U, I, Y -> O", "E[Y | U, I]", False),
    ],
)
def test_selection_on_the_outcome_needs_unbiased_rows(edges, query, needed):
    (verdict,) = checked(f"{PAIRS}selection O; U, I -> Y; {edges}; serve {query}").verdicts
    assert verdict.needs == (("random traffic or logged propensities",) if needed else ())
    assert verdict.findings[0].selected == needed


def test_the_selection_node_is_never_adjusted_for():
    text = PAIRS + "selection O from p; O -> I, Y; U, I -> Y; serve E[Y | do(U, I)]"
    assert finding_of(text).kind == "unidentified"


@pytest.mark.parametrize(
    ("text", "path", "advice"),
    [
        (
            STUDY + "latent H; H -> X, Y; X -> Y\nserve E[Y | do(X)]",
            "X <- H -> Y is open",
            "measure H and declare it observed, randomise X, or assume",
        ),
        (
            STUDY + "observed M; X -> M -> Y; M <-> X\nserve TE(X -> Y)",
            "X <-> M -> Y is open",
            "measure the common cause of X and M, randomise X, or assume that there is none and "
            "delete M <-> X",
        ),
        (
            STUDY + "observed Z; Z -> X -> Y; X <-> Z <-> Y\nserve E[Y | do(X)]",
            "X <-> Z <-> Y is open given Z",
            "measure the common cause of Z and Y",
        ),
        (
            STUDY + "observed M; latent H; X -> M -> Y; X -> Y; H -> M, Y\nserve NDE(X -> Y)",
            "M <- H -> Y confounds the mediator M",
            "randomising X would not help",
        ),
    ],
)
def test_a_refusal_draws_the_path_and_says_what_to_do(text, path, advice):
    (error,) = checked(text).diagnostics
    assert (error.severity, error.span.line) == ("error", 3)
    assert path in error.message and advice in error.hint


POSITION = PAIRS + "observed P from {}; U, I -> P -> Y; U, I -> Y\n"
POPULARITY = PAIRS + "observed Z from {}; Z -> I; U, I, Z -> Y; serve E[Y | do(U, I)]\n"


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (POPULARITY.format("popularity(I)"), "Z is adjusted for but computed from I"),
        (POPULARITY.format("item_id > 100"), "Z is adjusted for but computed from I"),
        (POPULARITY.format("season") + "Y ~ bernoulli(logit=dot(U, I))", "Y ignores Z"),
        (
            STUDY + "observed C; latent K; C -> X, K; X -> K -> Y; K = linear(X)\n"
            "serve E[Y | do(X)]",
            "adjusting for C changes nothing, because the mechanism of K ignores C",
        ),
        (POSITION.format("position") + "serve E[Y | do(U, I)]", "runs through P (U -> P)"),
        (POSITION.format('"Ad Slot"') + "serve TE(I -> Y)", "runs through P (I -> P)"),
        (STUDY + "observed W; X -> W; W <-> Y; serve E[Y | do(X), W]", "a common effect"),
    ],
)
def test_warns_where_a_verdict_says_less_than_it_seems_to(text, warning):
    (diagnostic,) = checked(text).diagnostics
    assert diagnostic.severity == "warning" and warning in diagnostic.message
    assert diagnostic.span and diagnostic.hint


@pytest.mark.parametrize(
    "text",
    [
        POPULARITY.format("season"),
        POPULARITY.format("season") + "let z = bias(Z); Y ~ bernoulli(logit=dot(U, I) + z)",
        POSITION.format("visited") + "serve E[Y | do(U, I)]",
        POSITION.format("sales_rank") + "serve E[Y | do(U, I)]",
        POSITION.format("position") + "serve E[Y | do(U, I, P=1)]",
        POSITION.format("position") + "serve E[Y | do(U, I), P=1]",
        POSITION.format("position") + "serve NDE(U, I -> Y)",
        POSITION.format("position") + "serve E[Y | U, I]; query total = E[Y | do(U, I)]",
    ],
)
def test_stays_quiet_otherwise(text):
    assert checked(text).diagnostics == ()


def test_queries_that_share_a_cause_for_concern_warn_once():
    result = checked(POPULARITY.format("popularity(I)") + "query lift = TE(I -> Y)")
    assert [verdict.name for verdict in result.verdicts] == ["serve", "lift"]
    assert len(result.diagnostics) == 1
