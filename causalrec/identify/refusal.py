"""Turns a failed derivation into a path that the user can see, and advice on closing it."""

from collections.abc import Collection
from dataclasses import dataclass

from causalrec.identify.general import Hedge, Recanting
from causalrec.identify.paths import shortest_path
from causalrec.identify.question import Question
from causalrec.identify.wording import drawn, is_implicit, listed


@dataclass(frozen=True)
class Refusal:
    reason: str
    remedy: str
    path: tuple[str, ...]


def refuse_hedge(question: Question, hedge: Hedge) -> Refusal:
    treated = [node for node in question.treatments if node in hedge.tangle]
    # Otherwise the trouble lies with a mediator that the effect holds at its reference.
    sources = treated or [node for node in question.mediators if node in hedge.tangle]
    sources = [node for node in sources if node not in hedge.district]
    confounded = _through_hidden_causes(question, sources, hedge.district, hedge.tangle)
    path = confounded + _onward(question, confounded[-1])

    reason = f"the back-door path {drawn(question.dag, path)} is open"
    if colliders := [node for node in confounded[1:-1] if node in question.measured]:
        reason += f" given {listed(colliders)}, and another is open otherwise"
    else:
        reason += ", and no measured node closes it"
    measure, assume = _ways_to_close(confounded)
    return Refusal(reason, f"{measure}, randomise {path[0]}, or {assume}", path)


def refuse_recanting(question: Question, clash: Recanting) -> Refusal:
    witness, outcome = clash.witness, question.outcome
    path = _through_hidden_causes(question, [witness], [outcome], clash.district)
    measure, assume = _ways_to_close(path)
    return Refusal(
        f"the path {drawn(question.dag, path)} confounds the mediator {witness} with {outcome}, "
        "so the direct effect cannot be told from the indirect one",
        f"{measure}, ask for TE instead, or {assume}; "
        f"randomising {listed(question.treatments)} would not help",
        path,
    )


def _through_hidden_causes(
    question: Question, sources: list[str], targets: Collection[str], within: Collection[str]
) -> tuple[str, ...]:
    """A shortest path on which every measured node is a collider, and lies `within`."""
    dag, measured = question.dag, question.measured

    # A step is a node and whether the path climbed to it, since it may not climb after falling.
    def steps(step: tuple[str, bool]) -> list[tuple[str, bool]]:
        node, climbing = step
        may_climb = climbing or node in measured
        parents = [each for each in dag.predecessors(node) if may_climb and each not in measured]
        children = [] if node in measured else dag.successors(node)
        return [(parent, True) for parent in parents] + [
            (child, False) for child in children if child in within or child not in measured
        ]

    start, end = [(node, False) for node in sources], {(node, False) for node in targets}
    return tuple(node for node, _ in shortest_path(start, end, steps))


def _onward(question: Question, start: str) -> tuple[str, ...]:
    """The nodes after `start` on a directed path to the outcome, or else to a condition."""

    def steps(node: str) -> list[str]:
        return [each for each in question.dag.successors(node) if each not in question.treatments]

    to_outcome = shortest_path([start], [question.outcome], steps)
    return (to_outcome or shortest_path([start], question.conditions, steps))[1:]


def _ways_to_close(path: tuple[str, ...]) -> tuple[str, str]:
    """What to measure and what to assume, for the hidden node just before the path's end."""
    hidden, end = path[-2:]
    if is_implicit(hidden):
        return (
            f"measure the common cause of {path[-3]} and {end}",
            f"assume that there is none and delete {hidden.replace('<->', ' <-> ')}",
        )
    return (
        f"measure {hidden} and declare it observed",
        f"assume that {hidden} does not act on {end} and delete {hidden} -> {end}",
    )
