"""Files for serving a fitted model without this package."""

import os
from pathlib import Path
from typing import Any

from causalrec.export import export_fit
from causalrec.resolve.graph import SERVED
from causalrec.serve import Fit


def export_model(
    fit: Fit, folder: str | os.PathLike[str], overwrite: bool = False, query: str = SERVED
) -> dict[str, Any]:
    """Gives the manifest, which the folder holds as export.json."""
    return export_fit(fit, Path(folder).expanduser(), query, overwrite=overwrite)
