"""The commands that train a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import causalrec
from causalrec.api.fitting import FitOptions, fit_graph
from causalrec.cli import options as o
from causalrec.cli.files import (
    Input,
    check_spares_inputs,
    file_of,
    log_at,
    table_at,
    tables_at,
)
from causalrec.cli.reporting import print_result
from causalrec.cli.teams import check_alone, teamed
from causalrec.stream.launch import leads

if TYPE_CHECKING:
    from causalrec.api.model import FittedModel

Output = Annotated[Path, o.option("-o --output", "RUN", "The run folder to write.")]
Resume = Annotated[bool, o.option("--resume", None, "Go on from the last checkpoint.")]
Memory = Annotated[
    str | None,
    o.option("--memory", "SIZE", "Stream a Parquet log that would not fit in this, such as 4GB."),
]


@teamed
def fit(
    graph: o.Graph,
    log: o.Log,
    output: Output,
    random: o.Random = None,
    valid: o.Valid = None,
    join: o.Join = None,
    column: o.Columns = None,
    setting: o.Settings = None,
    trials: o.Trials = None,
    seed: o.Seed = 0,
    backend: o.Backend = "torch",
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    overwrite: o.Overwrite = False,
    resume: Resume = False,
    memory: Memory = None,
    as_json: o.Json = False,
) -> None:
    """Train the graph's model on a log, and save it as a run folder."""
    overrides = o.assignments("--column", column), o.assignments("--set", setting)
    bound = causalrec.load(graph).with_overrides(*overrides)
    bound.identified()

    inputs = [file_of(graph), log, random, valid, *(join or ())]
    checkpoints = _prepare(output, overwrite, inputs) if leads() else None
    model = fit_graph(
        bound,
        log_at(log, encoding),
        table_at(random, encoding),
        table_at(valid, encoding),
        tables_at(join, encoding),
        FitOptions(trials, seed, backend, device, True, None, checkpoints, resume, memory),
        lambda fitted: fitted.save(output, overwrite=overwrite),
    )
    _report(model, output, as_json, {"graph": graph}, str(model))


def update(
    run: o.Run,
    log: Annotated[str, o.argument("LOG", "New rows, or the whole log with them.")],
    output: Output,
    random: o.Random = None,
    valid: Annotated[str | None, o.option("--valid", "TABLE", "If the graph trains on it.")] = None,
    join: o.Join = None,
    seed: o.Seed = 0,
    device: o.Device = "cpu",
    encoding: o.Encoding = "utf-8",
    overwrite: o.Overwrite = False,
    resume: Resume = False,
    as_json: o.Json = False,
) -> None:
    """Take new rows, users and items into a run, starting from its weights."""
    from causalrec.api.updating import update_model

    check_alone("update")
    checkpoints = _prepare(output, overwrite, [log, random, valid, *(join or ())])
    model = update_model(
        causalrec.load_run(run, device),
        table_at(log, encoding),
        random=table_at(random, encoding),
        valid=table_at(valid, encoding),
        join=tables_at(join, encoding),
        seed=seed,
        checkpoints=checkpoints,
        resume=resume,
        deliver=lambda updated: updated.save(output, overwrite=overwrite),
    )
    added = "added {rows:,} rows, {users:,} users and {items:,} items; {way}"
    _report(model, output, as_json, {}, added.format(**model.record["updates"][-1]))


def _prepare(output: Path, overwrite: bool, inputs: list[Input]) -> Path:
    """Checks the run folder before any work is spent on it, and says where checkpoints go."""
    from causalrec.runs import check_destination, files_of
    from causalrec.runs.checkpoints import beside

    check_spares_inputs([output, beside(output), *files_of(output)], inputs)
    check_destination(output, overwrite=overwrite)
    return beside(output)


def _report(model: "FittedModel", output: Path, as_json: bool, facts: dict, text: str) -> None:
    notes = [note.to_json() for note in model.notes]
    result = {**facts, "run": str(output), **model.record, "diagnostics": notes}
    print_result(as_json, result, f"{text}\nsaved as {output}")
