"""Puts a syntax error in the user's words. Common slips have rules; the first that fits wins."""

import unicodedata
from collections.abc import Sequence, Set
from dataclasses import dataclass

from causalrec.diagnostics import Diagnostic, Span, did_you_mean
from causalrec.syntax import limits
from causalrec.syntax.scanner import CLOSERS, Kind, Token

_ROLES = ("user", "item", "observed", "outcome", "latent", "selection")
_STATEMENTS = (*_ROLES, "let", "serve", "query", "reference", "train")
_STEPS = ("let", "fit", "minimize", "lookahead", "stage", "select")
_CLAUSES = ("to", "on", "weight", "for", "with")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_EXAMPLES = {
    **{role: f"{role} X from column" for role in _ROLES},
    "latent": "latent K",
    "let": "let u = embed(U)",
    "serve": "serve E[Y | do(X)]",
    "query": "query uplift = TE(X -> Y)",
    "reference": "reference X = 0",
    "train": "train { epochs = 20 }",
    "stage": "stage with steps=100 { fit Y }",
    "lookahead": "lookahead fit Y on random for w",
}
_FOREIGN_SPELLINGS = {
    spelling: advice
    for spellings, advice in {
        "=> ==> --> → ⟶ ⇒ ➔ ➜ – —": "edges are written ->",
        "<- ←": "edges are written ->, from cause to effect",
        "<--> <=> <==> ↔ ⇔": "a hidden common cause is written <->",
        "**": "powers are written ^",
        "× · ⋅": "products are written *",
        "−": "minus is written -",
        "≥": "write >=",
        "≤": "write <=",
        "≠ <>": "write !=",
        "∼": "write ~",
        ":=": "write =",
        "& &&": "write and",
        "||": "write or",
        "!": "write not",
        "、": "write a plain comma",
        "' ` “ ” ‘ ’ „ « » 「 」": 'text goes in straight double quotes: "like this"',
    }.items()
    for spelling in spellings.split()
}


@dataclass(frozen=True)
class Refusal:
    """The parser could not take `found`. `before` is its statement so far, and `rest` follows."""

    before: Sequence[Token]
    found: Token
    rest: Sequence[Token]
    expected: Set[str]
    open_block: Token | None
    in_columns: bool

    @property
    def after(self) -> Token:
        return self.rest[0] if self.rest else self.found

    @property
    def first_word(self) -> str:
        return self.before[0].text if self.before else ""

    @property
    def at_end(self) -> bool:
        return self.found.kind in (Kind.SEPARATOR, Kind.END) or self.found.text == "}"

    @property
    def open_bracket(self) -> Token | None:
        opened = []
        for token in self.before:
            if token.text in CLOSERS:
                opened.append(token)
            elif token.text in CLOSERS.values():
                opened.pop()
        return opened[-1] if opened else None


def explain(refusal: Refusal) -> Diagnostic:
    of_tokens = (_beyond_limit, _foreign_spelling, _unquoted_column, _stray)
    for rule in (*of_tokens, _brackets, _first_word, _misplaced):
        if found := rule(refusal):
            return found
    return _unexpected(refusal)


def _beyond_limit(refusal: Refusal) -> Diagnostic | None:
    found = refusal.found
    if found.kind is Kind.TOO_DEEP:
        return _error(f"brackets nest more than {limits.BRACKETS} deep here", found.span)
    if found.kind is Kind.HUGE_NUMBER:
        return _error("this number is too large", found.span)
    return None


def _foreign_spelling(refusal: Refusal) -> Diagnostic | None:
    text, span = refusal.found.text, refusal.found.span
    # These cannot be tokens of their own, since `x<-1` and `x--1` are arithmetic.
    if text + refusal.after.text in ("<-", "--", "->", "//") and _touch(span, refusal.after.span):
        text, span = text + refusal.after.text, _from_to(span, refusal.after.span)
    if text in ("-", "--", ">") and "->" in refusal.expected and not refusal.open_bracket:
        return _error(f"'{text}' is not an arrow", span, "edges are written ->")
    if text == "//":
        return _error("'//' is not part of the language", span, "comments start with #")
    if text in _FOREIGN_SPELLINGS:
        return _error(f"{_quote(text)} is not part of the language", span, _FOREIGN_SPELLINGS[text])
    if len(text) == 1 and unicodedata.east_asian_width(text) == "F" and not text.isalpha():
        plain = unicodedata.normalize("NFKC", text)
        return _error(f"'{text}' is a full-width character", span, f"write {_quote(plain)}")
    return None


