import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from syntax.trees import KEYWORDS, expressions, programs

from causalrec.syntax import parse, parse_expressions, show
from causalrec.syntax.tree import Binary, Name, Number

WORDS = st.sampled_from(["X", "E", "点击", "मूल्य", "class", "fromage", "not", *KEYWORDS])
FUNCTIONS = st.sampled_from(["mlp", "do", "log", "weight"])
SEEDED = settings(derandomize=True, deadline=None, max_examples=150)


@SEEDED
@given(programs(WORDS, FUNCTIONS))
def test_a_printed_program_parses_back_to_itself(program):
    assert parse(show(program)) == program


@SEEDED
@given(expressions(WORDS, FUNCTIONS))
def test_a_printed_expression_parses_back_to_itself(expr):
    assert parse_expressions(show(expr)) == (expr,)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("((a + b)) + (c * d)", "a + b + c * d"),
        ("a - (b - c)", "a - (b - c)"),
        ("(a ^ b) ^ (c ^ (-d))", "(a ^ b) ^ c ^ -d"),
        ("-(a ^ 2) * (-b) ^ 2", "-a ^ 2 * (-b) ^ 2"),
        ("(not (a < b)) and (c or d)", "not a < b and (c or d)"),
        ("(a if b else c) if d else (e if f else g)", "(a if b else c) if d else e if f else g"),
        ("(log + random) where (Y > 0)", "log + random where Y > 0"),
        ("E[Y|do(A = 1),U]", "E[Y | do(A=1), U]"),
    ],
)
def test_only_needed_brackets_are_printed(written, printed):
    assert show(*parse_expressions(written)) == printed


def test_numbers_that_the_compiler_writes():
    assert show(Binary("^", Number(-2), Number(1e-05))) == "(-2) ^ 1e-05"
    assert show(Binary("-", Name("x"), Number(-0.5))) == "x - -0.5"


def test_blocks_are_indented():
    program = parse("train { dim = 8; stage with steps=2 { fit Y } }")
    assert show(program) == "train {\n  dim = 8\n  stage with steps=2 {\n    fit Y\n  }\n}\n"
