"""How large a simulation is."""

import math
from dataclasses import dataclass

from causalrec.diagnostics import UsageError

ROWS, USERS, ITEMS = 30_000, 500, 400
MOST_ROWS = 20_000_000
FEWEST_ROWS = 10
FEWEST_SIDE_ROWS, MOST_TEST_ROWS = 100, 50_000


@dataclass(frozen=True)
class Sizes:
    rows: int
    users: int
    items: int

    @classmethod
    def of(cls, rows: int | None, users: int | None, items: int | None) -> "Sizes":
        """What is left out keeps the default share of pairs that are logged."""
        for name, count, fewest in (
            ("rows", rows, FEWEST_ROWS),
            ("users", users, 2),
            ("items", items, 2),
        ):
            if count is not None and not fewest <= count <= MOST_ROWS:
                raise UsageError(f"{name} must be from {fewest} to {MOST_ROWS:,}, not {count}")
        density = ROWS / (USERS * ITEMS)
        if rows is None:
            rows = round(density * (users or USERS) * (items or ITEMS))
            rows = min(max(rows, FEWEST_ROWS), max(ROWS, 60 * (users or 0)), MOST_ROWS)
        growth = math.sqrt(rows / ROWS)
        items = items or max(2, round(rows / density / users if users else ITEMS * growth))
        return cls(rows, users or max(2, round(rows / density / items)), items)

    @property
    def pairs(self) -> int:
        return self.users * self.items

    @property
    def random_rows(self) -> int:
        return max(self.rows // 10, FEWEST_SIDE_ROWS)

    @property
    def valid_rows(self) -> int:
        return max(self.rows // 10, FEWEST_SIDE_ROWS)

    @property
    def test_rows(self) -> int:
        return min(max(self.rows // 3, FEWEST_SIDE_ROWS), MOST_TEST_ROWS)
