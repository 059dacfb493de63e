"""The commands that need only a graph."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import check_writable, file_of, table_at, tables_at, write_file
from causalrec.cli.reporting import REFUSED, print_json, print_result, tell
from causalrec.diagnostics import CausalrecError, DataError, GraphError, UsageError, did_you_mean
from causalrec.resources import shipped_graphs

if TYPE_CHECKING:
    from causalrec.api.report import Report
    from causalrec.tables import Table


def check(
    graphs: o.Graphs,
    log: o.TypesFrom = None,
    random: o.Random = None,
    join: o.Join = None,
    column: o.Columns = None,
    setting: o.Settings = None,
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Say whether each query can be answered, and with which defaults."""
    columns, settings = o.assignments("--column", column), o.assignments("--set", setting)
    tables = table_at(log, encoding), table_at(random, encoding), tables_at(join, encoding)
    all_ok = True
    for number, (name, found) in enumerate(_reports(graphs, columns, settings, *tables)):
        if len(graphs) > 1 and not as_json:
            print("\n" * bool(number) + f"== {name}")
        if isinstance(found, CausalrecError):
            diagnostics = [each.to_json() for each in found.diagnostics]
            if as_json:
                print_json({"graph": name, "queries": [], "diagnostics": diagnostics})
            else:
                tell(str(found))
        else:
            print_result(as_json, found.to_json() | {"graph": name}, found.summary())
            for each in () if as_json else found.diagnostics:
                tell(f"\n{each.render(found.graph.source)}")
        all_ok &= not isinstance(found, CausalrecError) and found.ok
    if not all_ok:
        raise typer.Exit(REFUSED)


def _reports(
    names: list[str],
    columns: dict[str, str],
    settings: dict[str, str],
    log: Table | None,
    random: Table | None,
    joins: list[Table | None],
) -> Iterator[tuple[str, Report | CausalrecError]]:
    """One graph's refusal does not stop the others."""
    loaded, refused = {}, {}
    for name in names:
        try:
            loaded[name] = causalrec.load(name)
        except (GraphError, DataError) as refusal:
            refused[name] = refusal
    if loaded:
        from causalrec.api.overrides import share_out

        own = dict(zip(loaded, share_out(list(loaded.values()), columns, settings), strict=True))
    for name in names:
        if name in refused:
            yield name, refused[name]
            continue
        try:
            yield (
                name,
                loaded[name].with_overrides(*own[name]).check(log, random=random, join=joins),
            )
        except (GraphError, DataError) as refusal:
            yield name, refusal


def compile(
    graph: o.Graph,
    output: Annotated[
        Path | None, o.option("-o --output", "FILE", "The module. The default is stdout.")
    ] = None,
    log: o.TypesFrom = None,
    random: o.Random = None,
    join: o.Join = None,
    column: o.Columns = None,
    setting: o.Settings = None,
    backend: o.Backend = "torch",
    encoding: o.Encoding = "utf-8",
) -> None:
    """Write the graph's model as a Python module."""
    overrides = o.assignments("--column", column), o.assignments("--set", setting)
    if output:
        check_writable(output, [file_of(graph), log, random, *(join or ())])
    bound = causalrec.load(graph).with_overrides(*overrides)
    source = bound.compile(
        table_at(log, encoding),
        random=table_at(random, encoding),
        join=tables_at(join, encoding),
        backend=backend,
    )
    if output:
        write_file(output, source.encode())
    else:
        print(source, end="")


def render(
    graph: o.Graph,
    output: Annotated[Path, o.option("-o --output", "FILE", "An .svg, .png, .pdf or .dot file.")],
    query: Annotated[str, o.option("--query", "NAME", "The query to mark on it.")] = "serve",
    plain: Annotated[bool, o.option("--plain", None, "Mark no query.")] = False,
) -> None:
    """Draw the graph, with a query's paths and sets."""
    check_writable(output, [file_of(graph)])
    if not output.suffix:
        raise UsageError(f"the name {output} does not say which format to write", "end it in .svg")
    picture = causalrec.load(graph).render(output.suffix[1:].lower(), None if plain else query)
    write_file(output, picture)


def convert(
    graph: Annotated[
        str, o.argument("GRAPH", "A .cgraph, .dagitty or .dot file, or a shipped name.")
    ],
    output: Annotated[Path, o.option("-o --output", "FILE", "A .cgraph, .dagitty or .dot file.")],
    serve: Annotated[
        str | None, o.option("--serve", "QUERY", "The query, in place of the file's marks.")
    ] = None,
) -> None:
    """Translate a graph from or to dagitty and DOT."""
    from causalrec.interop import formats

    check_writable(output, [file_of(graph)])
    text = formats.write(causalrec.load(graph, serve=serve).resolved, output.name)
    write_file(output, text.encode())


def graphs(
    name: Annotated[str | None, o.argument("[NAME]", "The graph to print.")] = None,
    as_json: o.Json = False,
) -> None:
    """List the shipped graphs, or print one to start from."""
    listed = {each.name: each for each in causalrec.list_graphs()}
    if name is None:
        names = max(map(len, listed))
        kinds = max(len(each.bias) for each in listed.values())
        lines = (f"{g.name:<{names}}  {g.bias:<{kinds}}  {g.summary}" for g in listed.values())
        print_result(as_json, [each._asdict() for each in listed.values()], "\n".join(lines))
    elif name in listed:
        text = shipped_graphs()[name].read_text(encoding="utf-8")
        print_result(as_json, listed[name]._asdict() | {"text": text}, text.rstrip("\n"))
    else:
        hint = did_you_mean(name, listed) or "`causalrec graphs` lists them"
        raise DataError(f"there is no shipped graph named {name}", hint)
