"""The command that asks how much an answer depends on the graph being complete."""

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import table_at, tables_at
from causalrec.cli.reporting import print_result


def sensitivity(
    graph: o.Graph,
    log: o.Log,
    query: o.Query = "serve",
    join: o.Join = None,
    column: o.Columns = None,
    seed: o.Seed = 0,
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Say how strong a hidden confounder must be to overturn a backdoor answer."""
    found = causalrec.load(graph).sensitivity(
        table_at(log, encoding),
        query,
        join=tables_at(join, encoding),
        columns=o.assignments("--column", column),
        seed=seed,
    )
    print_result(as_json, {"graph": graph, **found.to_json()}, str(found))
