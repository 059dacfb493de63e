"""The commands that set up and run a comparison."""

from pathlib import Path
from typing import Annotated

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import (
    check_spares_inputs,
    check_writable,
    file_of,
    table_at,
    tables_at,
)
from causalrec.cli.reporting import print_result
from causalrec.diagnostics import DataError, UsageError

SIDES = ("log", "test")


def compare(
    graphs: o.Graphs,
    log: Annotated[str, o.option("--log", "TABLE", "The log to train on.")],
    test: Annotated[str, o.option("--test", "TABLE", "Rows for the final score alone.")],
    output: Annotated[
        Path | None, o.option("-o --output", "FILE", "A report, as .html or .json.")
    ] = None,
    random: o.Random = None,
    valid: o.Valid = None,
    join: o.Join = None,
    column: o.Columns = None,
    setting: o.Settings = None,
    trials: o.Trials = None,
    seed: o.Seed = 0,
    seeds: Annotated[int, o.option("--seeds", "N", "Fits of each model.")] = 3,
    metric: Annotated[str | None, o.option("--metric", "NAME", "The metric that decides.")] = None,
    random_shares: Annotated[
        list[str] | None,
        o.option("--random-shares", "SHARE,...", "Also train on these shares of --random."),
    ] = None,
    ks: o.Cutoffs = None,
    label: o.Label = None,
    rank: o.Rank = "auto",
    propensity: o.Propensity = None,
    by: Annotated[
        list[str] | None,
        o.option("--by", "EXPR", "Also group the report's results by this column. Repeatable."),
    ] = None,
    backend: o.Backend = "torch",
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Set graphs against equally tuned baselines, and say whether they help."""
    columns, settings = o.assignments("--column", column), o.assignments("--set", setting)
    cutoffs = o.numbers("-k", ks or ["5,10,20"], int)
    shares = o.numbers("--random-shares", random_shares, float)
    if output:
        check_writable(output, [*map(file_of, graphs), log, test, random, valid, *(join or ())])

    from causalrec.report.page import is_page

    has_page = output is not None and is_page(output)
    if by and not has_page:
        raise UsageError("--by groups the plots of a page, and there is none", "add -o report.html")
    loaded = list(map(causalrec.load, graphs))
    found = causalrec.compare(
        loaded,
        log=table_at(log, encoding),
        test=table_at(test, encoding),
        random=table_at(random, encoding),
        valid=table_at(valid, encoding),
        join=tables_at(join, encoding),
        columns=columns,
        settings=settings,
        trials=trials,
        seed=seed,
        seeds=seeds,
        metric=metric,
        random_shares=shares,
        ks=cutoffs,
        label=label,
        rank=rank,
        propensity=propensity,
        by=by or (),
        backend=backend,
        device=device,
    )
    print_result(as_json, found.to_json(), str(found))
    if output:
        found.save(output)


def split(
    log: o.Log,
    output: Annotated[Path, o.option("-o --output", "DIR", "The folder for both tables.")],
    by: Annotated[str, o.option("--by", "temporal|user|balanced", "Which rows to hold.")] = "user",
    share: Annotated[float, o.option("--share", "SHARE", "The share of rows to hold.")] = 0.2,
    seed: o.Seed = 0,
    user: Annotated[str, o.option("--user", "COLUMN", "The user's id.")] = "user_id",
    item: Annotated[str, o.option("--item", "COLUMN", "The item's id.")] = "item_id",
    time: Annotated[str, o.option("--time", "COLUMN", "The time of the event.")] = "timestamp",
    encoding: o.Encoding = "utf-8",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Cut a log into a smaller log and a test table."""
    from causalrec.tables import check_output, write_table

    is_parquet = Path(log).is_dir() or Path(log).suffix.lower() in (".parquet", ".pq")
    paths = {side: output / f"{side}.{'parquet' if is_parquet else 'csv'}" for side in SIDES}
    check_spares_inputs(paths.values(), [log])
    for path in paths.values():
        check_output(path)
        if path.exists() and not overwrite:
            raise DataError(f"{path} already exists", "choose another folder, or pass --overwrite")
    sides = causalrec.split(
        table_at(log, encoding), by, share=share, seed=seed, user=user, item=item, time=time
    )
    result, lines = {}, []
    for side, rows in zip(SIDES, sides, strict=True):
        write_table(rows, paths[side])
        result[side] = {"output": str(paths[side]), "rows": len(rows)}
        lines.append(f"wrote {len(rows):,} rows to {paths[side]}")
    print_result(as_json, result, "\n".join(lines))
