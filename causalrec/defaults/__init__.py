"""Writes out, in the language itself, everything that a graph leaves to the compiler."""

from causalrec.defaults.assume import assume_schema
from causalrec.defaults.complete import Completed, complete

__all__ = ["Completed", "assume_schema", "complete"]
