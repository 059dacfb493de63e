"""From a plan to Python source."""

from causalrec.emit.pyro_module import emit_pyro
from causalrec.emit.sizes import constructor_arguments
from causalrec.emit.torch_module import emit_torch

EMITTERS = {"torch": emit_torch, "pyro": emit_pyro}

__all__ = ["EMITTERS", "constructor_arguments", "emit_pyro", "emit_torch"]
