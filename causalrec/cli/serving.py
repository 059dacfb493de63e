"""The commands that read a run folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import causalrec
from causalrec.cli import options as o
from causalrec.cli.files import check_spares_inputs, table_at
from causalrec.cli.reporting import print_result
from causalrec.cli.teams import teamed
from causalrec.stream.launch import leads

if TYPE_CHECKING:
    import pyarrow as pa

Strength = Annotated[
    float, o.option("--strength", "SHARE", "How much of the correction to apply, from 0 to 1.")
]
Parts = Annotated[
    bool, o.option("--parts", None, "Add the score's parts, and what the correction removed.")
]


def predict(
    run: o.Run,
    rows: Annotated[str, o.argument("ROWS", "A table with the columns that the query reads.")],
    output: o.TableOutput,
    query: o.Query = "serve",
    strength: Strength = 1.0,
    parts: Parts = False,
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Write the rows in their order, plus `score`."""
    _check_output(output, run, rows)
    model = causalrec.load_run(run, device)
    scored = model.predict(table_at(rows, encoding), query, strength=strength, parts=parts)
    _write(model, scored, output, as_json)


@teamed
def recommend(
    run: o.Run,
    output: o.TableOutput,
    k: Annotated[int, o.option("-k", "N", "The length of each list.")] = 20,
    users: Annotated[
        str | None, o.option("--for", "TABLE", "Who to serve. The default is every known user.")
    ] = None,
    candidates: Annotated[
        str | None,
        o.option(
            "--candidates",
            "TABLE",
            "The only items to rank, or user-item rows for each user's own.",
        ),
    ] = None,
    query: o.Query = "serve",
    strength: Strength = 1.0,
    parts: Parts = False,
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Write each user's best items that are not yet logged for them."""
    if leads():
        _check_output(output, run, users, candidates)
    model = causalrec.load_run(run, device, frames="arrow")
    asking, offered = table_at(users, encoding), table_at(candidates, encoding)
    lists = model.recommend(
        k, asking, query, strength=strength, candidates=offered, parts=parts, sharded=True
    )
    if leads():
        _write(model, lists, output, as_json)


def evaluate(
    run: o.Run,
    test: Annotated[str, o.argument("TEST", "Rows that the model has not learned from.")],
    ks: o.Cutoffs = None,
    label: o.Label = None,
    rank: o.Rank = "auto",
    query: o.Query = "serve",
    propensity: o.Propensity = None,
    strengths: Annotated[
        list[str] | None,
        o.option("--strength", "SHARES", "Strengths of the correction to sweep, as in 0,0.5,1."),
    ] = None,
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    as_json: o.Json = False,
) -> None:
    """Measure a run on test rows, with intervals."""
    cutoffs = o.numbers("-k", ks or ["5,10,20"], int)
    shares = o.numbers("--strength", strengths or ["1"], float)
    model, table = causalrec.load_run(run, device), table_at(test, encoding)
    options: dict[str, Any] = {"label": label, "rank": rank, "propensity": propensity}
    if len(shares) > 1 and query != "serve":
        raise causalrec.UsageError("strength applies to the served query only")
    found = (
        model.sweep(table, shares, cutoffs, **options)
        if len(shares) > 1
        else model.evaluate(table, cutoffs, query=query, strength=shares[0], **options)
    )
    print_result(as_json, found.to_json(), str(found))


def _check_output(output: Path, run: Path, *tables: str | None) -> None:
    from causalrec.runs import files_of
    from causalrec.tables import check_output

    check_spares_inputs([output], [*tables, *files_of(run)])
    check_output(output)


def _write(model: causalrec.FittedModel, table: pa.Table, output: Path, as_json: bool) -> None:
    from causalrec.tables import write_table

    write_table(table, output, ids=[model.fit.encoder.user_column, model.fit.encoder.item_column])
    result = {"output": str(output), "rows": len(table)}
    print_result(as_json, result, f"wrote {len(table):,} rows to {output}")
