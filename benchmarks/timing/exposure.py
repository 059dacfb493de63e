"""EM for `exmf`, beside a direct implementation of its paper, since no library offers one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from timing.bench import Bench, Run, reported
from timing.logs import click_log
from timing.table import Row, both

RACED = {
    "small": (2_000, 500, 40_000),
    "medium": (4_000, 1_000, 80_000),
    "large": (8_000, 2_000, 160_000),
}
"""All are small enough for our exact sums."""
SAMPLED = {
    "small": (3_000, 1_000, 60_000),
    "medium": (10_000, 2_000, 200_000),
    "large": (20_000, 4_000, 400_000),
}
FITTED = {
    "small": (5_000, 1_000, 100_000),
    "medium": (20_000, 4_000, 400_000),
    "large": (50_000, 10_000, 1_000_000),
}
ITERATIONS = 4
DIRECT = "a direct implementation in NumPy"


def em(bench: Bench) -> Iterator[Row]:
    """Both sides start from the same factors, and one function gives both likelihoods."""
    log = click_log(bench, bench.popularities[0], RACED[bench.size])
    ours, theirs = [], []
    for _ in range(bench.repeats):
        theirs.append(bench.job(log.folder, "em.direct", iterations=ITERATIONS))
        goal = theirs[-1].report[-1][1]
        ours.append(bench.job(log.folder, "em.ours", goal=goal, iterations=5 * ITERATIONS))
    row = partial(Row, against=DIRECT, target="5x")
    yield row(f"An `exmf` iteration, {log.label}", _each(ours), theirs=_each(theirs))
    (_, reached), (_, goal) = ours[0].report[-1], theirs[0].report[-1]
    yield row(
        f"`exmf` to the likelihood of {ITERATIONS} such iterations",
        _total(ours) if reached >= goal else (),
        theirs=_total(theirs),
        quality=both("log-likelihood per row", reached, goal),
    )

    log = click_log(bench, bench.popularities[0], FITTED[bench.size])
    words = "fit exmf log.csv --trials 1 --set dim=64 --set epochs=2 -o run --overwrite".split()
    (fits,) = bench.in_turn(partial(bench.shell, log.folder, *words))
    yield Row(f"`fit exmf` for 2 iterations, {log.label}", fits, target="under 1.2 GB")


def sampling(bench: Bench) -> Iterator[Row]:
    """What sampling the E-step saves, and how far from the exact one it ends."""
    log = click_log(bench, bench.popularities[0], SAMPLED[bench.size])
    job = partial(bench.job, log.folder, "em.exact_or_sampled", iterations=2 * ITERATIONS)
    sampled, exact = bench.in_turn(partial(job, is_sampled=True), partial(job, is_sampled=False))
    first, second = sampled[0].report, exact[0].report
    errors = np.abs(np.divide(first["rates"], second["rates"]) - 1)
    quality = [
        both("log-likelihood per row", first["likelihood"], second["likelihood"]),
        both("recall@20", first["recall"], second["recall"]),
        f"exposure rates differ by {errors.mean():.2%} on average, {errors.max():.1%} at most",
    ]
    yield Row(
        f"A sampled `exmf` iteration, {log.label}",
        reported(sampled, "iteration"),
        "our exact one",
        reported(exact, "iteration"),
        quality="; ".join(quality),
    )


def _total(runs: list[Run]) -> list[Run]:
    return [replace(run, seconds=run.report[-1][0]) for run in runs]


def _each(runs: list[Run]) -> list[Run]:
    return [replace(run, seconds=run.seconds / len(run.report)) for run in _total(runs)]
