"""The text of an id or category, the same whichever format stored it."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec.tables.cells import BadCell, first, floats, is_text, matches, quoted, trimmed
from causalrec.tables.sql import map_cells

_EXPORTED_FLOAT = r"-?(0|[1-9]\d*)\.(0|\d*[1-9])"
_BOOLEAN = "True|False|TRUE|FALSE"
_ROWS_TRIED_FIRST = 100


def read_texts(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        _refuse_rounded_ids(cells)
    return as_it_looks(canonical_texts(cells))


def written_texts(cells: pa.Array) -> pa.Array:
    """Each text with nothing undone but the spaces around it."""
    return trimmed(cells) if is_text(cells) else read_texts(cells)


def as_it_looks(texts: pa.Array) -> pa.Array:
    """A no-break space becomes a space, and a letter with a separate accent one character."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    found = texts.dictionary_encode()
    spaced = pc.replace_substring_regex(found.dictionary, "[\u00a0\u202f]", " ").to_pylist()
    composed = [unicodedata.normalize("NFC", text) for text in spaced]
    return pa.array(composed, texts.type).take(found.indices)


def canonical_texts(cells: pa.Array) -> pa.Array:
    if is_text(cells):
        return _without_export_habits(trimmed(cells))
    return stored_texts(cells)


def stored_texts(cells: pa.Array) -> pa.Array:
    """Text as it stands, and anything else as one would write it."""
    if is_text(cells):
        return cells
    if pa.types.is_floating(cells.type):
        return _float_texts(cells)
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.large_string())
    return map_cells("cell::VARCHAR", cells).cast(pa.large_string())


def _without_export_habits(texts: pa.Array) -> pa.Array:
    """Undo `7.0` and `True`, but only in a column that holds nothing else: there no ids merge."""
    if _all_match(texts, _EXPORTED_FLOAT):
        whole = pc.ends_with(texts, ".0")
        return pc.if_else(whole, pc.utf8_slice_codeunits(texts, 0, -2), texts)
    if _all_match(texts, _BOOLEAN):
        return pc.ascii_lower(texts)
    return texts


def _all_match(texts: pa.Array, pattern: str) -> bool:
    filled = texts.drop_null()
    return all(matches(part, pattern).all() for part in (filled[:_ROWS_TRIED_FIRST], filled))


def _float_texts(cells: pa.Array) -> pa.Array:
    values = floats(cells)
    whole = (values == np.trunc(values)) & (np.abs(values) < 2.0**63)
    # Through integers, since Arrow would print 10000000000.0 as 1e+10.
    texts = pa.array(np.where(whole, values, 0).astype(np.int64), mask=~whole)
    fractions = pc.if_else(whole | np.isnan(values), pa.scalar(None, cells.type), cells)
    return pc.coalesce(texts.cast(pa.large_string()), fractions.cast(pa.large_string()))


def _refuse_rounded_ids(cells: pa.Array) -> None:
    exact_below = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
    rounded = np.abs(floats(cells)) >= exact_below
    if rounded.any():
        row = first(rounded)
        raise BadCell(
            row,
            f"{quoted(cells, row)} is stored as a float, which cannot hold all of its digits",
            "store the column as text or integers, so that different ids stay different",
        )
