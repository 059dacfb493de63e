"""Tables to tensors: id codes, types, profiles and derived columns, learned on training rows."""

from causalrec.encode.encoder import Encoder, label_column
from causalrec.encode.rows import Rows

__all__ = ["Encoder", "Rows", "label_column"]
