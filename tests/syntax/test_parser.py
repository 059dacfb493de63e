import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from syntax.trees import KEYWORDS, OPERATORS

from causalrec.diagnostics import GraphError, Span
from causalrec.resolve import resolve
from causalrec.resources import shipped_graphs
from causalrec.syntax import limits, parse, parse_expressions, show, tree
from causalrec.syntax.scanner import scan
from causalrec.syntax.tree import Binary, Name, Number, Text, Unary


def errors(text):
    with pytest.raises(GraphError) as refused:
        parse(text)
    return refused.value.diagnostics


def test_a_byte_order_mark_and_crlf_are_dropped():
    program = parse("\ufeffobserved X\r\noutcome Y\rX -> Y\r\n", "windows.cgraph")
    assert program.source.text == "observed X\noutcome Y\nX -> Y\n"
    assert [statement.span.line for statement in program.statements] == [1, 2, 3]


@pytest.mark.parametrize("word", ["点击", "मूल्य", "ราคาที่", "class", "fromage", "not", *KEYWORDS])
def test_any_word_can_name_a_node(word):
    text = f"observed {word} from {word}; {word} -> Y; {word} ~ f({word}); serve E[Y | {word}]"
    declaration, edges, mechanism, serve = parse(text).statements
    assert declaration.names == declaration.columns == edges.groups[0] == (Name(word),)
    assert (mechanism.node,) == mechanism.expr.arguments == serve.expr.given == (Name(word),)


def test_names_are_normalised():
    assert parse("observed cafe\u0301") == parse("observed caf\u00e9")


def test_integers_stay_integers():
    values = [number.value for number in parse_expressions("3, -3, 3.0, 1e3, .5")]
    assert list(map(repr, values)) == ["3", "-3", "3.0", "1000.0", "0.5"]


def test_precedence():
    assert parse_expressions("-2 ^ x") == (Unary("-", Binary("^", Number(2), Name("x"))),)
    assert parse_expressions("x<-1") == (Binary("<", Name("x"), Number(-1)),)
    assert parse_expressions("not a and b") == parse_expressions("(not a) and b")


def test_text_takes_escapes_and_hides_comments():
    assert parse_expressions(r'"a \"b\" # \\ \d"') == (Text(r'a "b" # \ \d'),)


def test_brackets_join_lines_and_spans_follow():
    (mechanism,) = parse("K = (a +  # why\n  b) * c\n").statements
    assert mechanism.span == Span(1, 1, 2, 9)
    assert mechanism.expr.left.span == Span(1, 5, 2, 5)


def test_every_clause_of_a_term():
    (train,) = parse("train { lookahead fit Y to m on r weight w for a, b with lr=1 }").statements
    names = map(Name, "Ymrw")
    options = (tree.Keyword("lr", Number(1)),)
    assert train.steps == (tree.Term("fit", *names, (Name("a"), Name("b")), options, True),)


def test_each_wrong_statement_is_reported_once():
    text = "A ->\nA -> B\nK = f(x\ntrain {\n fit\n stage { fit + }\n fit Y\n}\nserve"
    assert [error.span.line for error in errors(text)] == [1, 3, 5, 6, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (limits.CHARACTERS + 1), "too long"),
        ("K = " + "(" * 5000 + "x" + ")" * 5000, "brackets nest"),
        ("train {" + "stage {" * 2000 + "}" * 2001, "brackets nest"),
        ("K = " + " + ".join(["x"] * 5000), "more than 100 operations"),
        ("K = " + "-" * 5000 + "x", "more than 100 operations"),
        ("K = " + "0" * 5000, "too large"),
    ],
    ids=["file", "brackets", "stages", "sum", "signs", "number"],
)
def test_limits(text, message):
    assert message in errors(text)[0].message


def test_a_table_is_not_reported_row_by_row():
    found = errors("1,2,3\n" * 1000)
    assert len(found) == limits.ERRORS + 1
    assert found[-1].severity == "note"


PIECES = [*KEYWORDS, *OPERATORS, *'()[]{}|~=,;\n"#\\.→，', "->", "<->", "not", "X", "1", "train {"]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map(" ".join))
def test_any_text_is_parsed_or_explained(text):
    for read in (parse, parse_expressions):
        try:
            assert isinstance(read(text), tree.Program | tuple)
        except GraphError as refused:
            assert all(error.span and error.message for error in refused.diagnostics)


SHIPPED = [path.read_text(encoding="utf-8") for path in shipped_graphs().values()]
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.sampled_from(["", "U", "Y", *PIECES])), max_size=3
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(SHIPPED), EDITS)
def test_a_graph_with_slips_in_it_is_resolved_or_explained(text, edits):
    words = [token.text for token in scan(text)]
    for place, word in edits:
        words[place % len(words)] = word
    try:
        program = parse(" ".join(words))
        assert parse(show(program)) == program
        assert resolve(program).queries
    except GraphError as refused:
        assert str(refused).startswith("error: ")


def test_parsing_imports_no_numerical_library():
    script = "import sys, causalrec.syntax as s; s.parse('A -> B'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert not {b"torch", b"numpy"} & set(loaded.stdout.split())
