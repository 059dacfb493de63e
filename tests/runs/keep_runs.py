"""Saves small runs of the present format under `saved/`, beside what they serve.

Run it once for each new format. Runs that are already there are never written again.
"""

from pathlib import Path

import pandas as pd

import causalrec
from causalrec.runs.folder import FORMAT, READABLE_COPY

SAVED = Path(__file__).parent / "saved"
NETWORK = f"{causalrec.load('naive')}\nY ~ bernoulli(logit=mlp(U, I, hidden=8) + fm(U, I))"
RUNS = {
    "plain": ("naive", {}),
    "popularity": ("popularity", {}),
    "stages": ("pda", {}),
    "position": ("pal", {}),
    "em": ("exmf", {}),
    "ease": ("popularity_ease", {}),
    "lightgcn": ("macr", {"settings": {"match": "lightgcn(U, I, unit=1)"}}),
    "features": ("naive", {}),
    "network": (NETWORK, {}),
    "history": ("decrs", {}),
    "lookahead": ("autodebias", {}),
    "effect": ("frontdoor", {}),
    "pyro": ("pal", {"backend": "pyro"}),
}


def features(log):
    users, items = log.user_id.unique(), log.item_id.unique()
    ages = [20.5 + number % 7 for number in range(len(users))]
    kinds = [f"kind {number % 3}" for number in range(len(items))]
    return [
        pd.DataFrame({"user_id": users, "age": ages}),
        pd.DataFrame({"item_id": items, "kind": kinds}),
    ]


def keep(folder, source, options):
    graph = causalrec.parse(source) if "\n" in source else causalrec.load(source)
    ranks = graph.resolved.item is not None
    world = graph.simulate(400, **({"users": 24, "items": 30} if ranks else {}))
    model = graph.fit(
        world.log,
        random=world.random if graph.resolved.selection else None,
        valid=world.valid,
        join=features(world.log) if folder.name == "features" else (),
        trials=1,
        backend=options.get("backend", "torch"),
        settings={"dim": 4, "l2": 0.3, "epochs": 30} | options.get("settings", {}),
    )
    model.save(folder)
    (folder / READABLE_COPY).unlink()
    rows = world.test.drop(columns="truth").sample(20, random_state=0).reset_index(drop=True)
    if ranks:
        rows.loc[0, "user_id"] = rows.loc[1, "item_id"] = "unseen"
        model.recommend(3).to_csv(folder / "lists.csv", index=False)
    model.predict(rows).to_csv(folder / "scores.csv", index=False)


if __name__ == "__main__":
    for name, (source, options) in RUNS.items():
        if not (folder := SAVED / f"format-{FORMAT}" / name).exists():
            keep(folder, source, options)
