"""A fit as files that serve without this package: ONNX, id maps, vectors and logged pairs."""

from causalrec.export.folder import export_fit

__all__ = ["export_fit"]
