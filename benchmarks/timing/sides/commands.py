"""Every command, and the Python call that does the same. A new one needs only a line here."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import causalrec
from timing.sides.clock import timed

# A call gets `graph`, the `model` fitted from it, and the number of `rows`.
COMMANDS: dict[str, Callable[[SimpleNamespace], object]] = {
    "graphs": lambda _: causalrec.list_graphs(),
    "check popularity": lambda at: at.graph.check(),
    "compile popularity -o model.py": lambda at: at.graph.compile(),
    "render popularity -o graph.svg": lambda at: at.graph.render(),
    "convert coupon -o graph.dagitty": lambda _: causalrec.load("coupon").to_dagitty(),
    "diagnose popularity log.csv": lambda at: at.graph.diagnose("log.csv"),
    "split log.csv -o parts --overwrite": lambda _: causalrec.split("log.csv"),
    "fit popularity log.csv --trials 1 -o refitted --overwrite": lambda at: at.graph.fit(
        "log.csv", trials=1
    ),
    "update fitted valid.csv -o updated --overwrite": lambda at: at.model.update("valid.csv"),
    "export fitted -o exported --overwrite": lambda at: at.model.export("exported", overwrite=True),
    "predict fitted log.csv -o scores.parquet": lambda at: at.model.predict("log.csv"),
    "recommend fitted -o lists.parquet": lambda at: at.model.recommend(),
    "evaluate fitted test.csv": lambda at: at.model.evaluate("test.csv").to_json(),
    "compare popularity --log log.csv --test test.csv --trials 1 --seeds 1": lambda at: (
        causalrec.compare(at.graph, "log.csv", "test.csv", trials=1, seeds=1).to_json()
    ),
    "simulate pal --rows {rows} -o drawn --overwrite": lambda at: (
        causalrec.load("pal").simulate(at.rows).save("drawn", overwrite=True)
    ),
    "loop pal --rounds 1 --rows {rows}": lambda at: causalrec.loop("pal", rounds=1, rows=at.rows),
    "sensitivity coupon study/log.csv": lambda _: causalrec.load("coupon").sensitivity(
        "study/log.csv"
    ),
}


def prepare(rows: int) -> None:
    causalrec.load("popularity").fit("log.csv", trials=1).save("fitted", overwrite=True)
    causalrec.load("coupon").simulate(rows).save(Path("study"), overwrite=True)


def from_python(rows: int) -> dict[str, float]:
    graph = causalrec.load("popularity")
    graph.fit("valid.csv", trials=1, settings={"epochs": 1})  # these two import what is slow
    causalrec.load("coupon").check()
    at = SimpleNamespace(graph=graph, model=causalrec.load_run("fitted"), rows=rows)
    return {line: timed(call, at)[0] for line, call in COMMANDS.items()}
