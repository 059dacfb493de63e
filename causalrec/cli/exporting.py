"""The command that writes a run as files for another server."""

from pathlib import Path
from typing import Annotated

import causalrec
from causalrec.cli import options as o
from causalrec.cli.reporting import print_result


def export(
    run: o.Run,
    output: Annotated[Path, o.option("-o --output", "DIR", "The folder to write.")],
    query: o.Query = "serve",
    overwrite: o.Overwrite = False,
    as_json: o.Json = False,
) -> None:
    """Write ONNX, id maps and vectors, to serve without causalrec."""
    from causalrec.api.exporting import export_model

    manifest = export_model(causalrec.load_run(run).fit, output, overwrite, query)
    columns = dict.fromkeys(each["column"] for each in manifest["inputs"])
    lines = [
        f"wrote {', '.join(manifest['files'])} to {output}",
        f"the model reads {', '.join(columns) or 'no column'}",
    ]
    if vectors := manifest["vectors"]:
        meaning = "is the score" if vectors["is_score"] else "orders items as the score does"
        lines.append(f"the vectors' inner product {meaning}")
    print_result(as_json, {"folder": str(output), **manifest}, "\n".join(lines))
