"""Says whether a graph's correction helps."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from torch import nn

from causalrec.api.fitting import backend_named, check_fit_options, check_seed
from causalrec.api.graph import CausalGraph
from causalrec.api.loading import load, parse
from causalrec.api.model import check_device, cutoffs
from causalrec.api.notes import announce
from causalrec.api.overrides import share_out
from causalrec.api.plotting import groupings
from causalrec.api.progress import shown_progress
from causalrec.api.reading import read, read_for_fit
from causalrec.diagnostics import UsageError
from causalrec.evaluate import Protocol, in_standard_order
from causalrec.evaluate.baselines import naive_text
from causalrec.evaluate.contest import Contest
from causalrec.identify import identify
from causalrec.plots.buckets import by_expression
from causalrec.report import ComparisonReport
from causalrec.resolve.functions import SETTINGS
from causalrec.resolve.graph import Graph
from causalrec.serve import Fit
from causalrec.tables import TableSource
from causalrec.train import Fitting, Tables

GraphSource = CausalGraph | str | os.PathLike


def compare(
    graphs: GraphSource | Sequence[GraphSource],
    log: TableSource,
    test: TableSource,
    *,
    random: TableSource | None = None,
    valid: TableSource | None = None,
    join: TableSource | Sequence[TableSource] = (),
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, str | float] | None = None,
    trials: int | None = None,
    seed: int = 0,
    seeds: int = 3,
    metric: str | None = None,
    random_shares: Sequence[float] = (),
    ks: int | Iterable[int] = (5, 10, 20),
    label: str | None = None,
    rank: str = "auto",
    propensity: str | None = None,
    by: str | Sequence[str] = (),
    backend: str = "torch",
    device: str = "cpu",
    progress: bool = True,
    modules: Mapping[str, nn.Module] | None = None,
) -> ComparisonReport:
    """The graphs beside naive baselines, all with the same validation rows, trials and seeds.

    The first graph gives the baselines their columns, and all models their label. `by` names
    columns or expressions that the report groups results by, besides popularity.
    """
    check_fit_options(backend, trials, seed)
    if seeds < 1:
        raise UsageError(f"seeds must be at least 1, not {seeds}")
    check_seed(seed + seeds - 1)
    if len(random_shares) and random is None:
        raise UsageError("there is no random traffic to take shares of", "pass it with --random")
    if not all(0 < share <= 1 for share in random_shares):
        raise UsageError(f"each share must be above 0 and at most 1, not {list(random_shares)}")
    asked = map(int, re.findall(r"@(\d+)", metric or ""))
    protocol = Protocol((*cutoffs(ks), *asked), label, rank, propensity=propensity)
    named = _named(graphs, columns, settings)
    naive = parse(naive_text(next(iter(named.values()))), "naive")
    general = {k: v for k, v in (settings or {}).items() if k in SETTINGS and k != "solver"}
    check_device(device)
    tables = read_for_fit(log, random, valid, join)
    rows = in_standard_order(read(test, "the test table"))
    if groupings(by):  # A slip here must not come to light only after every fit.
        encoder = tables.learn(next(iter(named.values())))
        for text in groupings(by):
            by_expression(text, encoder, rows, tables.log, tables.joins)

    with shown_progress(progress) as show:

        def fit(name: str, graph: Graph, tables: Tables, trials: int | None, seed: int) -> Fit:
            return Fitting(
                graph,
                identify(graph, confirm=False),
                tables,
                trials,
                seed,
                device,
                lambda run, round_: show(f"{name}, seed {seed}, {run}", round_),
                modules,
                backend_named(backend),
            ).run()

        comparison = Contest(
            graphs=named,
            naive=naive.with_overrides(settings=general).resolved,
            tables=tables,
            test=rows,
            fitter=fit,
            protocol=protocol,
            seeds=range(seed, seed + seeds),
            trials=trials,
            metric=metric,
        ).run(random_shares)
    announce(comparison.notes)
    return ComparisonReport(**vars(comparison), by=groupings(by))


def _named(
    sources: GraphSource | Sequence[GraphSource],
    columns: Mapping[str, str] | None,
    settings: Mapping[str, str | float] | None,
) -> dict[str, Graph]:
    """The graphs with their overrides, each known to be answerable, under distinct names."""
    listed = [sources] if isinstance(sources, GraphSource) else sources
    graphs = [each if isinstance(each, CausalGraph) else load(each) for each in listed]
    if not graphs:
        raise UsageError("there is no graph to compare")
    named: dict[str, Graph] = {}
    for graph, overrides in zip(graphs, share_out(graphs, columns, settings), strict=True):
        bound = graph.with_overrides(*overrides)
        resolved = bound.resolved
        announce((*resolved.warnings, *bound.identified().diagnostics), resolved.source)
        name = f"{graph.name} ({len(named) + 1})" if graph.name in named else graph.name
        named[name] = resolved
    return named
