"""Trains the models of a fit in turn, and takes up the sequence where a checkpoint left it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch

from causalrec.diagnostics import Diagnostic
from causalrec.plan import Plan
from causalrec.serve import Runnable
from causalrec.train.backend import Backend
from causalrec.train.checkpoint import State, Store, restore, state_of, words_of
from causalrec.train.data import TrainingData
from causalrec.train.divergence import Diverged
from causalrec.train.judges import Judge
from causalrec.train.schedule import Course
from causalrec.train.trainer import Round, Trained, Trainer

Progress = Callable[[str, Round], None]
"""Told the name of the run that is under way, such as "trial 2 of 6", after each of its rounds."""


@dataclass
class Runner:
    """A fit is a function of its models' results. So to resume one, it is run again from the top,
    and each model that the checkpoint holds is read instead of trained.
    """

    seed: int
    device: str
    progress: Progress
    modules: Mapping[str, torch.nn.Module] | None
    backend: Backend
    store: Store | None = None
    _saved: list[State] = field(default_factory=list)
    _finished: list[State] = field(default_factory=list)
    _with_weights: dict[Trained, State] = field(default_factory=dict)

    def open(self, identity: Mapping[str, object]) -> None:
        """`identity` holds whatever else decides the result, each under a name for messages."""
        own = {
            "seed": self.seed,
            "back end": self.backend.name,
            "device": torch.device(self.device).type,
            "modules": {name: repr(each) for name, each in (self.modules or {}).items()},
        }
        if self.store and (saved := self.store.open({**identity, **own})):
            self._saved = saved["models"]

    def build(self, plan: Plan) -> Runnable:
        return Runnable.build(plan, self.device, self.modules, self.backend.name)

    def trainer(self, plan: Plan, data: TrainingData) -> Trainer:
        torch.manual_seed(self.seed)
        return Trainer(self.build(plan), data, self.backend.solver)

    def train(
        self, name: str, trainer: Trainer, judge: Judge | None = None, course: Course | None = None
    ) -> Trained:
        course = trainer.whole_course() if course is None else course

        def on_round(round_: Round) -> None:
            if self.store:
                self.store.offer(lambda: {"models": [*self._finished, state_of(trainer)]})
            self.progress(name, round_)

        saved = self._saved.pop(0) if self._saved else None
        try:
            if saved and "failure" in saved:
                raise Diverged(*saved["failure"])
            if saved:
                restore(trainer, saved, course)
            if not saved or trainer.underway:
                saved = None  # its tensors have been copied
                trainer.train(judge, course, on_round)
        except Diverged as failure:
            self._finished.append({"failure": words_of(failure)})
            raise
        finally:
            torch.manual_seed(self.seed)  # what follows must not depend on which way it went
        if self.store:
            self._finished.append(state_of(trainer))
            self._with_weights[trainer.result] = self._finished[-1]
        return trainer.result

    def keep_only(self, best: Trained) -> None:
        """No other model so far will be asked for its weights."""
        for other in self._with_weights.keys() - {best}:
            self._with_weights.pop(other)["model"] = None

    def finished(self, trained: Trained) -> Runnable:
        """The model with all that its queries read, and its posterior if the back end has one."""
        posterior = self.backend.posterior(trained)
        trained.observer.prepare(*trained.runnable.plan.methods)
        return trained.runnable.with_posterior(posterior)


def gone_back(failure: Diverged, kept: str) -> Diagnostic:
    message, hint = words_of(failure)
    return Diagnostic("warning", f"training broke down, and {kept} were kept: {message}", hint=hint)
