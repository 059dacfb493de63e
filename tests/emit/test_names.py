"""No name or string in a graph or a table can become code."""

import ast
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causalrec
from causalrec import layers
from causalrec.plan.names import MODULE_ATTRIBUTES
from causalrec.syntax import show
from causalrec.syntax.tree import Text

NAMES = """class def lambda None True return import self torch nn layers train forward Tensor Model
super eval training to type past constant loss Loss LOSS sample weight ﬁt Fit ª a A ℌ H K K
用户 物品 _ __ _x __init__ __class__ x_ dim_ n_u l O I
len float once share straße STRASSE İ""".split()
TEXTS = [
    '"""',
    "'''",
    '"; BREACH(); "',
    "\nBREACH()\n",
    "\\",
    "\\N{",
    "{BREACH}",
    "\r#",
    "雪\u2028x",
]
GRAPH = """
user {0} from u; item {1} from i; observed {2} from {column}; observed {3} from x
latent {4}; outcome {5} from y
{2} -> {1}, {3}, {5}; {0}, {1} -> {4} -> {5}; {3} -> {5}
let {6} = embed({0})
{4} = dot({6}, {1})
reference {2} = {label}
serve E[{5} | do({0}, {1}, {3})]
query {7} = TE({2} -> {5})
train {{ steps = 1 }}
"""


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def scores_and_code(names, column, labels):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({name: rng.integers(2, size=16) for name in "uixy"})
    log[column] = [labels[0]] * 10 + [labels[1]] * 6
    text = GRAPH.format(*names, column=quoted(column), label=quoted(labels[0]))
    model = causalrec.parse(text, name=labels[1]).fit(log, trials=1, progress=False)
    scores = [model.predict(log, query=query)["score"].tolist() for query in ("serve", names[7])]
    return scores, model.code


@pytest.fixture(scope="module")
def plain_scores():
    return scores_and_code([f"N{n}" for n in range(8)], "c", ["first", "second"])[0]


@pytest.mark.parametrize("seed", range(30))
def test_names_and_texts_change_nothing(seed, plain_scores):
    rng = random.Random(seed)
    one_line = [text for text in TEXTS if len(text.splitlines()) == 1]
    column, first = (f"a{rng.choice(one_line)}z" for _ in range(2))
    names = rng.sample(sorted(set(NAMES)), 8)
    scores, code = scores_and_code(names, column, [first, f"b{rng.choice(TEXTS)}z"])
    assert np.allclose(scores, plain_scores, atol=1e-6)
    module = ast.parse(code)
    assert "BREACH" not in {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    methods = [each.name for each in module.body[-1].body]
    assert len(set(methods)) == len(methods)
    assert set(methods) & set(dir(layers.Compiled())) == {"__init__", "forward"}


def test_every_attribute_of_the_base_class_is_reserved():
    public = {name for name in dir(layers.Compiled()) if name[0] != "_" and name.islower()}
    assert public <= MODULE_ATTRIBUTES


def skeleton(code):
    """The module's syntax tree, with every string emptied."""
    module = ast.parse(code)
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value, node.kind = "", None
    return ast.dump(module)


WITH_TEXTS = """
observed C from {column}; observed X from x; outcome Y from y
C -> X, Y; X -> Y  # {comment}
Y ~ normal(linear(X) + bias(C) + (C == {label}))
reference C = {label}
serve E[Y | do(X)]
query effect = TE(C -> Y)
train {{ fit Y weight 1 + (C != {label}); fit X }}
"""
PIECES = st.sampled_from([*TEXTS, "\x0c", "\x85", "\x00", "# coding: utf-7", "%s", "a " * 50])
ANY_TEXT = st.lists(PIECES | st.text(max_size=3), max_size=4).map("".join)


def compiled(backend, file_name, column, label):
    column, label = (f"a{text}z" for text in (column, label))
    log = pd.DataFrame({column: [label, label, "other"] * 2, "x": range(6), "y": range(6)})
    written = {"column": show(Text(column)), "label": show(Text(label))}
    text = WITH_TEXTS.format(comment=written["label"], **written)
    return causalrec.parse(text, name=file_name).compile(backend=backend, log=log)


@pytest.mark.parametrize("backend", ["torch", "pyro"])
def test_no_text_changes_the_shape_of_the_code(backend):
    plain = skeleton(compiled(backend, "plain", "c", "first").encode())

    @settings(derandomize=True, deadline=None, max_examples=15)
    @given(ANY_TEXT, ANY_TEXT, ANY_TEXT)
    def check(file_name, column, label):
        assert skeleton(compiled(backend, file_name, column, label).encode()) == plain

    check()


@pytest.mark.parametrize("backend", ["torch", "pyro"])
@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.permutations(sorted({*NAMES, "pyro", "dist", "poutine", "guide", "model", "prior"})))
def test_no_name_hides_an_import_or_a_method(backend, names):
    text = GRAPH.format(*names, column="c", label="0")
    module = ast.parse(causalrec.parse(text).compile(backend=backend))
    parts = list(ast.walk(module))
    imported = {each.asname or each.name for each in parts if isinstance(each, ast.alias)}
    bound = {each.arg for each in parts if isinstance(each, ast.arg)}
    variables = (each for each in parts if isinstance(each, ast.Name))
    bound |= {each.id for each in variables if isinstance(each.ctx, ast.Store)}
    assert not bound & imported
    methods = [each.name for each in module.body[-1].body if isinstance(each, ast.FunctionDef)]
    assert len(set(methods)) == len(methods)
    compile(module, "model.py", "exec")
