"""Writes and reads run folders. Nothing in one is pickled, and nothing in one is executed."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import nn

from causalrec.diagnostics import DataError, Source
from causalrec.emit import emit_pyro
from causalrec.encode import Encoder, archive
from causalrec.layers import Interactions
from causalrec.layers.posterior import Posterior
from causalrec.plan import build_plan
from causalrec.resolve import resolve
from causalrec.runs.atomic import Destination, set_aside
from causalrec.serve import Fit, Runnable
from causalrec.syntax import parse, show

FORMAT = 1
MANIFEST, GRAPH, WEIGHTS, LOG = (
    "manifest.json",
    "graph.cgraph",
    "weights.safetensors",
    "log.safetensors",
)
READABLE_COPY, POSTERIOR = "model.py", "posterior.safetensors"
ENCODER = (archive.OUTLINE, archive.NUMBERS, archive.CELLS)
RECORDED = {"backend", "seed", "data", "estimator", "values", "rounds", "kept_rounds"}
_RESTORE = "restore the folder, or fit again"


def check_destination(folder: Path, *, overwrite: bool) -> None:
    _destination(folder, overwrite).check()


def files_of(folder: Path) -> list[Path]:
    """The files that belong to the run in this folder, as far as its manifest can be read."""
    try:
        listed = list(json.loads((folder / MANIFEST).read_text(encoding="utf-8"))["files"])
    except (OSError, ValueError, KeyError, TypeError):
        listed = []
    return [folder / str(name) for name in {MANIFEST, GRAPH, WEIGHTS, LOG, READABLE_COPY, *listed}]


def save_fit(fit: Fit, folder: Path, *, overwrite: bool = False) -> None:
    """The folder appears whole or not at all."""
    with _destination(folder, overwrite).written(stale=[POSTERIOR]) as fresh:
        _write(fit, fresh)


def load_fit(
    folder: Path, device: str = "cpu", modules: Mapping[str, nn.Module] | None = None
) -> Fit:
    manifest = _manifest(folder)
    program = parse((folder / GRAPH).read_text(encoding="utf-8"), str(folder / GRAPH))
    graph = resolve(replace(program, source=Source(manifest["graph"], program.source.text)))
    encoder = Encoder.load(graph, folder)
    runnable = Runnable.build(build_plan(graph, encoder.schema), device, modules)
    try:
        runnable.load(load_file(folder / WEIGHTS))
    except RuntimeError:
        message = f"the weights in {folder} do not fit the model that this version writes"
        raise DataError(message, "fit again, or use the version that saved the run") from None
    if POSTERIOR in manifest["files"]:
        # Both back ends print the same queries, so the PyTorch module serves without Pyro.
        runnable = replace(runnable, source=emit_pyro(runnable.plan)).with_posterior(
            Posterior.from_flattened(load_file(folder / POSTERIOR, device))
        )
    log, schema = load_file(folder / LOG, device), encoder.schema
    sizes = schema.users + 1, schema.items + 1
    seen = Interactions(log["seen"], *sizes, log.get("repeats")) if "seen" in log else None
    return Fit(runnable, encoder, seen, log.get("item_counts"), manifest["fit"])


def _destination(folder: Path, overwrite: bool) -> Destination:
    return Destination(folder, "a run", (MANIFEST, GRAPH), overwrite)


def _write(fit: Fit, folder: Path) -> None:
    graph = fit.runnable.plan.graph
    (folder / GRAPH).write_text(show(graph.program), encoding="utf-8", newline="\n")
    fit.encoder.save(folder)
    weights = fit.runnable.model.state_dict()
    save_file({name: value.cpu().contiguous() for name, value in weights.items()}, folder / WEIGHTS)
    log = {"seen": fit.seen.keys if fit.seen is not None else None, "item_counts": fit.item_counts}
    if fit.seen is not None and (fit.seen.counts > 1).any():
        log["repeats"] = fit.seen.counts
    save_file({name: value.cpu() for name, value in log.items() if value is not None}, folder / LOG)
    if posterior := fit.runnable.model.posterior:
        save_file(posterior.flattened(), folder / POSTERIOR)
    manifest = {
        "format": FORMAT,
        "causalrec": metadata.version("causalrec"),
        "graph": Path(graph.source.name).name,
        "files": {path.name: _digest(path) for path in sorted(folder.iterdir())},
        "fit": fit.record,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    (folder / READABLE_COPY).write_text(fit.runnable.source, encoding="utf-8")


def _manifest(folder: Path) -> dict[str, Any]:
    if not folder.exists() and (former := set_aside(folder)).exists():
        message = f"{folder} is missing, because a save was killed while it replaced the run there"
        raise DataError(message, f"the earlier run is whole: rename {former} to {folder}")
    if not folder.exists():
        raise DataError(f"there is no run folder {folder}", "make one with fit")
    if not (folder / MANIFEST).is_file():
        raise DataError(f"{folder} is not a run folder: it has no {MANIFEST}", "make one with fit")
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] > FORMAT:
            raise DataError(
                f"{folder} has format {manifest['format']}, and this version reads up to {FORMAT}",
                "upgrade causalrec",
            )
        digests = dict.fromkeys((GRAPH, WEIGHTS, LOG, *ENCODER)) | manifest["files"]
        if not manifest["fit"].keys() >= RECORDED or any(Path(n).name != n for n in digests):
            raise ValueError
        manifest |= {"graph": str(manifest["graph"]), "fit": dict(manifest["fit"])}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DataError(f"{folder / MANIFEST} is damaged", _RESTORE) from None
    for name, digest in digests.items():
        if not (folder / name).is_file() or _digest(folder / name) != digest:
            message = f"{folder / name} is missing, or has changed since the run was saved"
            raise DataError(message, _RESTORE)
    return manifest


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
