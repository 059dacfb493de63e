"""Estimates the effect by regression, and probes it.

DoWhy's linear analyser has the same formulas, but reports only the last benchmark and cannot take
a node's many columns as one. The tests hold these results to its.
"""

import numpy as np

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.resolve.graph import Graph
from causalrec.sensitivity.design import Design, Floats, Projection, design_of
from causalrec.sensitivity.effect import Effect, as_strong_as, e_value
from causalrec.sensitivity.question import Question
from causalrec.sensitivity.result import Benchmark, Check, Sensitivity
from causalrec.tables import Table

REPEATS = 50
FEWEST_FREE_ROWS = 10
NOTHING_LEFT = 1e-9


def analyse(
    graph: Graph, question: Question, log: Table, joins: list[Table], seed: int
) -> Sensitivity:
    design = design_of(graph, question, log, joins)
    rows = len(design.treatment)
    controls = Projection(rows, design.blocks.values())
    treatment, outcome = controls.residual(design.treatment), controls.residual(design.outcome)
    if rows - controls.rank < FEWEST_FREE_ROWS:
        raise DataError(f"{log.name} has too few rows, {rows:,}, for {controls.rank:,} controls")
    _check_varies(question.treatment, treatment, design.treatment, question)
    effect = Effect.of(treatment, outcome, controls.rank)
    _check_varies(question.outcome, outcome - effect.value * treatment, design.outcome, question)
    chance = np.random.default_rng(seed)
    return Sensitivity(
        question,
        design.step,
        rows,
        effect,
        _effect_given(design, Projection(rows, ())).value,
        _e_value(design, effect),
        tuple(_benchmark(design, effect, node) for node in question.controls),
        (
            _placebo(design, controls, outcome, chance),
            _random_cause(treatment, outcome, controls, effect, chance),
        ),
        tuple(_notes(graph, question, len(log) - rows)),
    )


def _check_varies(node: str, left: Floats, whole: Floats, question: Question) -> None:
    if not whole.var() or left.var() <= NOTHING_LEFT * whole.var():
        others = [each for each in (*question.controls, question.treatment) if each != node]
        given = f" given {', '.join(others)}" if whole.var() else ""
        raise DataError(f"{node} does not vary{given}, so there is nothing to probe")


def _effect_given(design: Design, controls: Projection) -> Effect:
    treatment, outcome = map(controls.residual, (design.treatment, design.outcome))
    return Effect.of(treatment, outcome, controls.rank)


def _benchmark(design: Design, effect: Effect, node: str) -> Benchmark:
    others = (block for name, block in design.blocks.items() if name != node)
    reduced = _effect_given(design, Projection(len(design.treatment), others))
    strength = as_strong_as(
        max(0.0, 1 - effect.treatment_left / reduced.treatment_left),
        max(0.0, 1 - effect.outcome_left / reduced.outcome_left),
    )
    if strength is None:
        return Benchmark(node, None, None, None, overturns=True)
    left = effect.without(*strength)
    return Benchmark(node, *strength, left, overturns=left * effect.value <= 0)


def _e_value(design: Design, effect: Effect) -> float | None:
    if not np.isin([design.treatment, design.outcome], (0, 1)).all():
        return None
    untreated = float(design.outcome.mean() - effect.value * design.treatment.mean())
    treated = untreated + effect.value
    return e_value(treated / untreated) if min(treated, untreated) > 0 else None


def _placebo(
    design: Design, controls: Projection, outcome: Floats, chance: np.random.Generator
) -> Check:
    """A shuffled treatment must have no effect."""
    shuffled = (controls.residual(chance.permutation(design.treatment)) for _ in range(REPEATS))
    effects = np.array([Effect.of(each, outcome, controls.rank).value for each in shuffled])
    mean = float(effects.mean())
    return Check("placebo treatment", mean, 0.0, bool(abs(mean) <= effects.std()))


def _random_cause(
    treatment: Floats,
    outcome: Floats,
    controls: Projection,
    effect: Effect,
    chance: np.random.Generator,
) -> Check:
    """Adjusting for noise as well must leave the effect where it was."""

    def with_noise() -> float:
        noise = controls.residual(chance.standard_normal(len(treatment)))
        noise /= np.linalg.norm(noise)
        rest = (each - noise * (noise @ each) for each in (treatment, outcome))
        return Effect.of(next(rest), next(rest), controls.rank + 1).value

    mean = float(np.mean([with_noise() for _ in range(REPEATS)]))
    passed = abs(mean - effect.value) <= effect.error / 2
    return Check("random common cause", mean, effect.value, passed)


def _notes(graph: Graph, question: Question, dropped: int) -> list[Diagnostic]:
    notes = []
    if dropped:
        message = f"{dropped:,} rows without a value of {question.treatment} are left out"
        notes.append(Diagnostic("warning", message))
    if {graph.user, graph.item} <= set(question.controls):
        message = "the user and the item are adjusted for one by one, not as a pair"
        hint = "their match is then itself a hidden confounder, and may be a strong one"
        notes.append(Diagnostic("warning", message, hint=hint))
    return notes
