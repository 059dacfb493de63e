"""Training that stops giving numbers says where, and keeps its last good weights."""

from itertools import count

import numpy as np
import pytest
import torch
from api.logs import QUICK, tables

import causalrec
from causalrec import DataError
from causalrec.train import trainer
from causalrec.train.gradient import GradientSolver
from causalrec.train.judges import Score

DATA = tables()


def fit(more="", valid=DATA["valid"]):
    graph = causalrec.parse(f"{causalrec.load('naive')}\n{more}")
    settings = QUICK["settings"] | {"epochs": 60}
    return graph.fit(DATA["log"], valid=valid, trials=1, settings=settings)


def breakdown(model):
    (note,) = (note for note in model.notes if "broke down" in note.message)
    assert note.severity == "warning" and model.record["diverged"] in note.message
    assert np.isfinite(model.predict(DATA["test"]).score).all()
    return note.message


def spoil(monkeypatch, when, damage):
    """Damages the model after the rounds for which `when` holds. Gives the good rounds' weights."""
    advance, rounds, good = GradientSolver.advance, count(1), []

    def spoiling(solver, *arguments):
        objective, model = advance(solver, *arguments), solver.runnable.model
        if when(next(rounds), solver):
            with torch.no_grad():
                damage(model)
        else:
            good.append({name: value.clone() for name, value in model.state_dict().items()})
        return objective

    monkeypatch.setattr(GradientSolver, "advance", spoiling)
    return good


def overflow(model):
    next(model.parameters()).view(-1)[0] = torch.inf


def assert_has(model, weights):
    for name, value in model.module.state_dict().items():  # row 0 is filled after a round
        assert torch.equal(*(torch.atleast_1d(each)[1:] for each in (value, weights[name])))


def test_a_loss_that_turns_nan_names_its_term_and_step(tmp_path):
    model = fit("let b = bias(I)\ntrain { fit Y; minimize log(0.9 - b) * -0.0001 - 50 * b }")
    message = breakdown(model)
    assert "at step" in message and "log(0.9 - b)" in message and "last good round" in message
    model.save(tmp_path / "run")
    assert causalrec.load_run(tmp_path / "run").record["diverged"] == model.record["diverged"]


def test_a_fit_without_one_good_round_is_an_error():
    with pytest.raises(DataError, match=r"not a number at step 1, in .*log\(b - 1\)"):
        fit("let b = bias(I)\ntrain { fit Y; minimize log(b - 1) }")


def test_an_infinite_weight_is_found_though_the_loss_was_a_number(monkeypatch):
    good = spoil(monkeypatch, lambda round_, _: round_ == 3, overflow)
    model = fit()
    assert "is not a number after round 3" in breakdown(model)
    assert_has(model, good[model.record["kept_rounds"] - 1])


def test_a_validation_score_that_is_not_a_number_ends_training(monkeypatch):
    sweep, rounds = trainer.sweep, count(1)
    nan = Score(float("nan"), np.zeros(len(DATA["valid"])))
    monkeypatch.setattr(trainer, "sweep", lambda *a: nan if next(rounds) == 2 else sweep(*a))
    good = spoil(monkeypatch, lambda *_: False, overflow)
    model = fit()
    assert "validation score is not a number after round 2" in breakdown(model)
    assert_has(model, good[0])


def test_a_final_fit_that_breaks_down_gives_way_to_the_trial(monkeypatch):
    good = spoil(monkeypatch, lambda _, solver: len(solver.data.log) == len(DATA["log"]), overflow)
    model = fit(valid=None)
    assert "without the held-back rows" in breakdown(model)
    assert_has(model, good[model.record["kept_rounds"] - 1])
