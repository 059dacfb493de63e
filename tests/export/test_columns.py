"""The exported form of a column expression against the encoder's own, before any tracing."""

import numpy as np
import pytest
import torch
from export.shop import catalogue, events, requests

import causalrec
from causalrec.api.reading import read
from causalrec.diagnostics import DataError
from causalrec.encode import Encoder
from causalrec.encode.calls import Calls
from causalrec.encode.expressions import Evaluator
from causalrec.encode.frame import Frame
from causalrec.encode.operators import FUNCTIONS, OPERATORS
from causalrec.export import operators
from causalrec.export.columns import Columns
from causalrec.export.feed import Feed
from causalrec.export.portable import PortableCalls

TABLES = [read(each, "a table") for each in (events(), catalogue(), requests())]


class TableFeed(Feed):
    def __init__(self, frame):
        super().__init__()
        self.frame = frame

    def __getitem__(self, inlet):
        super().__getitem__(inlet)
        if inlet.labels is None:
            return torch.tensor(self.frame.read(inlet.column, inlet.encoding))
        return torch.tensor(self.frame.read(inlet.column, "words").codes_in(inlet.labels))


def both_ways(text):
    log, joined, rows = TABLES
    graph = causalrec.parse(f"""
        user U from user_id; item I from item_id; outcome Y from click
        observed G from 设备, member; observed B from bucket(score, 3); observed X from {text}
        U, I, G, B, X -> Y; serve E[Y | U, I, X]
    """).resolved
    encoder = Encoder.learn(graph, [log], [joined])
    learned = encoder.learned
    feed = TableFeed(Frame.of(rows, learned.ids, learned.joins))
    columns = Columns(learned, Evaluator(Calls(graph), learned.ids, learned.statistics), feed)
    (field,) = learned.inputs["X"].fields
    with PortableCalls():
        if field.kind == "words":
            found = columns.codes(field.expr, field.codec.labels)
        else:
            found = columns.numbers(field.expr).float()
    return found, encoder.encode(rows, ["X"])["X"]


@pytest.mark.parametrize(
    "text",
    [
        "score if add > 1 else -add",
        "not add",
        '设备 == ""',
        'brand == "x" or 设备 == "NA"',
        "score > mean(score, by=B)",
        "add - max(add, by=U) + std(score)",
        "mean(add, by=G)",
        "popularity(I) * popularity(U) / price + score",
        "bucket(add * price, 4) + 0",
        "bucket(score, 4)",
        "category(add * 2)",
        "设备 if score > 0 else brand",
        "number(add) == position",
    ],
)
def test_an_expression_gives_the_encoders_values(text):
    found, wanted = both_ways(text)
    assert len(wanted.nan_to_num().unique()) > 1
    torch.testing.assert_close(found, wanted, equal_nan=True)


def test_two_texts_cannot_be_compared():
    with pytest.raises(DataError, match="设备 == words cannot be exported"):
        both_ways("设备 == words")


@np.errstate(all="ignore")
def test_every_operator_and_function_of_the_encoder_has_its_like():
    grid = np.stack(np.meshgrid(*[[-800, -1.5, 0, 0.1, 1, 3, np.nan]] * 3)).reshape(3, -1)
    tensors = torch.tensor(grid)
    for sign, compute in OPERATORS.items():
        found = operators.OPERATORS[sign](*tensors[:2])
        np.testing.assert_allclose(found, compute(*grid[:2]), err_msg=sign)
    for name, (arity, compute) in FUNCTIONS.items():
        found = operators.FUNCTIONS[name](*tensors[:arity])
        np.testing.assert_allclose(found, compute(*grid[:arity]), err_msg=name)


def test_the_written_out_search_is_torchs():
    random = torch.Generator().manual_seed(0)
    values = torch.tensor([*range(-1, 12), torch.nan, torch.inf])
    for count in range(20):
        edges = torch.randint(10, (count,), generator=random).float().sort().values
        with PortableCalls():
            found = torch.bucketize(values, edges)
        assert torch.equal(found, torch.bucketize(values, edges))
