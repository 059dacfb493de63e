"""The commands that train a run."""

from pathlib import Path
from typing import Annotated

import causalrec
from causalrec.api.fitting import FitOptions, fit_graph
from causalrec.cli import options as o
from causalrec.cli.files import (
    check_spares_inputs,
    file_of,
    table_at,
    tables_at,
)
from causalrec.cli.reporting import print_result

Resume = Annotated[bool, o.option("--resume", None, "Go on from the last checkpoint.")]


def fit(
    graph: o.Graph,
    log: o.Log,
    output: Annotated[Path, o.option("-o --output", "RUN", "The run folder to write.")],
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
    as_json: o.Json = False,
) -> None:
    """Train the graph's model on a log, and save it as a run folder."""
    overrides = o.assignments("--column", column), o.assignments("--set", setting)
    bound = causalrec.load(graph).with_overrides(*overrides)
    bound.identified()

    from causalrec.runs import check_destination, files_of
    from causalrec.runs.checkpoints import beside

    inputs = [file_of(graph), log, random, valid, *(join or ())]
    check_spares_inputs([output, beside(output), *files_of(output)], inputs)
    check_destination(output, overwrite=overwrite)
    model = fit_graph(
        bound,
        table_at(log, encoding),
        table_at(random, encoding),
        table_at(valid, encoding),
        tables_at(join, encoding),
        FitOptions(trials, seed, backend, device, True, None, beside(output), resume),
        lambda fitted: fitted.save(output, overwrite=overwrite),
    )
    notes = [note.to_json() for note in model.notes]
    result = {"graph": graph, "run": str(output), **model.record, "diagnostics": notes}
    print_result(as_json, result, f"{model}\nsaved as {output}")
