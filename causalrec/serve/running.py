"""A plan together with the model that its generated code builds."""

import hashlib
import linecache
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from causalrec.diagnostics import UsageError
from causalrec.emit import EMITTERS, constructor_arguments, members
from causalrec.encode import Rows
from causalrec.layers import Compiled
from causalrec.layers.posterior import Posterior
from causalrec.plan import Plan
from causalrec.plan.ir import ONCE, SHARE, Free, Input, Layer, Method

_IMPORTS = ("import torch", "from torch import Tensor, nn", "from causalrec import layers")
_ON_DEMAND: WeakKeyDictionary[Method, Callable[..., Tensor]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Runnable:
    plan: Plan
    source: str
    model: Compiled

    @classmethod
    def build(
        cls,
        plan: Plan,
        device: torch.device | str = "cpu",
        modules: Mapping[str, nn.Module] | None = None,
        backend: str = "torch",
    ) -> "Runnable":
        for layer in (each for each in plan.layers if each.part.kind == "Supplied"):
            if (wanted := layer.part.arguments[0]) not in (modules or {}):
                raise UsageError(
                    f"the graph uses a module of your own named {wanted}",
                    f"pass it from Python, as in modules={{{wanted!r}: your_module}}",
                )
        source = EMITTERS[backend](plan)
        model = _class_in(source)(**constructor_arguments(plan))
        model.supply(modules or {})
        return cls(plan, source, model.to(device))

    @property
    def device(self) -> torch.device:
        return self.model.constant(0).device

    def layer(self, layer: Layer) -> nn.Module:
        return self.model.get_submodule(layer.name)

    def call(self, method: Method, read: Callable[[Free | Input], object]) -> Tensor:
        return self.function(method)(*map(read, method.parameters))

    def function(self, method: Method) -> Callable[..., Tensor]:
        """A method that the generated class leaves out is generated when it is first wanted."""
        if method in self.plan.methods:
            return getattr(self.model, method.name)
        if method not in _ON_DEMAND:
            block = members.method(method)
            source = members.module([method.doc], _IMPORTS, "layers.Compiled", [block])
            _ON_DEMAND[method] = getattr(_class_in(source), method.name)
        return partial(_ON_DEMAND[method], self.model)

    def on(self, method: Method, rows: Rows) -> Tensor:
        """The method's value for each of these rows."""
        return self.call(method, lambda each: rows[each.name]).expand(len(rows))

    def matrix(self, method: Method, rows: Rows) -> Tensor:
        """The method's vector for each of these rows."""
        return self.call(method, lambda each: rows[each.name]).expand(len(rows), -1)

    def load(self, weights: Mapping[str, Tensor]) -> None:
        """A served value of 0 can fold a layer away, so weights may outnumber this model's."""
        layers = {layer.name for layer in self.plan.layers}
        self.model.load_state_dict({k: v for k, v in weights.items() if k.split(".")[0] in layers})
        self.model.eval()

    def with_posterior(self, posterior: Posterior | None) -> "Runnable":
        self.model.posterior = posterior
        return self

    def set_attributes(self, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            setattr(self.model, name, float(value))


def inputs_of(*methods: Method | None) -> list[str]:
    """The inputs that must be encoded for these methods."""
    names = (each.name for method in methods if method for each in method.parameters)
    return [name for name in dict.fromkeys(names) if name not in (ONCE, SHARE)]


def _class_in(source: str) -> Any:
    name = f"<causalrec model {hashlib.sha256(source.encode()).hexdigest()[:8]}>"
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)  # for tracebacks
    namespace: dict[str, Any] = {"__name__": "causalrec_model"}
    exec(compile(source, name, "exec"), namespace)
    return namespace["Model"]
