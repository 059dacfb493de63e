"""What `evaluate` found."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field

from causalrec.diagnostics import Diagnostic
from causalrec.evaluate.answers import Answers
from causalrec.evaluate.policy import Overlap
from causalrec.evaluate.text import aligned, with_interval
from causalrec.metrics import Estimate, Measured

RANKED = {
    "rows": "each user's own test rows",
    "catalogue": "the whole catalogue, less the items already logged for the user",
    None: "nothing, as the rows have no user",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Mapping[str, Estimate]):
    """Each metric's estimate by name. `measured` keeps what a paired comparison needs."""

    measured: Mapping[str, Measured]
    rows: int
    users: int
    label: str
    query: str
    rank: str | None
    unseen_users: int
    unseen_items: int
    overlap: Overlap | None
    notes: tuple[Diagnostic, ...]
    answers: Answers
    _estimates: dict[str, Estimate] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Estimate:
        if name not in self._estimates:
            self._estimates[name] = self.measured[name].estimate()
        return self._estimates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.measured)

    def __len__(self) -> int:
        return len(self.measured)

    def __contains__(self, name: object) -> bool:
        return name in self.measured

    @property
    def usual_metric(self) -> str:
        ks = self.answers.ks
        if self.rank == "catalogue":
            return f"ndcg@{max(ks)}"
        if self.answers.ids.items is None and "mse" in self:
            return "mse"  # An effect of the wrong size may still order the rows rightly.
        return next(name for name in ("auc", f"ndcg@{min(ks)}", "mse", *self) if name in self)

    def to_json(self) -> dict[str, object]:
        return {
            "metrics": {name: estimate.to_json() for name, estimate in self.items()},
            "rows": self.rows,
            "users": self.users,
            "label": self.label,
            "query": self.query,
            "rank": self.rank,
            "ranked": RANKED[self.rank],
            "unseen_users": self.unseen_users,
            "unseen_items": self.unseen_items,
            "policy": asdict(self.overlap) if self.overlap else None,
            "diagnostics": [note.to_json() for note in self.notes],
        }

    def facts(self) -> list[tuple[str, str]]:
        users = f" of {self.users:,} users" if self.users else ""
        return [
            ("test", f"{self.rows:,} rows{users}"),
            ("label", self.label),
            ("ranked", RANKED[self.rank]),
        ]

    def __repr__(self) -> str:
        facts = self.facts()
        if self.unseen_users or self.unseen_items:
            facts.append(("unseen", f"users {self.unseen_users:,}, items {self.unseen_items:,}"))
        if self.overlap:
            facts.append(("policy", str(self.overlap)))
        parts = {"": "value [95% interval]"}
        if any("/" in name for name in self):
            parts |= {"/head": "head items", "/tail": "tail items"}
        rows = [
            [name, *(with_interval(self.get(name + part)) for part in parts)]
            for name in self
            if "/" not in name
        ]
        return f"{aligned(facts)}\n\n{aligned([['metric', *parts.values()], *rows])}"
