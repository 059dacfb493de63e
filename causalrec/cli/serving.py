"""The commands that read a run folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import check_spares_inputs, table_at
from causalrec.cli.reporting import print_result

if TYPE_CHECKING:
    import pyarrow as pa


def predict(
    run: o.Run,
    rows: Annotated[str, o.argument("ROWS", "A table with the columns that the query reads.")],
    output: o.TableOutput,
    query: o.Query = "serve",
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Write the rows in their order, plus `score`."""
    _check_output(output, run, rows)
    model = causalrec.load_run(run, device)
    _write(model.predict(table_at(rows, encoding), query), output, as_json)


def recommend(
    run: o.Run,
    output: o.TableOutput,
    k: Annotated[int, o.option("-k", "N", "The length of each list.")] = 20,
    users: Annotated[
        str | None, o.option("--for", "TABLE", "Who to serve. The default is every known user.")
    ] = None,
    query: o.Query = "serve",
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Write each user's best items that are not yet logged for them."""
    _check_output(output, run, users)
    model = causalrec.load_run(run, device, frames="arrow")
    _write(model.recommend(k, table_at(users, encoding), query), output, as_json)


def evaluate(
    run: o.Run,
    test: Annotated[str, o.argument("TEST", "Rows that the model has not learned from.")],
    ks: o.Cutoffs = None,
    label: o.Label = None,
    rank: o.Rank = "auto",
    query: o.Query = "serve",
    propensity: o.Propensity = None,
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Measure a run on test rows, with intervals."""
    cutoffs = o.numbers("-k", ks or ["5,10,20"], int)
    found = causalrec.load_run(run, device).evaluate(
        table_at(test, encoding),
        cutoffs,
        label=label,
        rank=rank,
        query=query,
        propensity=propensity,
    )
    print_result(as_json, found.to_json(), str(found))


def _check_output(output: Path, run: Path, table: str | None) -> None:
    from causalrec.runs import files_of
    from causalrec.tables import check_output

    check_spares_inputs([output], [table, *files_of(run)])
    check_output(output)


def _write(table: pa.Table, output: Path, as_json: bool) -> None:
    from causalrec.tables import write_table

    write_table(table, output)
    result = {"output": str(output), "rows": len(table)}
    print_result(as_json, result, f"wrote {len(table):,} rows to {output}")
