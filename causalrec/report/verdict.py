"""Whether a graph helped, in one sentence."""

from dataclasses import dataclass
from typing import Literal

from causalrec import metrics
from causalrec.evaluate.comparison import Comparison, Contender, Difference

Outcome = Literal["helped", "mixed", "unclear", "hurt"]
_BEST_FIRST: tuple[Outcome, ...] = ("helped", "mixed", "unclear", "hurt")


@dataclass(frozen=True)
class Conclusion:
    outcome: Outcome
    sentence: str


def conclusions(found: Comparison) -> list[Conclusion]:
    """One for each graph that is not itself the baseline, with the most favourable first."""
    sign = -1 if metrics.higher_is_better(found.metric.partition("/")[0]) else 1

    def standing(graph: Contender) -> float:
        return sign * level.value if (level := graph.estimate(found.metric)) else float("inf")

    graphs = sorted((each for each in found.contenders if not each.is_baseline), key=standing)
    own = [_conclusion(found, graph) for graph in graphs]
    nothing = Conclusion("unclear", f"{found.naive.name} corrects nothing: it is the baseline.")
    return sorted(own, key=lambda each: _BEST_FIRST.index(each.outcome)) or [nothing]


def _conclusion(found: Comparison, graph: Contender) -> Conclusion:
    """A graph has helped only if it beats every baseline, not just the plainest."""
    name, naive, metric = graph.name, found.naive.name, found.metric
    gaps = {each.baseline: each for each in found.differences if each.graph == name}
    if naive not in gaps:
        return Conclusion("unclear", f"{name} and {naive} cannot be compared by {metric}.")
    worse = [each for each in gaps.values() if each.verdict == "worse"]
    unbeaten = worse or [each for each in gaps.values() if each.verdict != "better"]
    against = _against(found, gaps[naive])
    if not unbeaten:
        others = ", and it beats the other baselines too" * (len(gaps) > 1)
        return Conclusion("helped", f"{name} helped: {against}{others}.")
    if gaps[naive].verdict == "better":
        how = "does worse than" if worse else "is not clearly better than"
        rival = unbeaten[0]
        claim = f"{name} beats {naive}, but {how} {rival.baseline}"
        return Conclusion("mixed", f"{claim}: {_against(found, rival)}.")
    if worse:
        return Conclusion("hurt", f"{name} did not help: {_against(found, worse[0])}.")
    return Conclusion("unclear", f"{name} made no clear difference: {against}.")


def _against(found: Comparison, gap: Difference) -> str:
    ours, theirs = (found[name].metrics[gap.metric].value for name in (gap.graph, gap.baseline))
    digits = next((n for n in range(3, 7) if f"{ours:.{n}g}" != f"{theirs:.{n}g}"), 3)
    figures = (
        f"{each:,.0f}" if abs(each) >= 999 else f"{each:#.{digits}g}" for each in (ours, theirs)
    )
    return f"its {gap.metric} is {' against '.join(figures)} for {gap.baseline}"
