import re
from pathlib import Path

from causalrec.resolve import resolve
from causalrec.resolve.functions import MODEL_FUNCTIONS
from causalrec.syntax import parse

PAGE = (Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")


def test_its_graphs_resolve_without_warnings():
    examples = re.findall(r"```cgraph\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    assert not any(resolve(parse(example)).warnings for example in examples)


def test_it_names_every_function():
    assert [name for name in MODEL_FUNCTIONS if not re.search(f"`{name}[(`]", PAGE)] == []
