"""The row of totals that a spreadsheet puts under a table."""

import re

import numpy as np

from causalrec.diagnostics import DataError
from causalrec.tables.table import Table

_LABEL = re.compile(
    r"(grand |sub)?(totals?|sum)|summe|gesamt\w*|totale|totaal|итого|合计|总计|合計", re.IGNORECASE
)
_FEWEST_UNLABELLED = 10  # among fewer rows, a last value may be the sum by chance


def refuse_totals(table: Table) -> None:
    """It would pass for a user called Total. Since there may be one, the row is never dropped."""
    if len(table) < 3:
        return
    [row] = table.arrow.slice(len(table) - 1).to_pylist()
    last = {name: (cell or "").strip() for name, cell in row.items()}
    label = next((name for name, cell in last.items() if _LABEL.fullmatch(cell.rstrip(":"))), None)
    filled = [name for name, cell in last.items() if cell and name != label]
    if label:
        is_totals = any(_ends_in_its_sum(table, name) for name in filled)
    else:  # then only numbers, with a gap where the label would be
        numbers = all(re.fullmatch(r"[-+.,\d\s]+", last[name]) for name in filled)
        is_totals = numbers and len(filled) < len(last) and len(table) > _FEWEST_UNLABELLED
        is_totals = is_totals and all(_ends_in_its_sum(table, name) for name in filled)
    if is_totals:
        place = table.where(len(table) - 1, label or filled[0])
        raise DataError(f"{place}: this row holds the totals of the rows above", "delete it")


def _ends_in_its_sum(table: Table, column: str) -> bool:
    try:
        values = np.nan_to_num(table.numbers(column))
    except DataError:
        return False
    above, total = values[:-1], values[-1]
    stands_out = abs(total) > np.abs(above).max()
    return bool(stands_out and np.isclose(above.sum(), total, rtol=1e-4, atol=0))
