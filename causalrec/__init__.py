"""A compiler from causal graphs to debiased recommenders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from causalrec.diagnostics import CausalrecError, DataError, GraphError, UsageError

if TYPE_CHECKING:
    from causalrec.api.comparing import compare
    from causalrec.api.graph import CausalGraph
    from causalrec.api.loading import from_dagitty, from_dot, from_networkx, load, parse
    from causalrec.api.looping import loop
    from causalrec.api.model import FittedModel, load_run
    from causalrec.api.shipped import list_graphs
    from causalrec.api.splitting import split
    from causalrec.tables import read_table

# Imported on first use, so that parsing needs no torch and a generated model needs no parser.
_HOMES = {
    "CausalGraph": "api.graph",
    "load": "api.loading",
    "parse": "api.loading",
    "from_dagitty": "api.loading",
    "from_dot": "api.loading",
    "from_networkx": "api.loading",
    "load_ipython_extension": "notebook",
    "FittedModel": "api.model",
    "load_run": "api.model",
    "compare": "api.comparing",
    "loop": "api.looping",
    "list_graphs": "api.shipped",
    "split": "api.splitting",
    "read_table": "tables",
}

__all__ = [
    "CausalGraph",
    "CausalrecError",
    "DataError",
    "FittedModel",
    "GraphError",
    "UsageError",
    "compare",
    "from_dagitty",
    "from_dot",
    "from_networkx",
    "list_graphs",
    "load",
    "load_run",
    "loop",
    "parse",
    "read_table",
    "split",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'causalrec' has no attribute {name!r}")
    return getattr(import_module(f"causalrec.{_HOMES[name]}"), name)
