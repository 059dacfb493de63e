"""How often `diagnose` warns on a true graph, how often it names a missing edge, and its speed.

    python benchmarks/diagnosis.py [--logs 100] [--first-seed 1000] [--only accuracy|speed]

An edge's strength is the partial correlation that its cause would have with its effect, were the
cause shuffled: the root of its share in the variance that the other causes leave. Moderate is 0.2
to 0.5. An edge can be planted if the graph without it implies that its ends are independent.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import causalrec
from causalrec.api.simulating import world_of
from causalrec.identify.independences import implied_independences
from causalrec.simulate import Sizes
from causalrec.simulate.datasets import guarded, logged_rows
from causalrec.simulate.writing import table_of

MODERATE = (0.2, 0.5)
IDS = {"U": "user U from user_id", "I": "item I from item_id"}
CURVES = (lambda x: x, np.tanh, np.abs, np.square, lambda x: np.sin(2 * x), lambda x: 1.0 * (x > 0))
KINDS = ("number", "skewed", "binary", "count", "category", "many", "pair")

Edge = tuple[str, str]


@dataclass
class Study:
    declarations: list[str]
    edges: list[Edge]
    log: object
    strength: Callable[[str, str], float]

    def graph(self, without: Edge | None = None) -> causalrec.CausalGraph:
        lines = [f"{a} -> {b}" for a, b in self.edges if (a, b) != without]
        return causalrec.parse("\n".join([*self.declarations, *lines, "serve E[Y | do(V1)]"]))

    def plantable(self, chance: np.random.Generator) -> Edge | None:
        for place in chance.permutation(len(self.edges)):
            edge = self.edges[place]
            implied = implied_independences(self.graph(edge).resolved)
            is_claimed = any({each.left, each.right} == {*edge} for each in implied)
            if is_claimed and MODERATE[0] <= self.strength(*edge) <= MODERATE[1]:
                return edge
        return None


def random_shape(chance: np.random.Generator, size: int) -> tuple[list[str], list[Edge]]:
    """Measured nodes in causal order, and edges. Half have ids, and half a hidden cause H."""
    ids = [*IDS] if chance.random() < 0.5 else []
    nodes = [*ids, *(f"V{n}" for n in range(size - len(ids) - 1)), "Y"]
    edges = []
    for place, node in enumerate(nodes[len(ids) :], len(ids)):
        parents = chance.permutation(nodes[:place])[: chance.integers(node == "Y", 4)]
        edges += [(str(parent), node) for parent in parents]
    if chance.random() < 0.5:
        edges += [("H", str(node)) for node in chance.choice(nodes[len(ids) :], 2, replace=False)]
    return nodes, edges


def declared(columns: dict[str, str]) -> list[str]:
    lines = (
        IDS.get(node) or f"{'outcome' if node == 'Y' else 'observed'} {node} from {bound}"
        for node, bound in columns.items()
    )
    return [*lines, "latent H"]


def strength_of(values: np.ndarray, mean: np.ndarray, shuffled_mean: np.ndarray) -> float:
    signal, noise = np.square(mean - shuffled_mean).mean() / 2, np.square(values - mean).mean()
    return float(np.sqrt(signal / (signal + noise)))


def simulated(seed: int, rows: int, size: int = 8) -> Study:
    """A log from `causalrec simulate`."""
    chance = np.random.default_rng(seed)
    nodes, edges = random_shape(chance, size)
    forms = ("{}", "number({})", "{} > 2", "bucket({}, 4)", "category({})", "{0}_1, {0}_2")
    columns = {node: chance.choice(forms).format(node.lower()) for node in nodes}
    columns["Y"] = chance.choice(["click", "watched / length"])

    def strength(cause: str, effect: str) -> float:
        draw, equation = world.draw("strength", 4000), world.equations[effect]
        parents = {each: draw[each] for each in world.graph.parents(effect)}
        shuffled = draw.setting(parents | {cause: chance.permutation(draw[cause])})
        return strength_of(draw[effect], equation.expected(draw), equation.expected(shuffled))

    study = Study(declared(columns), edges, None, strength)
    world = world_of(study.graph().resolved, Sizes.of(rows, None, None), seed, 1.0, None)
    with guarded(world):
        study.log = table_of(logged_rows(world, rows, [])[0])
    return study


class Mechanism:
    """Curves of each cause and a product of two, then noise that suits the node's kind."""

    def __init__(self, kind: str, causes: dict[str, np.ndarray], chance: np.random.Generator):
        self.kind, self.tables = kind, {}
        self.curves = {name: CURVES[chance.integers(len(CURVES))] for name in causes}
        self.weights = {name: chance.uniform(0.3, 1) * chance.choice([-1, 1]) for name in causes}
        for name, values in causes.items():
            if values.dtype.kind == "i":
                self.tables[name] = chance.standard_normal(values.max() + 1)
        self.scales = {name: _moments(self._curve(name, each)) for name, each in causes.items()}
        self.product = chance.uniform(0.3, 0.8) * (len(causes) > 1) * (chance.random() < 0.6)
        self.classes = chance.standard_normal({"category": 5, "many": 60}.get(kind, 0))

    def score(self, causes: dict[str, np.ndarray], rows: int) -> np.ndarray:
        terms = [
            ((self._curve(name, values) - self.scales[name][0]) / self.scales[name][1]).clip(-4, 4)
            for name, values in causes.items()
        ]
        total = sum(map(np.multiply, self.weights.values(), terms), np.zeros(rows))
        return total + self.product * terms[0] * terms[-1] if terms else total

    def mean(self, score: np.ndarray) -> np.ndarray:
        """On the scale of `comparable`."""
        if len(self.classes):
            return softmax(score[:, None] * self.classes, 1) @ self.classes
        return {"binary": expit(1.5 * score - 1), "count": 6 * expit(score)}.get(self.kind, score)

    def draw(self, score: np.ndarray, chance: np.random.Generator) -> np.ndarray:
        if len(self.classes):
            below = softmax(score[:, None] * self.classes, 1).cumsum(1)[:, :-1]
            return (below < chance.random((len(score), 1))).sum(1)
        if self.kind in ("binary", "count"):
            tries = 1 if self.kind == "binary" else 6
            return chance.binomial(tries, self.mean(score) / tries)
        return score + 0.8 * chance.standard_t(6, len(score))

    def comparable(self, values: np.ndarray) -> np.ndarray:
        return self.classes[values] if len(self.classes) else values

    def _curve(self, name: str, values: np.ndarray) -> np.ndarray:
        return self.tables[name][values] if name in self.tables else self.curves[name](values)


