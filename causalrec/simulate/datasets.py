"""The four tables of a simulation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from causalrec.diagnostics import Diagnostic, GraphError, UsageError
from causalrec.resolve.graph import Role
from causalrec.simulate.arrays import Array, generator
from causalrec.simulate.draw import Draw
from causalrec.simulate.truth import Truth, as_served
from causalrec.simulate.world import World
from causalrec.simulate.writing import Writer, table_of

BATCH = 2**16
MOST_OFFERS_PER_ROW = 200
DENSEST = 0.6
LAST_MOMENT = np.array([1 - 1e-6])
TRUTH = "truth"


@dataclass(frozen=True)
class Datasets:
    log: pa.Table
    random: pa.Table
    valid: pa.Table
    test: pa.Table
    notes: tuple[Diagnostic, ...]


def draw_datasets(world: World) -> Datasets:
    sizes, notes = world.sizes, list(world.notes)
    with guarded(world):
        log, logged = logged_rows(world, sizes.rows, notes)
        random = Writer(experiment(world, "random", sizes.random_rows)).columns(clicks=True)
        valid, test = _valid(world, logged), _test(world)
    return Datasets(
        table_of(log),
        table_of(random),
        table_of(valid),
        table_of(test),
        tuple(dict.fromkeys(notes)),
    )


@contextmanager
def guarded(world: World) -> Iterator[None]:
    """Values are checked as they are written, where their node can be named."""
    try:
        with np.errstate(all="ignore"):
            for node in world.reading.order:  # causes first, which keeps calibration shallow
                world.pilot.cause(node)
            yield
    except RecursionError:
        message = "the nodes and lets of this graph depend on one another too deeply to simulate"
        hint = "merge long chains of lets, or remove edges out of the selection node"
        raise GraphError([Diagnostic("error", message, hint=hint)], world.graph.source) from None


def experiment(world: World, stream: str, rows: int, *, positions: bool = True) -> Draw:
    """Random pairs, with random measured treatments and positions, just after the log ends."""
    reading, nodes = world.reading, world.graph.nodes
    randomised = [
        node
        for node in nodes
        if node in reading.treatments or (positions and node in reading.positions)
        if nodes[node].role is Role.OBSERVED and node not in reading.owners
    ]
    other = world.evenly(f"{stream} assignment", rows)
    draw = world.evenly(stream, rows).setting({node: other[node] for node in randomised})
    return replace(draw, time=LAST_MOMENT)


def logged_rows(
    world: World, count: int, notes: list[Diagnostic]
) -> tuple[dict[str, Array], Array]:
    """The log's columns, and its pairs. Under a filter no pair is logged twice."""
    is_distinct = bool(world.reading.filters) and len(world.reading.ids) == 2
    if is_distinct and count > DENSEST * world.sizes.pairs:
        message = f"{count:,} rows are too many for {world.sizes.pairs:,} pairs, each logged once"
        raise UsageError(message, "ask for fewer rows, or for more users or items")
    batches: list[tuple[Draw, Array]] = []
    pairs, found, offered = np.zeros(0, int), 0, 0
    for draw in _offers(world, count, is_distinct):
        kept = np.flatnonzero(draw.passes(world.reading.filters))
        if is_distinct:
            kept = _new_pairs(draw, kept, pairs)[: count - found]
            pairs = np.concatenate([pairs, _pairs(draw)[kept]])
        batches.append((replace(draw), kept[: count - found]))
        found += len(batches[-1][1])
        offered += draw.shape[0] if found < count else int(batches[-1][1][-1]) + 1
        if found == count:
            break
    if not found:
        message = f"no row gets past {' and '.join(world.reading.filters)} into the log"
        raise GraphError([Diagnostic("error", message, hint="check the mechanisms")])
    if found < count:
        message = f"only {found:,} of the {count:,} rows got into the log"
        notes.append(Diagnostic("warning", message, hint="ask for more users or items"))
    share = offered / world.sizes.pairs if is_distinct and not _is_steered(world) else 1.0
    parts = []
    for draw, kept in batches:
        writer = Writer(replace(draw))
        parts.append({k: v[kept] for k, v in writer.columns(propensity=share).items()})
        notes += writer.notes
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, pairs


def _offers(world: World, count: int, is_distinct: bool) -> Iterator[Draw]:
    """With nothing to steer the ids, each pair gets one offer, so its propensity is exact."""
    most = MOST_OFFERS_PER_ROW * count
    if is_distinct and not _is_steered(world):
        total = world.sizes.pairs
        order = generator(world.seed, "offers").choice(total, min(total, most // 5), replace=False)
        for start in range(0, len(order), BATCH):
            pairs = order[start : start + BATCH]
            yield world.with_pairs(world.draw(f"log {start}", len(pairs)), pairs)
    else:
        size = BATCH if world.reading.filters else min(BATCH, count)
        for start in range(0, most, size):
            yield world.draw(f"log {start}", size)


def _is_steered(world: World) -> bool:
    return any(map(world.steers, world.reading.ids))


def _pairs(draw: Draw) -> Array:
    users, items = (draw[side][:, 0] for side in draw.world.reading.ids)
    return users * draw.world.sizes.items + items


def _new_pairs(draw: Draw, rows: Array, taken: Array) -> Array:
    pairs, firsts = np.unique(_pairs(draw)[rows], return_index=True)
    return rows[np.sort(firsts[~np.isin(pairs, taken)])]


def _fair(world: World, stream: str, count: int) -> Draw:
    """Rows for the served query, with the outcomes that it is about."""
    rows = experiment(world, stream, count, positions=False)
    served, graph = as_served(rows), world.graph
    # A treatment keeps its own value in the table if it was set to `missing`, or is read again.
    read = graph.nodes_read(graph.queries[0].expr)
    own = [node for node, value in served.do.items() if node in read or np.isnan(value).all()]
    values = {node: (rows if node in own else served)[node] for node in graph.nodes}
    return replace(served, do=values, direct_edges=True)


def _valid(world: World, logged: Array) -> dict[str, Array]:
    """Any row given for a `logged` outcome counts as a positive, so only new positives are kept."""
    count = world.sizes.valid_rows
    outcomes = tuple(name for name, node in world.graph.nodes.items() if node.is_logged)
    if not outcomes:
        return Writer(_fair(world, "valid", count)).columns()
    rows = _fair(world, "valid", int(3 * count / world.filter_rate))
    kept = _new_pairs(rows, np.flatnonzero(rows.passes(outcomes)), logged)[:count]
    return {name: cells[kept] for name, cells in Writer(rows).columns(clicks=True).items()}


def _test(world: World) -> dict[str, Array]:
    rows, query = _fair(world, "test", world.sizes.test_rows), world.graph.queries[0].expr
    columns, truth = Writer(rows).columns(clicks=True), Truth(rows).of_query(query)
    if not np.isfinite(truth).all():
        hint = "guard its divisions and logarithms, or pass --log to learn realistic values"
        raise world.refusal("the served query has no finite value in some rows", query, hint)
    if TRUTH in columns:
        raise UsageError(f"the graph binds a column named {TRUTH}", "rename it with --column")
    return columns | {TRUTH: truth}
