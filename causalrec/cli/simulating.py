"""The commands that work in a world whose truth is known."""

from pathlib import Path
from typing import Annotated

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import check_spares_inputs, file_of, table_at
from causalrec.cli.reporting import print_result
from causalrec.diagnostics import UsageError
from causalrec.resources import shipped_graphs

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
    if not _is_run(graph):
        types = table_at(log, encoding)
        drawn = causalrec.load(graph).simulate(
            rows, users=users, items=items, seed=seed, bias=bias, log=types, columns=columns
        )
    elif users is None and items is None and log is None and not columns:
        drawn = causalrec.load_run(graph).simulate(rows, seed=seed, bias=bias)
    else:
        message = f"the run {graph} has its own users, items and columns"
        raise UsageError(message, "leave out --users, --items, --log and --column")
    paths = drawn.save(output, overwrite=overwrite)
    tables = {name: {"output": str(path), "rows": drawn.rows[name]} for name, path in paths.items()}
    lines = (f"wrote {drawn.rows[name]:,} rows to {path}" for name, path in paths.items())
    notes = [note.to_json() for note in drawn.notes]
    print_result(as_json, {"graph": graph, **tables, "diagnostics": notes}, "\n".join(lines))


def loop(
    graphs: o.Graphs,
    world: Annotated[
        str | None, o.option("--world", "GRAPH", "What is true. The default is the first graph.")
    ] = None,
    rounds: Annotated[int, o.option("--rounds", "N", "How often to retrain and serve.")] = 6,
    k: Annotated[int, o.option("-k", "N", "The length of each list.")] = 10,
    rows: Rows = None,
    users: Users = None,
    items: Items = None,
    seed: o.Seed = 0,
    bias: Bias = 1.0,
    setting: o.Settings = None,
    trials: Annotated[int, o.option("--trials", "N", "Settings to try in each fit.")] = 1,
    as_json: o.Json = False,
) -> None:
    """Serve, log and retrain under each graph, and track true utility, coverage and Gini."""
    found = causalrec.loop(
        graphs,
        world=world,
        rounds=rounds,
        k=k,
        rows=rows,
        users=users,
        items=items,
        seed=seed,
        bias=bias,
        settings=o.assignments("--set", setting),
        trials=trials,
    )
    print_result(as_json, found.to_json(), str(found))


def _is_run(source: str) -> bool:
    """A run folder that shares a shipped graph's name is written ./NAME."""
    return Path(source).is_dir() and source not in shipped_graphs()
