"""Every method for selection bias, with default flags, beside the published figures."""

import argparse
from collections.abc import Iterator

from common import Tables, measure, movielens, print_table, public
from generated import planted_selection, rated_songs

from causalrec.resources import shipped_graphs

RANKING = ("auc", "ndcg@5")
PUBLISHED_ON_COAT = {
    "naive": "0.747 / 0.500",
    "ips": "0.760 / 0.509",
    "dr": "0.765 / 0.521",
    "cause": "0.761 / 0.500",
    "kdcrec_label": "0.750 / 0.504",
    "autodebias": "0.766 / 0.522",
    "selection": "0.774 / 0.548 (the best of any method)",
}
ABLATIONS = {
    "mdi": {},
    "no imputation": {"imputing": 0},
    "teacher only": {"gate": 1},
    "self only": {"gate": 0},
}


def coat(seeds: int, only: list[str]) -> None:
    tables = public("coat")
    methods = [name for name, path in shipped_graphs().items() if path.parent.name == "selection"]

    def rows() -> Iterator[list[str]]:
        for name in only or ["naive", *methods]:
            if name != "autodebias_list":  # Coat has no positions
                yield [
                    f"`{name}`",
                    *measure(name, tables, RANKING, seeds),
                    PUBLISHED_ON_COAT.get(name, ""),
                ]
            if name == "selection":
                joined = measure(
                    name, tables, RANKING, seeds, join=[tables["users"], tables["items"]]
                )
                yield ["`selection`, with features", *joined, ""]

    print_table(["Graph", "AUC", "NDCG@5", "Seconds", "Published"], rows())


def ratings(seeds: int, only: list[str]) -> None:
    tables, options = public("coat"), {"columns": {"Y": "rating"}}
    runs = [(f"`{name}`", name, {}) for name in ("naive", "selection")]
    runs += [(label, "mdi", settings) for label, settings in ABLATIONS.items()]
    rows = (
        [label, *measure(name, tables, ("mse", "mae"), seeds, settings=settings, **options)]
        for label, name, settings in runs
    )
    print_table(["Graph", "MSE", "MAE", "Seconds"], rows)


def others(seeds: int, only: list[str]) -> None:
    sets: dict[str, Tables] = {
        "lists": public("lists"),
        "MovieLens-100K, planted": planted_selection(movielens(), seed=1),
        "generated, 15,400 x 1,000": rated_songs(15_400, 1000, per_user=20, seed=10),
    }
    rows = (
        [label, f"`{name}`", *measure(name, tables, RANKING, seeds)]
        for label, tables in sets.items()
        for name in only or PUBLISHED_ON_COAT
    )
    print_table(["Data", "Graph", "AUC", "NDCG@5", "Seconds"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coat, ratings, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="coat")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[], metavar="GRAPH")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.seeds, arguments.only)