def _moments(values: np.ndarray) -> tuple[float, float]:
    return values.mean(), values.std() or 1.0


def generated(seed: int, rows: int, size: int = 8) -> Study:
    """A log that owes nothing to the package: skewed ids, heavy tails, mixed kinds and gaps."""
    chance = np.random.default_rng(seed)
    nodes, edges = random_shape(chance, size)
    values, mechanisms, cells, columns = {"H": chance.standard_normal(rows)}, {}, {}, {}

    def causes_of(node: str) -> dict[str, np.ndarray]:
        return {cause: values[cause] for cause, effect in edges if effect == node}

    for node in nodes:
        name = columns[node] = {"U": "user_id", "I": "item_id"}.get(node, node.lower())
        if node in IDS:
            shares = softmax(chance.standard_normal(rows // {"U": 20, "I": 50}[node]))
            cells[name] = values[node] = chance.choice(len(shares), rows, p=shares)
            continue
        kind = str(chance.choice(KINDS[:3] if node == "Y" else KINDS))
        mechanism = mechanisms[node] = Mechanism(kind, causes_of(node), chance)
        drawn = values[node] = mechanism.draw(mechanism.score(causes_of(node), rows), chance)
        written = pd.Series(np.exp(drawn.clip(max=30)) if kind == "skewed" else drawn)
        if len(mechanism.classes):
            written = "c" + written.astype(str)
        has_gaps = node != "Y" and chance.random() < 0.2
        cells[name] = written.mask(chance.random(rows) < 0.1) if has_gaps else written
        if kind == "pair":
            cells[f"{name}_side"] = chance.choice(["left", "right"], rows)
            columns[node] += f", {name}_side"

    def strength(cause: str, effect: str) -> float:
        mechanism, causes = mechanisms[effect], causes_of(effect)
        shuffled = causes | {cause: chance.permutation(values[cause])}
        means = (mechanism.mean(mechanism.score(each, rows)) for each in (causes, shuffled))
        return strength_of(mechanism.comparable(values[effect]), *means)

    return Study(declared(columns), edges, pd.DataFrame(cells), strength)


def trials(world: Callable[[int, int], Study], first_seed: int, rows: int) -> Iterator[Counter]:
    """What happened with each log that has an edge to plant."""
    for seed in count(first_seed):
        study = world(seed, rows)
        if edge := study.plantable(np.random.default_rng(seed)):
            true, wrong = (study.graph(e).diagnose(study.log) for e in (None, edge))
            named = [(each.cause, each.effect) for each in wrong.missing_edges]
            yield Counter(
                {
                    "true graphs with any warning": bool(true.warnings),
                    "true graphs refuted": bool(true.missing_edges),
                    "wrong graphs refuted": bool(named),
                    "the edge named, either way round": edge in named or edge[::-1] in named,
                    "the edge named, in its direction": edge in named,
                    "other edges named": sum({*each} != {*edge} for each in named),
                }
            )


def accuracy(world: Callable[[int, int], Study], logs: int, first_seed: int, rows: int) -> Counter:
    tally = Counter()
    for trial in islice(trials(world, first_seed, rows), logs):
        tally.update({name: int(number) for name, number in trial.items()})
    return tally


def speed(seed: int, rows: int = 1_000_000) -> dict[str, float]:
    """CPU seconds on 20 measured nodes with a user and an item, from the file on."""
    seed = next(n for n in count(seed) if "U" in random_shape(np.random.default_rng(n), 20)[0])
    study = generated(seed, rows, size=20)
    study.graph().diagnose(study.log[:1000])  # loads the libraries
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        study.log.round(5).to_csv(path, index=False)
        jobs = {
            "pandas.read_csv": lambda: pd.read_csv(path),
            "diagnose": lambda: study.graph().diagnose(path),
        }
        return {name: _seconds(job) for name, job in jobs.items()}


def _seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    asked = parser.parse_args()
    if asked.only != "speed":
        for world in (simulated, generated):
            print(f"{asked.logs} {world.__name__} logs of {asked.rows:,} rows", flush=True)
            tally = accuracy(world, asked.logs, asked.first_seed, asked.rows)
            print(*(f"  {name}: {number}" for name, number in tally.items()), sep="\n")
    if asked.only != "accuracy":
        seconds = speed(asked.first_seed)
        print(*(f"{name}: {each:.1f} s" for name, each in seconds.items()), sep="\n")
        print(f"ratio: {seconds['diagnose'] / seconds['pandas.read_csv']:.1f}")
