"""From a plan to Python source."""

from causalrec.emit.sizes import constructor_arguments
from causalrec.emit.torch_module import emit_torch

__all__ = ["constructor_arguments", "emit_torch"]
