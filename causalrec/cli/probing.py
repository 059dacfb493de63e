"""The commands that doubt a graph: against its log, and against what no log shows."""

import typer

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import table_at, tables_at
from causalrec.cli.reporting import REFUSED, print_result


def diagnose(
    graph: o.Graph,
    log: o.Log,
    random: o.Random = None,
    join: o.Join = None,
    column: o.Columns = None,
    seed: o.Seed = 0,
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Say whether a log agrees with the graph and can support its queries."""
    found = causalrec.load(graph).diagnose(
        table_at(log, encoding),
        random=table_at(random, encoding),
        join=tables_at(join, encoding),
        columns=o.assignments("--column", column),
        seed=seed,
    )
    print_result(as_json, {**found.to_json(), "graph": graph}, repr(found))
    if any(each.severity == "error" for each in found.diagnostics):
        raise typer.Exit(REFUSED)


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
