"""Recommendations, as a table with the user's own ids."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa
import torch

from causalrec.diagnostics import Diagnostic, UsageError
from causalrec.encode import Rows
from causalrec.serve.candidates import Candidates, Listed
from causalrec.serve.catalogue import Catalogue
from causalrec.serve.desk import Desk
from causalrec.serve.explaining import Tell, part_columns
from causalrec.serve.fitted import Fit
from causalrec.serve.results import check_scored, first_of_each, requests_of, with_columns
from causalrec.serve.running import inputs_of
from causalrec.tables import Table

Found = tuple[Listed, int]
Spread = Callable[[int, Callable[[slice], Found]], list[Found]]
"""Cuts so many requests into stretches, and gives what a search finds for each."""


def recommendations(
    desk: Desk,
    users: Table | None,
    k: int,
    tell: Tell,
    *,
    candidates: Table | None = None,
    parts: bool = False,
    spread: Spread = lambda count, search: [search(slice(0, count))],
) -> pa.Table:
    """Without `users`, those that the candidates name are served, or else every known user."""
    check_length(k)
    fit, served, encoder = desk.fit, desk.served, desk.fit.encoder
    offer = None if candidates is None else Candidates(fit, served, candidates, tell)
    supplied = offer.supplied if offer else []
    if users is None and offer and offer.user_column:
        users = offer.table
    requests = requests_of(fit, users, served, supplied)
    columns = _columns_that_ask(fit, users, set(inputs_of(served.method)) - set(supplied))
    if users is not None:
        first = first_of_each(users, columns)
        users, requests = users.take(first), requests.take(torch.from_numpy(first))
    catalogue = offer.catalogue if offer else desk.catalogue

    def search(some: slice) -> Found:
        if offer:
            asking = None if users is None else users.take(np.arange(some.start, some.stop))
            found, logged = offer.best(requests.take(some), asking, k)
        else:
            found, logged = Listed.of(*catalogue.best(requests.take(some), k)), 0
        return found._replace(requests=found.requests + some.start), logged

    stretches, left_out = zip(*spread(len(requests), search), strict=True)
    listed = Listed.joined([Listed(*(x.to(requests.device) for x in each)) for each in stretches])
    if offer:
        offer.tell_logged(sum(left_out))
    check_scored(listed.scores)
    if unserved := len(requests) - int((listed.ranks == 0).sum()):
        message = f"no item is left to recommend in {unserved:,} of {len(requests):,} lists"
        tell(Diagnostic("warning", message, hint="a user's logged items are never listed"))
    askers, places, ranks, scores = (each.cpu().numpy() for each in listed)
    item = encoder.item_column or ""
    ids = offer.table.column(item) if offer else encoder.item_ids
    who = {name: encoder.user_ids if users is None else users.column(name) for name in columns}
    lists = {item: ids.take(places), "rank": ranks + 1, "score": scores}
    table = pa.table({name: cells.take(askers) for name, cells in who.items()} | lists)
    if not parts:
        return table
    rows_with = partial(_listed_rows, fit, catalogue, users, requests, listed)
    return with_columns(table, part_columns(fit.runnable, served, rows_with, tell))


def check_length(k: int) -> None:
    if not isinstance(k, int | np.integer) or k < 1:
        raise UsageError(f"k must be a whole number of at least 1, not {k!r}")


def _listed_rows(
    fit: Fit,
    catalogue: Catalogue,
    users: Table | None,
    requests: Rows,
    listed: Listed,
    inputs: list[str],
) -> Rows:
    """What the correction removed may read more of the user than the score does."""
    if users is not None:
        asked = [name for name in inputs if not catalogue.supplies(name)]
        requests = fit.encoder.encode(users, asked).to(requests.device)
    return catalogue.paired(requests, listed.requests, listed.items, inputs)


def _columns_that_ask(fit: Fit, table: Table | None, inputs: Collection[str]) -> list[str]:
    """The user's id or, where one id may ask for several lists, the whole row that asked."""
    encoder = fit.encoder
    if table is None or (encoder.user_column and set(inputs) <= set(encoder.schema.owners)):
        return [encoder.user_column or ""]
    item = encoder.item_column or ""
    taken = (table.header(item) if table.has(item) else item, "rank", "score")
    return [name for name in table.arrow.column_names if name not in taken]
