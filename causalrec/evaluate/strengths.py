"""One model's metrics at several strengths of its correction."""

from causalrec.evaluate.evaluation import Evaluation
from causalrec.evaluate.text import aligned, with_interval

SHOWN = ("auc", "mse", "ndcg", "coverage", "gini")


class StrengthSweep(dict[float, Evaluation]):
    def to_json(self) -> dict[str, object]:
        """The evaluation at the last strength, with all of them under `strengths`."""
        every = [{"strength": strength, **found.to_json()} for strength, found in self.items()]
        return {**every[-1], "strengths": every}

    def __repr__(self) -> str:
        first = next(iter(self.values()))
        # Each kind of metric is shown once, at its longest list.
        last = {name.partition("@")[0]: name for name in first if "/" not in name}
        names = [last[kind] for kind in SHOWN if kind in last]
        rows = [
            [f"{strength:g}", *(with_interval(found.get(name)) for name in names)]
            for strength, found in self.items()
        ]
        return f"{aligned(first.facts())}\n\n{aligned([['strength', *names], *rows])}"
