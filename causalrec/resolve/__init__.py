"""Checks a syntax tree's names and meaning, and gives the `Graph` that later stages read."""

from causalrec.resolve.estimands import estimand_of
from causalrec.resolve.graph import Graph
from causalrec.resolve.overrides import with_columns, with_settings
from causalrec.resolve.resolver import resolve

__all__ = ["Graph", "estimand_of", "resolve", "with_columns", "with_settings"]
