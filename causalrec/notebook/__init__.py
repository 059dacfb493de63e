"""The IPython extension. `%load_ext causalrec` adds the cell magic `%%cgraph [name]`."""

from keyword import iskeyword
from typing import Any

from causalrec.diagnostics import UsageError


def load_ipython_extension(shell: Any) -> None:
    def cgraph(line: str, cell: str) -> None:
        """Check and draw the cell's graph, and bind it to the name given, or to `graph`."""
        from IPython.display import display

        from causalrec import parse

        name = line.strip() or "graph"
        if not name.isidentifier() or iskeyword(name):
            raise UsageError(f"%%cgraph takes one Python name, not {name}", "write %%cgraph graph")
        # The blank line stands for the magic's own, so that messages count the cell's lines.
        graph = shell.user_ns[name] = parse(f"\n{cell}", f"{name}.cgraph")
        display(graph.check())

    shell.register_magic_function(cgraph, "cell")
