"""The commands that work in a world whose truth is known."""

from pathlib import Path
from typing import Annotated

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import check_spares_inputs, file_of, table_at
from causalrec.cli.reporting import print_result

Rows = Annotated[int | None, o.option("--rows", "N", "Rows in the log.")]
Users = Annotated[int | None, o.option("--users", "N", "Users in the world.")]
Items = Annotated[int | None, o.option("--items", "N", "Items in the world.")]
Bias = Annotated[float, o.option("--bias", "STRENGTH", "How biased the log is. 0 is no bias.")]


def simulate(
    graph: Annotated[str, o.argument("GRAPH", "A .cgraph file, a shipped graph or a run folder.")],
    output: Annotated[Path, o.option("-o --output", "DIR", "The folder for the four tables.")],
    rows: Rows = None,
    users: Users = None,
    items: Items = None,
    seed: o.Seed = 0,
    bias: Bias = 1.0,
    log: o.TypesFrom = None,
    column: o.Columns = None,
    encoding: o.Encoding = "utf-8",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Draw a biased log from a graph, and test rows with the query's true value."""
    columns = o.assignments("--column", column)

    from causalrec.api.simulating import checked_paths

    check_spares_inputs(checked_paths(output, overwrite=True).values(), [file_of(graph), log])
    checked_paths(output, overwrite=overwrite)
    drawn = causalrec.load(graph).simulate(
        rows,
        users=users,
        items=items,
        seed=seed,
        bias=bias,
        log=table_at(log, encoding),
        columns=columns,
    )
    paths = drawn.save(output, overwrite=overwrite)
    tables = {name: {"output": str(path), "rows": drawn.rows[name]} for name, path in paths.items()}
    lines = (f"wrote {drawn.rows[name]:,} rows to {path}" for name, path in paths.items())
    notes = [note.to_json() for note in drawn.notes]
    print_result(as_json, {"graph": graph, **tables, "diagnostics": notes}, "\n".join(lines))
