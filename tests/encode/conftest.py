import pyarrow as pa
import pytest

from causalrec.encode import Encoder
from causalrec.resolve import resolve
from causalrec.syntax import parse
from causalrec.tables import read_table

SIDES = "user U from user_id; item I from item_id"


@pytest.fixture
def table():
    return lambda name="log.csv", **columns: read_table(pa.table(columns), name)


@pytest.fixture
def graph():
    """Declarations, with the user, item and outcome filled in where they are left out."""

    def build(text="", sides=SIDES, serve="E[Y | U, I]"):
        outcome = "" if "outcome" in text else "outcome Y from logged(U, I)"
        return resolve(parse(f"{sides}\n{outcome}\n{text}\nU, I -> Y\nserve {serve}"))

    return build


@pytest.fixture
def learn(graph):
    def build(text, *training, joins=(), **options):
        return Encoder.learn(graph(text, **options), training, joins)

    return build


@pytest.fixture
def weights():
    """Each row of a record as {slot: weight}, without its padding."""

    def read(features):
        rows = zip(features.slots.tolist(), features.weights.tolist(), strict=True)
        return [{s: round(w, 4) for s, w in zip(*row, strict=True) if w} for row in rows]

    return read
