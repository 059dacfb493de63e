"""What the model's ranking would have earned, from test rows with logged propensities."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from causalrec import metrics
from causalrec.diagnostics import DataError
from causalrec.encode.calls import is_position
from causalrec.evaluate.lists import Ids, Lists
from causalrec.metrics import Measured
from causalrec.metrics.arrays import Floats, Indices
from causalrec.plan.plan import Served
from causalrec.schema import Number, propensity_input
from causalrec.serve import Fit
from causalrec.tables import Table

POSITION = "position"
FEW_EFFECTIVE_ROWS, FEW_REWARDS = 100, 10


@dataclass(frozen=True)
class Overlap:
    """How much of the test table says anything about the model's ranking."""

    matched_rows: int
    rewarded_rows: int
    effective_sample_size: float
    by_position: bool
    skips_logged: bool

    @property
    def is_thin(self) -> bool:
        """A bootstrap cannot see the rewards that a small sample happened to miss."""
        return self.effective_sample_size < FEW_EFFECTIVE_ROWS or self.rewarded_rows < FEW_REWARDS

    def __str__(self) -> str:
        shown = "its item for each row's position" if self.by_position else "its top item"
        skipped = ", logged items left out" if self.skips_logged else ""
        return (
            f"{shown}{skipped}; {self.matched_rows:,} rows agree, with an effective sample size "
            f"of {self.effective_sample_size:,.0f}"
        )


def propensities_of(fit: Fit, test: Table, column: str | None) -> Floats | None:
    """The named column, or else the selection node's if the test table has it."""
    if column is None:
        name = propensity_input(fit.runnable.plan.graph.selection or "")
        return _input(fit, test, name) if name in fit.encoder.schema.types else None
    values = test.numbers(column)
    for row in np.flatnonzero(~((values > 0) & (values <= 1)))[:1]:
        found = "empty" if np.isnan(values[row]) else f"{values[row]:g}"
        raise DataError(
            f"{test.where(row, column)}: the propensity is {found}",
            "a logged propensity is a probability above 0 and at most 1",
        )
    return values


def ranking_value(
    fit: Fit,
    served: Served,
    test: Table,
    ids: Ids,
    *,
    rewards: Floats,
    propensities: Floats,
    scores: Floats,
    on_scale: bool,
) -> tuple[dict[str, Measured], Overlap]:
    places = _places(fit, test)
    wanted = np.zeros(len(test), np.intp) if places is None else places
    # The target may only do what the logging policy could, such as show a user an item again.
    skips_logged = fit.seen is not None and not ids.repeat_the_log(fit)
    lists = Lists.of(fit, served, test, ids, int(wanted.max()) + 1, skip_logged=skips_logged)
    cell = lists.of_row, wanted.clip(max=lists.items.shape[1] - 1)
    shown = np.where(wanted == cell[1], lists.items[cell], 0)
    matched = shown == ids.items

    slope, intercept = (1.0, 0.0) if on_scale else _line_through(scores, rewards)
    expected = np.where(
        shown > 0, slope * np.where(shown > 0, lists.scores[cell], 0) + intercept, 0
    )
    values = metrics.policy_value(
        rewards,
        propensities,
        matched,
        ids.users,
        predicted_logged=slope * scores + intercept,
        predicted_target=expected,
    )
    size = metrics.weight_summary(matched / propensities).effective_sample_size
    overlap = Overlap(
        int(matched.sum()),
        int(np.count_nonzero(rewards[matched])),
        size,
        places is not None,
        skips_logged,
    )
    return values if matched.any() else {}, overlap


def _line_through(scores: Floats, rewards: Floats) -> tuple[float, float]:
    """Turns a score into a reward model. DR stays right however rough that model is."""
    centred = scores - scores.mean()
    slope = float(centred @ rewards / (centred @ centred)) if centred.any() else 0.0
    return slope, float(rewards.mean() - slope * scores.mean())


def _places(fit: Fit, test: Table) -> Indices | None:
    """Each row's place in its list, from 0. A position node knows where the log's lists start."""
    nodes, types = fit.runnable.plan.graph.nodes.values(), fit.encoder.schema.types
    bound = (n.name for n in nodes if any(map(is_position, n.columns)))
    name = next((name for name in bound if isinstance(types.get(name), Number)), None)
    positions = _input(fit, test, name) if name else None
    if positions is not None:
        places = positions - 1
    elif test.has(POSITION):
        positions = test.numbers(POSITION)
        places = positions - (0 if (positions == 0).any() else 1)
    else:
        return None
    for row in np.flatnonzero(~((places >= 0) & (places % 1 == 0)))[:1]:
        message = f"{test.where(row, POSITION)}: this is not a place in a list"
        raise DataError(message, "positions are whole numbers that start at 0 or 1, as in the log")
    return places.astype(np.intp)


def _input(fit: Fit, test: Table, name: str) -> Floats | None:
    rows = fit.encoder.encode(test, (), optional=[name])
    values = rows[name]
    return values.double().numpy() if rows.has(name) and isinstance(values, Tensor) else None
