"""Sets a formula as mathematics. The HTML needs no script or font, so any viewer can show it."""

import re
from html import escape

_PIECE = re.compile(
    r"""
      (?P<text>   "(?:\\.|[^"\\])*" )
    | Σ_(?: \{(?P<indices>[^}]*)\} | (?P<index>\S+) )\s
    | (?P<mean>   E(?=\[) )
    | (?P<word>   (?<=\s)(?:where|if|else|and|or|not)(?=\s) )
    | (?P<number> [0-9][0-9.]*(?:e[+-]?[0-9]+)? )
    | (?P<name>   [^\s"'()\[\],;|=<>!+*/^-]+ ) (?P<star>\*)? (?P<primes>'*)
    | (?P<sign>   [<>!=]= | \S | \s )
    """,
    re.VERBOSE,
)
# Each sign in HTML and in LaTeX.
_SIGNS = {
    "-": ("−", "-"),
    "*": ("·", r"\cdot "),
    "|": ("∣", r"\mid "),
    "<=": ("≤", r"\le "),
    ">=": ("≥", r"\ge "),
    "!=": ("≠", r"\ne "),
    "==": ("=", "="),
    "^": ("^", r"\wedge "),
    " ": (" ", r"\,"),
}


def as_html(formula: str) -> str:
    return "".join(map(_html, _PIECE.finditer(formula)))


def as_latex(formula: str) -> str:
    return "".join(map(_latex, _PIECE.finditer(formula)))


def _html(piece: re.Match[str]) -> str:
    if index := piece["indices"] or piece["index"]:
        below = f'<span style="display:block;font-size:.65em">{as_html(index)}</span>'
        stacked = "display:inline-block;vertical-align:middle;text-align:center;line-height:1.1"
        sign = '<span style="display:block;font-size:1.5em;padding-top:.3em">∑</span>'
        return f'<span style="{stacked}">{sign}{below}</span> '
    if name := piece["name"]:
        is_function = piece.string.startswith("(", piece.end()) and name != "P"
        shown = escape(name) if is_function else f"<i>{escape(name)}</i>"
        return shown + "<sup>∗</sup>" * bool(piece["star"]) + "′" * len(piece["primes"])
    if piece["mean"]:
        return "<b>E</b>"
    return _SIGNS[piece[0]][0] if piece[0] in _SIGNS else escape(piece[0])


def _latex(piece: re.Match[str]) -> str:
    if index := piece["indices"] or piece["index"]:
        return rf"\sum_{{{as_latex(index)}}} "
    if name := piece["name"]:
        shown = name if len(name) == 1 and name.isascii() and name.isalpha() else _words(name)
        return shown + "^{*}" * bool(piece["star"]) + piece["primes"]
    if piece["mean"]:
        return r"\mathbb{E}"
    if piece["text"] or piece["word"]:
        return _words(piece[0])
    return _SIGNS[piece[0]][1] if piece[0] in _SIGNS else piece[0]


def _words(text: str) -> str:
    r"""MathJax and KaTeX differ over escapes inside \text, so special letters go outside it."""
    spelled = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "<": r"\lt ", ">": r"\gt "}
    spelled |= {letter: f"\\{letter}" for letter in "_%$#&{}"}
    parts = re.split(f"([{re.escape(''.join(spelled))}])", text)
    return "".join(spelled.get(part, rf"\text{{{part}}}") for part in parts if part)
