import html
import pickle
import re

import pytest
from api.logs import fitted
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import causalrec
from causalrec.render.typeset import as_html, as_latex

STUDY = "observed C, X; outcome Y\nC -> X, Y; X -> Y\nserve E[Y | do(X)]\n"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        shell = InteractiveShell.instance()
        shell.run_cell("%load_ext causalrec").raise_error()
        yield shell
        shell.restore_sys_module_state()
        InteractiveShell.clear_instance()


def run(shell, cell):
    with capture_output() as captured:
        result = shell.run_cell(cell)
    return result.success, [each.data for each in captured.outputs], captured.stdout


def shown(shell, value):
    return shell.display_formatter.format(value)[0]


def words(page):
    return html.unescape(re.sub("<[^>]*>", "", page))


def test_a_cell_checks_draws_and_binds(shell):
    success, (output,), printed = run(shell, f"%%cgraph study\n{STUDY}")
    assert success and printed == ""
    assert "<svg" in output["text/html"] and "∑C E[Y ∣ X, C] P(C)" in words(output["text/html"])
    assert "backdoor" in output["text/plain"]
    assert "<svg" in shown(shell, shell.user_ns["study"])["image/svg+xml"]


def test_a_refused_query_is_drawn_with_its_open_path(shell):
    _, (output,), _ = run(
        shell, f"%%cgraph\n{STUDY}observed W; W <-> Y; W -> Y\nquery q = TE(W -> Y)"
    )
    assert "open path" in output["text/html"] and "graph.cgraph:6:1" in words(output["text/html"])
    assert not shell.user_ns["graph"].check().ok


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("%%cgraph\nobserved X\nX => Y", " 3 | X => Y\n   |   ^^"),
        (f"%%cgraph two names\n{STUDY}", "takes one Python name"),
        ("import causalrec\ncausalrec.load('cupon')", "did you mean coupon"),
    ],
)
def test_errors_show_in_place_without_a_traceback(shell, cell, message):
    success, outputs, printed = run(shell, cell)
    assert not success and outputs == []
    assert printed.startswith("error: ") and message in printed and "Traceback" not in printed


def test_each_verdict_shows_its_own_query(shell):
    output = shown(shell, causalrec.load("coupon").check()["uplift"])
    assert "uplift: backdoor" in words(output["text/html"]).replace("\xa0", " ")
    assert "naive" not in output["text/html"] and r"\sum_{" in output["text/latex"]


def test_code_is_highlighted_and_still_text(shell):
    code = causalrec.load("naive").compile()
    output = shown(shell, code)
    assert words(output["text/html"]) == output["text/plain"] == code
    assert re.search('<span style="[^"]*">class</span>', output["text/html"])
    assert isinstance(code, str) and pickle.loads(pickle.dumps(code)) == code


def test_a_fitted_model_shows_its_record_graph_and_code(shell):
    model = fitted()
    page = shown(shell, model)["text/html"]
    assert "<svg" in page and model.record["estimator"] in words(page)
    assert model.code in words(page) and model.graph_text in words(page)
    assert "text/html" in shown(shell, model.code)


def test_a_users_text_stays_text(shell):
    value = '"<img src=a>$x$"'
    graph = causalrec.parse(f"observed X from {value}; outcome Y; X -> Y; serve E[Y | X={value}]")
    page = shown(shell, graph.check())["text/html"]
    assert "<img" not in page and f"E[Y ∣ X={value}]" in words(page)


def test_a_graph_too_large_to_read_is_not_drawn(shell):
    chain = [f"N{n}" for n in range(200)]
    text = f"observed {', '.join(chain)}; {' -> '.join(chain)}; serve E[N1 | do(N0)]"
    assert list(shown(shell, causalrec.parse(text))) == ["text/plain"]
    assert "too large" in shown(shell, causalrec.parse(text).check())["text/html"]


@pytest.mark.parametrize(
    ("formula", "text", "latex"),
    [
        ("Σ_X' P(X' | M*)", "∑X′ P(X′ ∣ M∗)", r"\sum_{X'} P(X'\,\mid \,M^{*})"),
        (
            "Σ_{A, 点} a_b - 2 * c",
            "∑A, 点 a_b − 2 · c",
            r"\sum_{A,\,\text{点}} \text{a}\_\text{b}\,-\,2\,\cdot \,c",
        ),
        (
            'E[E="}$\\\\x"]',
            'E[E="}$\\\\x"]',
            r'\mathbb{E}[E=\text{"}\}\$\backslash \backslash \text{x"}]',
        ),
    ],
)
def test_formulas_are_typeset(formula, text, latex):
    assert (words(as_html(formula)), as_latex(formula)) == (text, latex)
