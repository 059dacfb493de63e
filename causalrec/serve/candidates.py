"""Ranking only the items that the caller offers: the same for everybody, or each user's own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import torch
from torch import Tensor

from causalrec.diagnostics import DataError, Diagnostic
from causalrec.encode import Rows
from causalrec.plan.plan import Served
from causalrec.serve.catalogue import Catalogue
from causalrec.serve.explaining import Tell
from causalrec.serve.fitted import Fit
from causalrec.serve.results import first_of_each
from causalrec.serve.running import inputs_of
from causalrec.serve.scoring import score_rows
from causalrec.tables import Table

PAIRS_AT_ONCE = 2**20


class Listed(NamedTuple):
    """An entry for each line of the lists: its request and its item as places, its rank from 0."""

    requests: Tensor
    items: Tensor
    ranks: Tensor
    scores: Tensor

    @staticmethod
    def of(places: Tensor, scores: Tensor) -> "Listed":
        """From what `Catalogue.best` gives."""
        is_filled = places > 0
        requests, ranks = is_filled.nonzero(as_tuple=True)
        return Listed(requests, places[is_filled] - 1, ranks, scores[is_filled])

    @staticmethod
    def joined(parts: Sequence["Listed"]) -> "Listed":
        return parts[0] if len(parts) == 1 else Listed(*map(torch.cat, zip(*parts, strict=True)))


class Candidates:
    """`supplied` names the query's inputs that follow from no id, and that the table holds."""

    def __init__(self, fit: Fit, served: Served, table: Table, tell: Tell) -> None:
        encoder, self._tell = fit.encoder, tell
        assert encoder.item_column
        if not len(table):
            raise DataError(f"{table.name} has no rows", "offer at least one item")
        user = encoder.user_column
        self.user_column = user if user and table.has(user) else None
        first = first_of_each(table, [*filter(None, [self.user_column]), encoder.item_column])
        if repeats := len(table) - len(first):
            message = f"{table.name} repeats a candidate in {repeats:,} of its rows"
            tell(Diagnostic("note", message, hint="only the first of each is ranked"))
        self.table, owners = table.take(first), encoder.schema.owners
        context = [name for name in inputs_of(served.method) if name not in owners]
        of_items = [name for name, owner in owners.items() if owner == "item"]
        read = inputs_of(served.method)
        rows = encoder.encode(
            self.table,
            [name for name in of_items if name in read],
            optional=[*context, *(name for name in of_items if name not in read)],
        )
        self.supplied = list(filter(rows.has, context))
        self.catalogue = Catalogue(
            fit.runnable, served, rows.to(fit.runnable.device), fit.seen, self.supplied
        )

    def best(self, requests: Rows, asking: Table | None, k: int) -> tuple[Listed, int]:
        """The lists, and how many logged pairs they leave out. `asking` has a row for each
        request, unless every known user asks.
        """
        if not (self.user_column or self.supplied):
            return Listed.of(*self.catalogue.best(requests, k)), self._logged_among_all(requests)
        lists, logged = [], 0
        for askers, places in self._pairs(len(requests), asking):
            askers, places = askers.to(requests.device), places.to(requests.device)
            is_new = ~self._is_logged(requests, askers, places)
            logged += len(is_new) - int(is_new.sum())
            lists.append(self._ranked(requests, askers[is_new], places[is_new], k))
        return Listed.joined(lists), logged

    def tell_logged(self, count: int) -> None:
        if count:
            pairs = f"{count:,} user-candidate pairs are" if count > 1 else "1 candidate is"
            self._tell(Diagnostic("note", f"{pairs} left out, as already logged for the user"))

    def _logged_among_all(self, requests: Rows) -> int:
        seen, users, items = self.catalogue.seen, requests.users, self.catalogue.items.items
        if seen is None or users is None or items is None:
            return 0
        return int(torch.isin(seen.of(users)[1], items).sum())

    def _pairs(self, count: int, asking: Table | None) -> Iterator[tuple[Tensor, Tensor]]:
        """Each request with each of its candidates, in batches that keep a request together."""
        owners, groups = np.zeros(len(self.table), np.int64), np.zeros(count, np.int64)
        if self.user_column:
            assert asking is not None
            users = self.table.texts(self.user_column).dictionary_encode()
            found = pc.index_in(asking.texts(self.user_column), value_set=users.dictionary)
            owners = users.indices.to_numpy()
            groups = found.fill_null(len(users.dictionary)).to_numpy()
        order, sizes = np.argsort(owners, kind="stable"), np.append(np.bincount(owners), 0)
        starts, counts = (sizes.cumsum() - sizes)[groups], sizes[groups]
        ends = counts.cumsum()
        for batch in np.split(np.arange(count), np.flatnonzero(np.diff(ends // PAIRS_AT_ONCE)) + 1):
            askers = batch.repeat(counts[batch])
            within = np.arange(len(askers)) - np.searchsorted(askers, askers)
            yield torch.from_numpy(askers), torch.from_numpy(order[starts[askers] + within])

    def _is_logged(self, requests: Rows, askers: Tensor, places: Tensor) -> Tensor:
        seen, users, items = self.catalogue.seen, requests.users, self.catalogue.items.items
        if seen is None or users is None or items is None:
            return torch.zeros_like(askers, dtype=torch.bool)
        return seen.contains(users[askers], items[places])

    def _ranked(self, requests: Rows, askers: Tensor, places: Tensor, k: int) -> Listed:
        runnable, served = self.catalogue.runnable, self.catalogue.served
        pairs = self.catalogue.paired(requests, askers, places, inputs_of(served.method))
        scores = score_rows(runnable, served, pairs).to(askers.device)
        for place in places[scores.isnan()][:1].tolist():
            where = self.table.where(place, self.user_column or self.table.arrow.column_names[0])
            raise DataError(f"{where}: no score, because a value that the query reads is missing")
        order = scores.argsort(descending=True, stable=True)
        order = order[askers[order].argsort(stable=True)]
        ranks = torch.arange(len(askers), device=askers.device) - torch.searchsorted(askers, askers)
        kept = order[ranks < k]
        return Listed(askers[kept], places[kept], ranks[ranks < k], scores[kept])
