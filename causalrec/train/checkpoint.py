"""A trainer's state as plain values and tensors, from which it goes on to the same result."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from typing import Any, Protocol

import torch

from causalrec.serve import Runnable
from causalrec.train.divergence import Diverged
from causalrec.train.judges import Score
from causalrec.train.schedule import Course
from causalrec.train.trainer import Round, Trainer, Underway

State = dict[str, Any]
"""Whatever JSON holds, with tensors among its leaves."""


class Store(Protocol):
    def open(self, identity: Mapping[str, object]) -> State | None:
        """What an earlier fit with this identity left, if this one goes on from it."""

    def offer(self, state: Callable[[], State]) -> None:
        """Called after each round. The store decides whether a write is worth its time."""


def state_of(trainer: Trainer) -> State:
    """Its tensors are the trainer's own, so it holds only until the next round."""
    result, model = trainer.result, trainer.runnable.model
    return {
        "rounds": list(map(astuple, result.rounds)),
        "kept": result.kept,
        "score": _packed(result.score),
        "unfinished": result.unfinished,
        "diverged": result.diverged and words_of(result.diverged),
        "attributes": {name: getattr(model, name) for name in (*trainer.plan.ranges, "epoch")},
        "model": {
            "weights": dict(model.state_dict()),
            "observed": sorted(layer.name for layer in trainer.observer.current),
            "past": [
                {"weights": dict(each.state_dict()), "epoch": each.epoch}
                for each in model._snapshots
            ],
        },
        "underway": trainer.underway and _state_between_rounds(trainer, trainer.underway),
    }


def restore(trainer: Trainer, state: State, course: Course) -> None:
    """A trial that lost is saved without its "model", and gives back only its scores."""
    result = trainer.result
    result.rounds = [Round(*each) for each in state["rounds"]]
    result.kept, result.unfinished = state["kept"], state["unfinished"]
    result.score = _unpacked(state["score"])
    result.diverged = state["diverged"] and Diverged(*state["diverged"])
    if saved := state["underway"]:
        _load(trainer, state["model"], saved["opening"])
        underway = trainer.open(saved["number"], course[saved["number"]])
    if state["model"]:
        _load(trainer, state["model"], {})
    for name, value in state["attributes"].items():
        setattr(trainer.runnable.model, name, value)
    if saved:
        _restore_between_rounds(trainer, underway, saved)


def words_of(failure: Diverged) -> list[str | None]:
    return [failure.diagnostics[0].message, failure.diagnostics[0].hint]


def _state_between_rounds(trainer: Trainer, now: Underway) -> State:
    result, device = trainer.result, trainer.runnable.device
    return {
        "number": now.number,
        "solver": now.solver.state(),
        "opening": now.opening,
        "kept": now.kept if result.kept < len(result.rounds) else None,
        "scores": list(map(_packed, now.scores)),
        "reached": trainer.reached,
        "random": torch.get_rng_state(),
        "device_random": None
        if device.type == "cpu"
        else torch.get_device_module(device).get_rng_state(device),
    }


def _restore_between_rounds(trainer: Trainer, now: Underway, saved: State) -> None:
    device = trainer.runnable.device
    now.solver.restore({name: value.to(device) for name, value in saved["solver"].items()})
    now.opening, now.kept = saved["opening"], saved["kept"] or trainer.copied_weights()
    now.scores = list(map(_unpacked, saved["scores"]))
    for round_, score in zip(trainer.result.rounds[-len(now.scores) :], now.scores, strict=True):
        now.schedule.keeps(round_.objective, score)
    trainer.reached = {name: rows.to(device) for name, rows in saved["reached"].items()}
    torch.set_rng_state(saved["random"])
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(saved["device_random"], device)


def _load(trainer: Trainer, saved: State, instead: Mapping[str, torch.Tensor]) -> None:
    runnable: Runnable = trainer.runnable
    for past in saved["past"]:
        runnable.load(past["weights"])
        runnable.model.epoch = past["epoch"]
        runnable.model.take_snapshot()
    runnable.load({**saved["weights"], **instead})
    layers = runnable.plan.layers
    trainer.observer.current = {each for each in layers if each.name in saved["observed"]}


def _packed(score: Score | None) -> State | None:
    return {"value": score.value, "influence": torch.tensor(score.influence)} if score else None


def _unpacked(saved: State | None) -> Score | None:
    return Score(saved["value"], saved["influence"].numpy()) if saved else None
