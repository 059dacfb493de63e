import pytest

from causalrec.diagnostics import GraphError, UsageError
from causalrec.resolve import resolve, with_columns, with_settings
from causalrec.syntax import parse

GRAPH = parse("observed X, C; latent K; outcome Y; X -> Y; let gamma = 1; serve TE(X -> Y)")


@pytest.mark.parametrize(
    ("before", "columns", "after"),
    [
        ("outcome Y from click", {"Y": "rating >= 4"}, "outcome Y from rating >= 4"),
        ("user U", {"U": 'id, "age band"'}, 'user U from id, "age band"'),
        ("observed A, B, C", {"B": "b"}, "observed A; observed B from b; observed C"),
        ("observed P from position", {"P": "rank"}, "observed P from position(rank)"),
        ("observed P from position(slot)", {"P": "rank"}, "observed P from position(rank)"),
        ("observed P from position", {"P": "rank > 3"}, "observed P from rank > 3"),
        ("selection O", {"O": "p"}, "selection O from p"),
    ],
)
def test_columns_are_rebound(before, columns, after):
    assert with_columns(parse(before), columns) == parse(after)


@pytest.mark.parametrize(
    ("before", "settings", "after"),
    [
        ("", {"dim": 8}, "train { dim = 8 }"),
        ("train { fit Y }", {"lr": 0.5}, "train { lr = 0.5; fit Y }"),
        ("train { dim = 4; lr = 1 }", {"lr": "tune(1, 2)"}, "train { dim = 4; lr = tune(1, 2) }"),
        ("train { stage { let w = 1 } }", {"w": "-2"}, "train { stage { let w = -2 } }"),
        ("let dim = 4", {"dim": 8}, "let dim = 8; train { dim = 8 }"),
        ("", {"solver": "em"}, 'train { solver = "em" }'),
        ("latent K; reference K = tune(0, 5)", {"K": 3}, "latent K; reference K = 3"),
        ("observed X", {"X": "control"}, 'observed X; reference X = "control"'),
    ],
)
def test_settings_are_replaced_or_added(before, settings, after):
    assert with_settings(parse(before), settings) == parse(after)


@pytest.mark.parametrize(
    ("override", "values", "message"),
    [
        (with_settings, {"gama": 2}, "did you mean gamma?"),
        (with_settings, {"lr": "1, 2"}, "lr takes one value"),
        (with_settings, {"lr": ""}, "cannot read lr=: expected a value"),
        (with_settings, {"lr": float("nan")}, "finite number"),
        (with_columns, {"Z": "z"}, "choose from X, C or Y"),
        (with_columns, {"K": "k"}, "K is latent"),
        (with_columns, {"Y": "watch time"}, 'write "watch time"'),
    ],
)
def test_a_wrong_override_is_a_wrong_call(override, values, message):
    with pytest.raises(UsageError) as refused:
        override(GRAPH, values)
    assert message in str(refused.value)


def test_an_error_in_an_override_points_nowhere_in_the_file():
    program = with_columns(with_settings(GRAPH, {"dim": "0", "gamma": "z"}), {"X": "bucket(x)"})
    with pytest.raises(GraphError) as refused:
        resolve(program)
    assert [error.span for error in refused.value.diagnostics] == [None] * 3
