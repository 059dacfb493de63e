"""Lays Python code out within a line width, the way its formatters do."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

WIDTH = 88
INDENT = "    "

ATOM, POWER, UNARY, PRODUCT, SUM, COMPARISON = range(6)


@dataclass(frozen=True)
class Code:
    """An expression. If it is too long for a line, `opening`, `items` and `closing` spread it over
    several. `binding` says how tightly it holds together as an operand.
    """

    text: str
    binding: int = ATOM
    opening: str = ""
    items: tuple["Code", ...] = ()
    closing: str = ""
    operators: tuple[str, ...] = ()

    def within(self, binding: int) -> "Code":
        return (
            self
            if self.binding <= binding
            else Code(f"({self.text})", ATOM, "(", (self,), ")", ("",))
        )

    def suffixed(self, suffix: str) -> "Code":
        inner = self.within(ATOM)
        return Code(
            inner.text + suffix,
            ATOM,
            inner.opening,
            inner.items,
            inner.closing + suffix,
            inner.operators,
        )

    def prefixed(self, prefix: str, binding: int = ATOM) -> "Code":
        return Code(
            prefix + self.text,
            binding,
            prefix + self.opening,
            self.items,
            self.closing,
            self.operators,
        )


def call(function: str, arguments: Iterable[Code], brackets: str = "()") -> Code:
    items = tuple(arguments)
    opening, closing = function + brackets[0], brackets[1]
    text = opening + ", ".join(item.text for item in items) + closing
    return Code(text, ATOM, opening, items, closing)


def infix(left: Code, operator: str, right: Code, binding: int) -> Code:
    left = left.within(ATOM if binding == POWER else binding)
    right = right.within(UNARY if binding == POWER else binding - 1)
    text = f"{left.text} {operator} {right.text}"
    if left.binding == binding and left.operators:
        return Code(text, binding, "", (*left.items, right), "", (*left.operators, f"{operator} "))
    return Code(text, binding, "", (left, right), "", ("", f"{operator} "))


def statement(head: str, code: Code, depth: int) -> list[str]:
    if not _fits(head + code.text, depth) and code.items and not code.closing:
        code = code.within(ATOM)
    return _lines(head, code, "", depth)


def _lines(head: str, code: Code, tail: str, depth: int) -> list[str]:
    margin = INDENT * depth
    if _fits(head + code.text + tail, depth) or not code.items:
        return [margin + head + code.text + tail]
    if not code.closing:
        heads = (head + code.opening, *code.operators[1:])
        tails = [""] * (len(heads) - 1) + [tail]
        parts = zip(heads, code.items, tails, strict=True)
        return [line for part in parts for line in _lines(*part, depth)]
    joined = ", ".join(item.text for item in code.items)
    if _fits(joined, depth + 1):
        middle = [margin + INDENT + joined]
    else:
        comma = "," if len(code.items) > 1 or code.closing == "]" else ""
        middle = [line for item in code.items for line in _lines("", item, comma, depth + 1)]
    return [margin + head + code.opening, *middle, margin + code.closing + tail]


def _fits(text: str, depth: int) -> bool:
    return len(INDENT) * depth + sum(1 if ord(c) < 0x1100 else 2 for c in text) <= WIDTH


def comment(text: str, depth: int) -> list[str]:
    margin = INDENT * depth
    return [f"{margin}# {line}" for line in _wrapped(_printable(text), depth, 2)]


def docstring(paragraphs: Iterable[str], depth: int) -> list[str]:
    """Text inside a string literal, from which nothing in it can break out."""
    escaped = (_printable(text.replace("\\", "\\\\")).replace('"', "'") for text in paragraphs)
    lines: list[str] = []
    for text in escaped:
        lines += [""] * bool(lines and not text.startswith("- ")) + _wrapped(text, depth, 6)
    margin = INDENT * depth
    if len(lines) == 1:
        return [f'{margin}"""{lines[0]}"""']
    return [
        f'{margin}"""{lines[0]}',
        *((margin + line).rstrip() for line in lines[1:]),
        f'{margin}"""',
    ]


def _wrapped(text: str, depth: int, reserved: int) -> list[str]:
    width = WIDTH - len(INDENT) * depth - reserved
    hanging = "  " if text.startswith("- ") else ""
    return textwrap.wrap(
        text, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def literal(value: object) -> Code:
    if isinstance(value, str):
        plain = value.isprintable() and not {'"', "\\"} & set(value)
        return Code(f'"{value}"' if plain else ascii(value))
    assert isinstance(value, int | float)
    return Code(repr(value), UNARY if value < 0 else ATOM)
