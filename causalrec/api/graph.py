"""A causal graph, and all that can be done with one."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from causalrec.api.report import Report
from causalrec.diagnostics import DataError, Diagnostic, GraphError, UsageError, did_you_mean
from causalrec.identify import Identification, identify
from causalrec.resolve import resolve, with_columns, with_settings
from causalrec.resources import shipped_graphs
from causalrec.schema import Schema
from causalrec.syntax import parse as parse_program
from causalrec.syntax import tree

if TYPE_CHECKING:
    from causalrec.api.model import FittedModel
    from causalrec.tables import TableSource
    from causalrec.train import Tables

BACKENDS = ("torch",)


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
        report = Report(graph, found.verdicts, (*graph.warnings, *found.diagnostics))
        if not report.ok:
            return report
        schema, notes = self._schema(log, random, join)
        try:
            completed = complete(graph, schema)
            notes += completed.warnings
            report = replace(report, defaults=completed.defaults, estimator=completed.estimator)
            build_plan(at_middle(completed.graph), schema)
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
        from causalrec.emit import emit_torch
        from causalrec.plan import build_plan
        from causalrec.plan.tunes import at_middle

        _check_backend(backend)
        self._identified()
        schema, _ = self._schema(log, random, join)
        return emit_torch(build_plan(at_middle(complete(self.resolved, schema).graph), schema))

    def render(self, format: str = "svg") -> bytes:
        """The picture as svg, png, pdf or dot, with the served query marked on it."""
        from causalrec.render import draw

        findings = identify(self.resolved, confirm=False).verdicts[0].findings
        return draw(self.resolved, format, findings[0] if findings else None)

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
    ) -> FittedModel:
        """Train the graph's model. Tables are paths, or pandas, Polars or Arrow tables."""
        _check_backend(backend)
        if trials is not None and trials < 1:
            raise UsageError(f"trials must be at least 1, not {trials}")
        if not 0 <= seed < 2**32:
            raise UsageError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
        graph = self.with_overrides(columns, settings)
        found = graph._identified()

        from causalrec.api.model import FittedModel, check_device
        from causalrec.api.progress import shown_progress
        from causalrec.train import Fitting

        check_device(device)
        tables = _read(log, random, valid, join)
        with shown_progress(progress) as show:
            fit = Fitting(graph.resolved, found, tables, trials, seed, device, show).run()
        notes = (*graph.resolved.warnings, *found.diagnostics, *fit.notes)
        return FittedModel(replace(fit, notes=notes), like=tables.log.like)

    def _identified(self) -> Identification:
        found = identify(self.resolved)
        if errors := [each for each in found.diagnostics if each.severity == "error"]:
            raise GraphError(errors, self.resolved.source)
        return found

    def _schema(
        self,
        log: TableSource | None,
        random: TableSource | None,
        join: TableSource | Sequence[TableSource],
    ) -> tuple[Schema, tuple[Diagnostic, ...]]:
        from causalrec.defaults import assume_schema

        assumed, sentence = assume_schema(self.resolved)
        if log is None:
            return assumed, (
                Diagnostic("note", sentence, hint="pass --log to learn the types"),
            ) * bool(sentence)
        encoder = _read(log, random, None, join).learn(self.resolved)
        if random is not None or not assumed.random_rows:
            return encoder.schema, encoder.notes
        note = Diagnostic("note", "it is assumed that there is random traffic")
        return replace(encoder.schema, random_rows=1), (*encoder.notes, note)

    def __str__(self) -> str:
        return self.resolved.source.text

    def __repr__(self) -> str:
        return f"<CausalGraph {self.name}: {len(self.resolved.nodes)} nodes>"

    def _repr_svg_(self) -> str:
        return self.render().decode()


def parse(text: str, name: str = "<graph>") -> CausalGraph:
    return CausalGraph(parse_program(text, name))


def load(graph: str | os.PathLike[str]) -> CausalGraph:
    """A `.cgraph` file, or the shipped graph of that name where there is no such file."""
    path, shipped = Path(graph), shipped_graphs()
    if not path.is_file() and str(graph) in shipped:
        return parse(shipped[str(graph)].read_text(encoding="utf-8"), f"{graph}.cgraph")
    try:
        return parse(path.read_text(encoding="utf-8"), str(graph))
    except UnicodeDecodeError:
        raise DataError(f"{graph} is not UTF-8 text", "save it as UTF-8") from None
    except (FileNotFoundError, IsADirectoryError):
        hint = did_you_mean(path.stem, shipped) or "`causalrec graphs` lists the shipped ones"
        raise DataError(f"there is no graph file or shipped graph named {graph}", hint) from None


def _read(
    log: TableSource,
    random: TableSource | None,
    valid: TableSource | None,
    join: TableSource | Sequence[TableSource],
) -> Tables:
    from causalrec.tables import Table, read_table
    from causalrec.train import Tables

    def read(source: TableSource, role: str) -> Table:
        return read_table(source, None if isinstance(source, str | os.PathLike | Table) else role)

    joins = join if isinstance(join, list | tuple) else [join]
    return Tables(
        read(log, "the log"),
        None if random is None else read(random, "the random traffic"),
        None if valid is None else read(valid, "the validation table"),
        [read(each, f"joined table {number}") for number, each in enumerate(joins, 1)],
    )


def _check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise UsageError(f"there is no {backend} back end", f"use {' or '.join(BACKENDS)}")
