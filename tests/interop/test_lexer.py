import random

from pygments import token
from pygments.lexers import get_lexer_for_filename

from causalrec.interop.lexer import CgraphLexer
from causalrec.resources import shipped_graphs


def lexed(text):
    return [(kind, word) for _, kind, word in CgraphLexer().get_tokens_unprocessed(text)]


def test_shipped_graphs_have_no_stray_token():
    for path in shipped_graphs().values():
        assert token.Error not in dict(lexed(path.read_text(encoding="utf-8"))), path.name


def test_no_text_is_lost_however_wrong():
    chance = random.Random(0)
    pieces = [*'()[]{}"#\\\n\t\r ;$', "->", "e\u0301", "点", "user", "1e9"]
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=20))
        assert "".join(word for _, word in lexed(text)) == text


def test_a_word_is_a_keyword_only_where_the_parser_takes_it_for_one():
    text = 'user item from "a"  # who\nuser -> dot\nserve E[Y | do(X)] * dot(U, 2)\nfit Y on log'
    words = [(kind, word) for kind, word in lexed(text) if word.strip(" \n()[],")]
    by_kind = {kind: " ".join(w for k, w in words if k is kind) for kind, _ in words}
    assert by_kind == {
        token.Keyword.Declaration: "user",
        token.Keyword: "from serve fit on",
        token.Name: "item user dot Y X U Y",
        token.Name.Decorator: "E do",
        token.Name.Builtin: "dot",
        token.Name.Constant: "log",
        token.Operator: "-> | *",
        token.String: '"a"',
        token.Number: "2",
        token.Comment.Single: "# who",
    }


def test_pygments_finds_the_plugin():
    assert isinstance(get_lexer_for_filename("study.cgraph"), CgraphLexer)
