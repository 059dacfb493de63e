"""Text to syntax tree, and back."""

from causalrec.syntax import tree
from causalrec.syntax.parser import parse, parse_expressions, read_source
from causalrec.syntax.printer import show

__all__ = ["parse", "parse_expressions", "read_source", "show", "tree"]
