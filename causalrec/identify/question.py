"""What the graph algorithms are asked, stripped of roles, values and mechanisms."""

from dataclasses import dataclass
from functools import cached_property

import networkx as nx

from causalrec.identify.paths import between, descendants


@dataclass(frozen=True)
class Question:
    """P(outcome | do(treatments), conditions), from the distribution of the measured nodes."""

    dag: nx.DiGraph
    measured: frozenset[str]
    treatments: tuple[str, ...]
    outcome: str
    conditions: tuple[str, ...] = ()

    @cached_property
    def affected(self) -> frozenset[str]:
        """The treatments and their descendants."""
        return frozenset(descendants(self.dag, self.treatments))

    @cached_property
    def mediators(self) -> tuple[str, ...]:
        return between(self.dag, self.treatments, self.outcome)

    @property
    def affected_conditions(self) -> tuple[str, ...]:
        return tuple(node for node in self.conditions if node in self.affected)