def _unquoted_column(refusal: Refusal) -> Diagnostic | None:
    found, before = refusal.found, refusal.before
    if not before or not (refusal.in_columns or any(word.text == "from" for word in before[2:])):
        return None
    last = before[-1]
    if last.kind not in (Kind.NAME, Kind.NUMBER) or last.span.line != found.span.line:
        return None
    pieces, column = [last], last.text
    for piece in (found, *refusal.rest):
        touching = _touch(pieces[-1].span, piece.span)
        is_word = piece.kind in (Kind.NAME, Kind.NUMBER) and (touching or piece.text not in _ROLES)
        if not (is_word or (touching and piece.kind is Kind.STRAY and len(piece.text) == 1)):
            break
        pieces.append(piece)
        column += piece.text if touching else f" {piece.text}"
    if len(pieces) == 1 or found.text == "serve" or not column.isprintable():
        return None
    return _error(
        "a column that is not a plain name goes in double quotes",
        _from_to(last.span, pieces[-1].span),
        f'write "{column}"' + (", or put a comma between two columns" if " " in column else ""),
    )


def _stray(refusal: Refusal) -> Diagnostic | None:
    text, span = refusal.found.text, refusal.found.span
    if refusal.found.kind is not Kind.STRAY:
        return None
    if text.startswith('"'):
        return _error("this quote is never closed", span, 'add " before the end of the line')
    if not text.isprintable():
        return _error(f"there is an invisible character here, U+{ord(text):04X}", span, "delete it")
    hint = "write = here" if text == ":" and "=" in refusal.expected else _example(refusal)
    return _error(f"'{text}' is not part of the language", span, hint)


def _brackets(refusal: Refusal) -> Diagnostic | None:
    found, opener = refusal.found, refusal.open_bracket
    if opener and (refusal.at_end or found.span.line > refusal.before[-1].span.line):
        hint = f"add '{CLOSERS[opener.text]}'"
        if not refusal.at_end:
            hint += ", or a comma if the next line continues it"
        return _error(f"this '{opener.text}' is never closed", opener.span, hint)
    if opener and found.text in CLOSERS.values() and found.text != CLOSERS[opener.text]:
        message = f"this '{found.text}' does not match the '{opener.text}' before it"
        return _error(message, found.span, f"add '{CLOSERS[opener.text]}'")
    if found.kind is Kind.END and refusal.open_block and "}" in refusal.expected:
        return _error("this '{' is never closed", refusal.open_block.span, "add '}'")
    closes_nothing = not refusal.open_block if found.text == "}" else not opener
    if found.text in (")", "]", "}") and closes_nothing:
        return _error(f"this '{found.text}' closes nothing", found.span, "delete it")
    return None


def _first_word(refusal: Refusal) -> Diagnostic | None:
    words = _STEPS if refusal.open_block else _STATEMENTS
    word = refusal.first_word
    if refusal.in_columns or len(refusal.before) != 1 or word in words:
        return None
    span = refusal.before[0].span
    if word in _STEPS:
        return _error(f"'{word}' is a training step", span, "put it inside train { ... }")
    if word in _STATEMENTS:
        hint = "close the block with '}' before this line"
        return _error(f"'{word}' cannot be inside a train block", span, hint)
    suggestion = did_you_mean(word, words)
    if refusal.open_block:
        if refusal.found.kind is Kind.NUMBER and not suggestion:
            return _error("a setting needs '='", span, f"write {word} = {refusal.found.text}")
        hint = f"a step starts with {_any_of(words)}"
        return _error(f"'{word}' is not a training step", span, suggestion or hint)
    if refusal.found.kind is Kind.NAME and refusal.found.text == "from":
        return _error(f"{word} needs a role", span, f"write, say, observed {word} from ...")
    if refusal.found.kind is Kind.NAME and not suggestion and refusal.after.text in ("->", "<->"):
        return _error("a comma or an arrow is missing here", refusal.found.span)
    if refusal.found.kind is Kind.NAME or (suggestion and refusal.found.text == "{"):
        hint = f"a node's role is {_any_of(_ROLES)}"
        return _error(f"no statement starts with '{word}'", span, suggestion or hint)
    if refusal.found.text == "[":
        return _error("a query needs a statement", span, "start the line with serve")
    hint = (
        f"declare it (observed {word}), give it an edge ({word} -> Y) or define it ({word} = ...)"
    )
    return _error(f"{word} alone is not a statement", span, hint)


