"""The graphs for popularity, exposure, position and confounding on real logs, beside `naive`."""

import argparse
from collections.abc import Iterator

from common import measure, movielens, print_table, public

CATALOGUE = ("hr@20", "recall@20", "ndcg@20")
IMPLICIT = {"columns": {"Y": "logged(U, I)"}}
ON_ADRESSA = ["naive", "popularity", "popularity_ease", "macr", "macr on lightgcn", "dice", "exmf"]


def adressa(seeds: int, only: list[str], held_back: bool, **fitting: object) -> None:
    tables = {k: v for k, v in public("adressa").items() if not (held_back and k == "valid")}

    def rows() -> Iterator[list[str]]:
        for name in only or ON_ADRESSA:
            graph, _, backbone = name.partition(" on ")
            options = {"settings": {"match": f"{backbone}(U, I, unit=1)"}} if backbone else {}
            options |= IMPLICIT if name == "naive" else {}
            yield [
                f"`{name}`",
                *measure(graph, tables, CATALOGUE, seeds, **fitting, **options),
            ]

    print_table(["Graph", "HR@20", "Recall@20", "NDCG@20", "Seconds"], rows())


def impressions(seeds: int) -> None:
    runs = [("lists", "naive"), ("lists", "pal"), ("coat", "naive"), ("coat", "dmbr")]

    def rows() -> Iterator[list[str]]:
        for data, name in runs:
            tables = {k: v for k, v in public(data).items() if k != "random"}
            yield [data, f"`{name}`", *measure(name, tables, ("auc", "ndcg@5"), seeds)]

    print_table(["Data", "Graph", "AUC", "NDCG@5", "Seconds"], rows())


def trends(seeds: int) -> None:
    """The latest tenth of the events is the test, for the users who were there before it."""
    events = movielens().sort_values("timestamp", kind="stable")
    log, test = events[: len(events) * 9 // 10], events[len(events) * 9 // 10 :]
    tables = {"log": log, "test": test[test.user_id.isin(log.user_id)]}
    rows = (
        [
            f"`{name}`",
            *measure(name, tables, CATALOGUE, seeds, **(IMPLICIT if name == "naive" else {})),
        ]
        for name in ("naive", "pd", "pda")
    )
    print_table(["Graph", "HR@20", "Recall@20", "NDCG@20", "Seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["adressa", "impressions", "trends"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[], metavar="GRAPH")
    parser.add_argument("--trials", type=int)
    parser.add_argument("--backend", default="torch")
    parser.add_argument("--held-back", action="store_true", help="fit without valid.csv")
    given = parser.parse_args()
    if given.part == "adressa":
        adressa(
            given.seeds, given.only, given.held_back, backend=given.backend, trials=given.trials
        )
    else:
        {"impressions": impressions, "trends": trends}[given.part](given.seeds)
