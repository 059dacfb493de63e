"""What one process decides or keeps on behalf of them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from causalrec.diagnostics import DataError
from causalrec.plan import Plan
from causalrec.plan.ir import Method
from causalrec.serve import Runnable
from causalrec.stream.team import Team
from causalrec.train.checkpoint import State, Store
from causalrec.train.judges import Judge, Score


class LeadersJudge(Judge):
    """Processors may round differently, and every process must stop and tune alike."""

    def __init__(self, judge: Judge, team: Team) -> None:
        self._judge, self._team = judge, team
        self.metric, self.reads_query = judge.metric, judge.reads_query

    def methods(self, plan: Plan) -> list[Method | None]:
        return self._judge.methods(plan)

    def score(self, runnable: Runnable) -> Score:
        score = self._team.from_leader(self._judge.score(runnable) if self._team.leads else None)
        assert score
        return score


@dataclass(frozen=True)
class LeadersStore:
    """Only the leader has a `store`, so the processes need no disk in common."""

    store: Store | None
    team: Team

    def open(self, identity: Mapping[str, object]) -> State | None:
        for other in self.team.gather(identity):
            if differing := [name for name in identity if other.get(name) != identity[name]]:
                message = f"the processes differ in their {' and '.join(differing)}"
                raise DataError(message, "give every process the same files and options")
        return self.team.from_leader(self.store.open(identity) if self.store else None)

    def offer(self, state: Callable[[], State]) -> None:
        if self.store:
            self.store.offer(state)
