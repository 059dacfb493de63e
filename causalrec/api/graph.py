"""A causal graph, and all that can be done with one."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from causalrec.api.fitting import FitOptions, check_backend, check_seed, fit_graph
from causalrec.api.notes import announce
from causalrec.api.report import Answer, Report
from causalrec.diagnostics import Diagnostic, GraphError, UsageError
from causalrec.identify import Identification, Verdict, identify
from causalrec.interop import dagitty, graphviz, outgoing
from causalrec.resolve import resolve, with_columns, with_settings
from causalrec.resolve.graph import SERVED
from causalrec.schema import Schema
from causalrec.syntax import tree

if TYPE_CHECKING:
    import networkx as nx
    from dowhy import CausalModel
    from torch import nn

    from causalrec.api.asking import Nodes
    from causalrec.api.model import FittedModel
    from causalrec.api.simulating import Simulation
    from causalrec.diagnose import Diagnosis
    from causalrec.identify.independences import Independence
    from causalrec.identify.listing import GraphPath, Listing
    from causalrec.sensitivity import Sensitivity
    from causalrec.tables import TableSource
    from causalrec.tables.table import FrameKind


class CausalGraph:
    """A parsed and resolved `.cgraph` file. Get one from `load` or `parse`."""

    def __init__(self, program: tree.Program) -> None:
        self.resolved = resolve(program)

    @property
    def name(self) -> str:
        return Path(self.resolved.source.name).stem

    def with_overrides(
        self,
        columns: Mapping[str, str] | None = None,
        settings: Mapping[str, str | float] | None = None,
    ) -> CausalGraph:
        """The graph with nodes bound to other columns, and with settings or lets replaced."""
        if not (columns or settings):
            return self
        return CausalGraph(
            with_settings(with_columns(self.resolved.program, columns or {}), settings or {})
        )

    def check(
        self,
        log: TableSource | None = None,
        *,
        random: TableSource | None = None,
        join: TableSource | Sequence[TableSource] = (),
    ) -> Report:
        """Each query's verdict, and the defaults that apply. A log gives the columns' types."""
        from causalrec.defaults import complete
        from causalrec.plan import build_plan
        from causalrec.plan.errors import NotCompilable
        from causalrec.plan.tunes import at_middle

        graph, found = self.resolved, identify(self.resolved)
        answers = tuple(Answer(**vars(verdict), graph=graph) for verdict in found.verdicts)
        report = Report(graph, answers, (*graph.warnings, *found.diagnostics))
        if not report.ok:
            return report
        schema, notes = self._schema(log, random, join)
        try:
            completed = complete(graph, schema)
            notes += completed.warnings
            report = replace(report, defaults=completed.defaults, estimator=completed.estimator)
            plan = build_plan(at_middle(completed.graph), schema)
            if completed.estimator:
                report = replace(report, estimator=plan.with_solvers(completed.estimator))
        except NotCompilable as refusal:
            notes += tuple(replace(each, severity="warning") for each in refusal.diagnostics)
        except GraphError as refusal:
            notes += refusal.diagnostics
        return replace(report, diagnostics=(*report.diagnostics, *notes))

    def compile(
        self,
        log: TableSource | None = None,
        *,
        random: TableSource | None = None,
        join: TableSource | Sequence[TableSource] = (),
        backend: str = "torch",
    ) -> str:
        """The source of a module with a class `Model`. Each `tune` takes its middle value."""
        from causalrec.defaults import complete
        from causalrec.emit import EMITTERS
        from causalrec.plan import build_plan
        from causalrec.plan.bayesian import without_em
        from causalrec.plan.tunes import at_middle
        from causalrec.render.highlight import PythonCode

        check_backend(backend)
        graph, found = self.resolved, self.identified()
        schema, notes = self._schema(log, random, join)
        completed = complete(graph, schema)
        announce((*graph.warnings, *found.diagnostics, *notes, *completed.warnings), graph.source)
        graph = without_em(completed.graph, schema) if backend == "pyro" else completed.graph
        return PythonCode(EMITTERS[backend](build_plan(at_middle(graph), schema)))

    def render(self, format: str = "svg", query: str | None = SERVED) -> bytes:
        """The picture as svg, png, pdf or dot, with the query marked on it unless that is None."""
        from causalrec.render import draw

        return draw(self.resolved, format, None if query is None else self._verdict(query))

    def paths(
        self,
        cause: Nodes | None = None,
        effect: str | None = None,
        *,
        given: Nodes | None = None,
        kind: str | None = None,
        open: bool | None = None,
        limit: int = 100,
    ) -> Listing[GraphPath]:
        """The paths between two nodes, or those of the served query, shortest first.

        `kind` keeps the "causal", "back-door" or "other" ones, and `open` the open or blocked ones.
        """
        from causalrec.api.asking import paths

        return paths(self.resolved, cause, effect, given, kind, open, limit)

    def adjustment_sets(
        self,
        cause: Nodes | None = None,
        effect: str | None = None,
        *,
        given: Nodes | None = None,
        limit: int = 100,
    ) -> Listing[tuple[str, ...]]:
        """The minimal sets of measured nodes that close every back-door path, with `given`."""
        from causalrec.api.asking import adjustment_sets

        return adjustment_sets(self.resolved, cause, effect, given, limit)

    def independences(self) -> Listing[Independence]:
        """The conditional independences that the graph claims of its log."""
        from causalrec.api.asking import independences

        return independences(self.resolved)

    def to_networkx(self) -> nx.DiGraph:
        return outgoing.to_networkx(self.resolved)

    def to_dagitty(self) -> str:
        return dagitty.write(self.to_networkx())

    def to_dot(self) -> str:
        """The bare graph, for other programs. `render("dot")` is the source of the picture."""
        return graphviz.write(self.to_networkx())

    def to_dowhy(
        self,
        log: TableSource,
        query: str = SERVED,
        *,
        join: TableSource | Sequence[TableSource] = (),
    ) -> CausalModel:
        """DoWhy's model of the query's effect, with each node computed from the log."""
        from causalrec.api.dowhy import causal_model

        return causal_model(self.resolved, self._verdict(query), log, join)

    def diagnose(
        self,
        log: TableSource,
        *,
        random: TableSource | None = None,
        join: TableSource | Sequence[TableSource] = (),
        columns: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> Diagnosis:
        """Whether the log agrees with the graph and can support its queries, before training."""
        from causalrec.api.diagnosing import diagnose_graph

        return diagnose_graph(self.with_overrides(columns), log, random, join, seed)

    def fit(
        self,
        log: TableSource,
        *,
        random: TableSource | None = None,
        valid: TableSource | None = None,
        join: TableSource | Sequence[TableSource] = (),
        columns: Mapping[str, str] | None = None,
        settings: Mapping[str, str | float] | None = None,
        trials: int | None = None,
        seed: int = 0,
        backend: str = "torch",
        device: str = "cpu",
        progress: bool = True,
        modules: Mapping[str, nn.Module] | None = None,
        checkpoints: str | os.PathLike[str] | None = None,
        resume: bool = False,
        memory: str | int | None = None,
    ) -> FittedModel:
        """Train the graph's model. Tables are paths, or pandas, Polars or Arrow tables.

        `modules` supplies what the graph calls as `module("name", ...)`. `checkpoints` names a
        folder that holds the fit so far, and `resume` goes on from it. A Parquet log streams if it
        does not fit in what is free, or in `memory`, such as "4GB".
        """
        options = FitOptions(
            trials, seed, backend, device, progress, modules, checkpoints, resume, memory
        )
        return fit_graph(self.with_overrides(columns, settings), log, random, valid, join, options)

    def simulate(
        self,
        rows: int | None = None,
        *,
        users: int | None = None,
        items: int | None = None,
        seed: int = 0,
        bias: float = 1.0,
        log: TableSource | None = None,
        columns: Mapping[str, str] | None = None,
        frames: FrameKind = "pandas",
    ) -> Simulation:
        """Tables from a random world with this graph. A log gives the columns' types."""
        from causalrec.api.simulating import simulate, world_of
        from causalrec.simulate import Sizes

        graph = self.with_overrides(columns).resolved
        return simulate(world_of(graph, Sizes.of(rows, users, items), seed, bias, log), frames)

    def sensitivity(
        self,
        log: TableSource,
        query: str = SERVED,
        *,
        join: TableSource | Sequence[TableSource] = (),
        columns: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> Sensitivity:
        """How strong a hidden confounder would have to be to overturn a backdoor answer."""
        from causalrec.api.reading import read_for_fit
        from causalrec.sensitivity import analyse, question_of

        check_seed(seed)
        graph = self.with_overrides(columns).resolved
        question = question_of(graph, identify(graph), query)
        tables = read_for_fit(log, None, None, join)
        found = analyse(graph, question, tables.log, list(tables.joins), seed)
        announce(found.notes)
        return found

    def identified(self) -> Identification:
        """The verdicts, or a `GraphError` if a query cannot be answered."""
        found = identify(self.resolved)
        if errors := [each for each in found.diagnostics if each.severity == "error"]:
            raise GraphError(errors, self.resolved.source)
        return found

    def _verdict(self, query: str) -> Verdict:
        place = self.resolved.queries.index(self.resolved.query(query))
        return identify(self.resolved, confirm=False).verdicts[place]

    def _schema(
        self,
        log: TableSource | None,
        random: TableSource | None,
        join: TableSource | Sequence[TableSource],
    ) -> tuple[Schema, tuple[Diagnostic, ...]]:
        from causalrec.defaults import assume_schema

        assumed, sentence = assume_schema(self.resolved)
        if log is None:
            if random is not None or not isinstance(join, list | tuple) or join:
                raise UsageError("random traffic and joined tables need a log", "pass --log too")
            note = Diagnostic("note", sentence, hint="pass --log to learn the types")
            return assumed, (note,) if sentence else ()

        from causalrec.api.reading import read_for_fit

        encoder = read_for_fit(log, random, None, join).learn(self.resolved)
        if random is not None or not assumed.random_rows:
            return encoder.schema, encoder.notes
        note = Diagnostic("note", "it is assumed that there is random traffic")
        return replace(encoder.schema, random_rows=1), (*encoder.notes, note)

    def __str__(self) -> str:
        return self.resolved.source.text

    def __repr__(self) -> str:
        return f"<CausalGraph {self.name}: {len(self.resolved.nodes)} nodes>"

    def _repr_svg_(self) -> str | None:
        from causalrec.render import fits_a_page

        return self.render().decode() if fits_a_page(self.resolved) else None
