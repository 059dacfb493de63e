"""What a server needs to make lists: vectors for an index, and the pairs to leave out."""

from pathlib import Path

import numpy as np
import torch

from causalrec.encode import Rows
from causalrec.plan.ir import Method
from causalrec.plan.plan import Served
from causalrec.schema import Owner
from causalrec.serve import Fit, inputs_of

ROWS_AT_ONCE = 2**14


def write_vectors(fit: Fit, served: Served, folder: Path) -> dict[str, object] | None:
    """None unless the score splits, with each side following from its id alone."""
    if (vectors := served.vectors) is None:
        return None
    sides: dict[Owner, Method] = {"user": vectors.users, "item": vectors.items}
    owners = fit.encoder.schema.owners
    if any(owners.get(name) != side for side in sides for name in inputs_of(sides[side])):
        return None
    fit.runnable.model.eval()
    for owner, method in sides.items():
        codes = torch.arange(fit.encoder.learned.ids[owner].size, device=fit.runnable.device)
        with torch.no_grad():
            blocks = (_rows(fit, owner, block) for block in codes.split(ROWS_AT_ONCE))
            table = torch.cat([fit.runnable.matrix(method, rows).cpu() for rows in blocks])
        np.save(folder / f"{owner}_vectors.npy", table.float().numpy())
    return {
        "users": "user_vectors.npy",
        "items": "item_vectors.npy",
        "width": table.shape[1],
        "is_score": vectors.is_score,
        "how": "Row n is for code n; keep the items' row 0 out of an index. The inner product "
        + ("is the score." if vectors.is_score else "only orders items as the score does."),
    }


def _rows(fit: Fit, owner: Owner, codes: torch.Tensor) -> Rows:
    return fit.encoder.pairs(codes, None) if owner == "user" else fit.encoder.pairs(None, codes)


def write_logged(fit: Fit, folder: Path) -> dict[str, object] | None:
    if fit.seen is None:
        return None
    np.save(folder / "logged_starts.npy", fit.seen.starts.cpu().numpy())
    np.save(folder / "logged_items.npy", fit.seen.items.cpu().numpy())
    return {
        "starts": "logged_starts.npy",
        "items": "logged_items.npy",
        "how": "The user with code n met the item codes in items[starts[n] : starts[n + 1]].",
    }
