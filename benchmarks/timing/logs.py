"""The generated tables on disk, with text ids. Each set is written once."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from generated import clicks, impressions

from timing.bench import Bench

SHAPES = {
    "small": (3_000, 500, 100_000),
    "medium": (30_000, 5_000, 1_000_000),
    "large": (300_000, 50_000, 10_000_000),
}
"""Users, items and rows."""
SKEWS = {"skewed": 0.8, "flat": 0.0}
JUDGED_USERS = 2_000
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Log:
    folder: Path
    label: str
    rows: int


def click_log(
    bench: Bench, popularity: str = "skewed", shape: Shape | None = None, timed: bool = False
) -> Log:
    """`valid.csv` and `test.csv` each hold a tenth of the clicks of the same few users."""
    users, items, rows = shape = shape or SHAPES[bench.size]

    def tables() -> dict[str, pd.DataFrame]:
        held = 0.2 * min(1, JUDGED_USERS / users)
        events = clicks(users, items, round(rows / (1 - held)), seed=1, skew=SKEWS[popularity])
        rng = np.random.default_rng(2)
        if timed:
            events["timestamp"] = rng.integers(10**6, size=len(events))
        part = np.where(events.user_id < JUDGED_USERS, rng.integers(10, size=len(events)), -1)
        events = _with_text_ids(events)
        is_logged = ~np.isin(part, (0, 1))
        return {"log": events[is_logged], "valid": events[part == 0], "test": events[part == 1]}

    return _written(bench, "timed-clicks" if timed else "clicks", shape, popularity, tables)


def impression_log(bench: Bench, popularity: str = "skewed", shape: Shape | None = None) -> Log:
    """`valid.csv` is drawn as the log is. In `random.csv` and `test.csv` any item may be shown."""
    users, items, rows = shape = shape or SHAPES[bench.size]

    def tables() -> dict[str, pd.DataFrame]:
        side, skew = min(rows // 5, 20_000), SKEWS[popularity]
        shown = _with_text_ids(impressions(users, items, rows + side, seed=1, skew=skew))
        fair = _with_text_ids(impressions(users, items, 2 * side, seed=2, skew=0))
        return {
            "log": shown[side:],
            "valid": shown[:side],
            "random": fair[side:],
            "test": fair[:side],
        }

    return _written(bench, "impressions", shape, popularity, tables)


def _written(
    bench: Bench,
    kind: str,
    shape: Shape,
    popularity: str,
    tables: Callable[[], dict[str, pd.DataFrame]],
) -> Log:
    folder = bench.folder / "-".join(map(str, (kind, *shape, popularity)))
    if not (count := folder / "rows.txt").exists():
        folder.mkdir(parents=True, exist_ok=True)
        made = tables()
        for name, table in made.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        count.write_text(str(len(made["log"])))
    rows = int(count.read_text())
    users, items = map(_count, shape[:2])
    return Log(folder, f"{users} x {items}, {_count(rows)} rows, {popularity}", rows)


def _with_text_ids(table: pd.DataFrame) -> pd.DataFrame:
    def named(codes: pd.Series, letter: str) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, [f"{letter}{n}" for n in range(codes.max() + 1)])

    return table.assign(user_id=named(table.user_id, "u"), item_id=named(table.item_id, "i"))


def _count(number: int) -> str:
    rounded = float(f"{number:.2g}")
    return f"{rounded / 1e6:g}M" if rounded >= 1e6 else f"{rounded / 1e3:g}k"
