"""The arguments and options that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from causalrec.diagnostics import UsageError

Number = TypeVar("Number", int, float)


def option(flags: str, metavar: str | None, help: str) -> Any:
    return Option(*flags.split(), metavar=metavar, help=help)


def argument(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help, show_default=False)


Graph = Annotated[str, argument("GRAPH", "A .cgraph file, or the name of a shipped graph.")]
Graphs = Annotated[list[str], argument("GRAPH...", "Files, or names of shipped graphs.")]
Log = Annotated[str, argument("LOG", "The log, as CSV or Parquet.")]
Run = Annotated[Path, argument("RUN", "A folder that fit wrote.")]

TypesFrom = Annotated[str | None, option("--log", "TABLE", "A log to learn column types from.")]
Random = Annotated[str | None, option("--random", "TABLE", "Random traffic to learn from.")]
Valid = Annotated[str | None, option("--valid", "TABLE", "Rows to stop and tune on.")]
Join = Annotated[list[str] | None, option("--join", "TABLE", "A user or item table. Repeatable.")]
Columns = Annotated[
    list[str] | None,
    option("--column", "NODE=...", "Bind a node to whatever may follow `from`. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    option("--set", "NAME=VALUE", "Replace a setting, let or reference. Repeatable."),
]
Trials = Annotated[int | None, option("--trials", "N", "Settings to try. 1 turns tuning off.")]
Seed = Annotated[int, option("--seed", "N", "The seed of every random choice.")]
Backend = Annotated[str, option("--backend", "NAME", "The library that the model is written in.")]
Device = Annotated[str, option("--device", "NAME", "A PyTorch device, such as cuda.")]

Query = Annotated[str, option("--query", "NAME", "The query that gives the score.")]
Cutoffs = Annotated[
    list[str] | None, option("-k --ks", "K,...", "List lengths. The default is 5,10,20.")
]
Label = Annotated[str | None, option("--label", "EXPR", 'The label, such as "rating >= 4".')]
Rank = Annotated[str, option("--rank", "auto|rows|catalogue", "What is ranked for each user.")]
Propensity = Annotated[
    str | None, option("--propensity", "COLUMN", "Logged propensities, for ips, snips and dr.")
]

TableOutput = Annotated[
    Path, option("-o --output", "TABLE", "A .csv, .tsv, .parquet or .xlsx file.")
]
Encoding = Annotated[str, option("--encoding", "NAME", "The encoding of text tables.")]
Overwrite = Annotated[bool, option("--overwrite", None, "Replace an earlier result.")]
Json = Annotated[bool, option("--json", None, "Print the result as JSON.")]


def assignments(flag: str, given: list[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise UsageError(f"{flag} takes NAME=VALUE, not {text}")
        if found.setdefault(name, value) != value:
            raise UsageError(f"{flag} gives {name} two values, {found[name]} and {value}")
    return found


def numbers(flag: str, given: list[str] | None, kind: Callable[[str], Number]) -> list[Number]:
    try:
        return [kind(part) for text in given or () for part in text.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise UsageError(f"{flag} takes {wanted}, not {','.join(given or ())}") from None