def _misplaced(refusal: Refusal) -> Diagnostic | None:
    text, span = refusal.found.text, refusal.found.span
    after_value = "*" in refusal.expected or Kind.NAME not in refusal.expected
    if not refusal.before or refusal.in_columns or not after_value:
        return None
    if refusal.first_word in ("fit", "minimize", "lookahead") and text in _CLAUSES:
        hint = "the order is fit ... to ... on ... weight ... for ... with ...; only fit takes to"
        return _error(f"'{text}' is out of place", span, hint)
    if text == "=" and "==" in refusal.expected:
        return _error("'=' does not compare", span, "a comparison is written ==")
    if text in _COMPARISONS and any(token.text in _COMPARISONS for token in refusal.before):
        return _error("comparisons cannot be chained", span, "write a < b and b < c")
    if text in _STATEMENTS + _STEPS and not refusal.open_bracket:
        return _error(f"'{text}' starts a new statement", span, "put ';' or a new line before it")
    if text == "|" and (opener := refusal.open_bracket) and opener.text == "(":
        return _error("'|' belongs in square brackets", span, "write E[Y | do(X)]")
    return None


def _unexpected(refusal: Refusal) -> Diagnostic:
    found, before = refusal.found, refusal.before
    wanted = _wanted(refusal)
    hint = _example(refusal)
    if refusal.at_end and before and not (refusal.in_columns and found.text):
        message = f"expected {wanted} after {_quote(before[-1].text)}"
        return _error(message, before[-1].span, hint)
    if found.kind is Kind.END or found.text == "\n":
        return _error(f"expected {wanted}", found.span)
    if found.kind is Kind.NAME and Kind.NAME not in refusal.expected:
        words = ("from",) if refusal.first_word in _ROLES else _CLAUSES * bool(refusal.open_block)
        hint = did_you_mean(found.text, set(words) - {found.text}) or hint
    return _error(f"expected {wanted}, not {_quote(found.text)}", found.span, hint)


def _wanted(refusal: Refusal) -> str:
    """LALR merges states, so what it expects after a value is too wide to list as it is."""
    expected, words = refusal.expected, [token.text for token in refusal.before]
    if Kind.NUMBER in expected:
        return "a value"
    if Kind.NAME in expected:
        return "a name" if words else "a statement"
    if opener := refusal.open_bracket:
        return f"',' or '{CLOSERS[opener.text]}'"
    if words.count("if") > words.count("else"):
        return "'else'"
    if refusal.in_columns:
        return "',' or nothing more"
    if len(words) == 2 and words[0] in ("let", "query", "reference"):
        return "'='"
    if words and words[0] in _ROLES and not {"from", "->", "<->", "=", "~"} & set(words):
        return "',' or 'from'"
    if "|" in words[:2] and "~" not in words:
        return "',' or '~'"
    if len(expected) <= 3 and Kind.SEPARATOR not in expected:
        return _any_of([f"'{symbol}'" for symbol in sorted(expected)])
    return "the end of the statement"


def _example(refusal: Refusal) -> str | None:
    """An example shows a statement's form, which is no help once its value has begun."""
    if refusal.in_columns or any(token.text == "=" for token in refusal.before):
        return None
    example = _EXAMPLES.get(refusal.first_word)
    return example and f"for example: {example}"


def _error(message: str, span: Span, hint: str | None = None) -> Diagnostic:
    return Diagnostic("error", message, span, hint)


def _any_of(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"


def _quote(text: str) -> str:
    if text.startswith('"') and len(text) > 1:
        return text
    return f'"{text}"' if "'" in text else f"'{text}'"


def _touch(left: Span, right: Span) -> bool:
    return (left.end_line, left.end_column) == (right.line, right.column)


def _from_to(first: Span, last: Span) -> Span:
    return Span(first.line, first.column, last.end_line, last.end_column)
