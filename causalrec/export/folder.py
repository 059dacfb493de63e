"""Writes the export folder, and the manifest that describes it."""

import json
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from causalrec.diagnostics import DataError
from causalrec.export.feed import NO_TAG, Inlet
from causalrec.export.maps import category_map, id_map
from causalrec.export.retrieval import write_logged, write_vectors
from causalrec.export.scorer import Scorer
from causalrec.export.tracing import OUTPUT, write_model
from causalrec.plan.ir import layers_of
from causalrec.plan.plan import Served
from causalrec.runs.atomic import Destination
from causalrec.serve import Fit
from causalrec.serve.results import query_named

FORMAT = 1
MANIFEST, MODEL = "export.json", "model.onnx"

Manifest = dict[str, Any]

_LOOK_UP = "its code in the map, or 0 if the map lacks it"
HOW = {
    "user": f"The id as text, then {_LOOK_UP}. Code 0 is scored as the average user.",
    "item": f"The id as text, then {_LOOK_UP}. Code 0 is scored as the average item.",
    "category": f'The text, trimmed and in Unicode NFC, or "" if empty, then {_LOOK_UP}.',
    "tags": f"Each tag, trimmed and in Unicode NFC, then {_LOOK_UP}. Pad rows with {NO_TAG}.",
    "number": "The number as it stands, or NaN if empty. A date is seconds since 1970, in UTC.",
    "time": "A date as epoch seconds in UTC, an epoch time as it stands, or NaN if empty.",
    "vector": "The numbers as they stand, or all NaN if empty.",
}


def export_fit(fit: Fit, folder: Path, query: str, *, overwrite: bool = False) -> Manifest:
    """The folder appears whole or not at all."""
    served, destination = query_named(fit, query), _destination(folder, overwrite)
    destination.check()
    earlier = _files_of(folder)
    with destination.written(stale=earlier) as fresh:
        manifest = {
            "format": FORMAT,
            "causalrec": metadata.version("causalrec"),
            "graph": Path(fit.runnable.plan.graph.source.name).name,
            "query": query,
            "fan_out": served.fan_out,
            **_write_ids(fit, fresh),
            **_write_model(fit, served, fresh),
            "vectors": write_vectors(fit, served, fresh),
            "logged": write_logged(fit, fresh),
            "files": sorted([MANIFEST, *(path.name for path in fresh.iterdir())]),
        }
        _write_json(manifest, fresh / MANIFEST, indent=1)
        for name in set(manifest["files"]) - set(earlier):
            if (folder / name).exists():
                message = f"{folder / name} would be replaced, and no export is known to own it"
                raise DataError(message, "move it, or choose another path")
    return manifest


def _destination(folder: Path, overwrite: bool) -> Destination:
    return Destination(folder, "an export", (MANIFEST, MODEL), overwrite)


def _files_of(folder: Path) -> list[str]:
    """The files of an earlier export, as far as its manifest can be read."""
    try:
        return list(map(str, json.loads((folder / MANIFEST).read_bytes())["files"]))
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _write_ids(fit: Fit, folder: Path) -> Manifest:
    found: Manifest = {"user": None, "item": None}
    for owner, ids in fit.encoder.learned.ids.items():
        name = _write_json(id_map(ids), folder / f"{owner}_ids.json")
        found[owner] = {"column": ids.column, "map": name, "count": len(ids.texts)}
    return found


def _write_model(fit: Fit, served: Served, folder: Path) -> Manifest:
    scorer = Scorer(fit, served)
    inlets = scorer.feed.inlets
    names = list(_input_names(inlets))
    try:
        write_model(scorer, names, folder / MODEL)
    except OSError:
        raise
    except Exception as error:  # tracing runs the user's own modules, which may raise anything
        raise _untraceable(served, error) from error
    inputs = []
    for place, (name, inlet) in enumerate(zip(names, inlets, strict=True), 1):
        entry: Manifest = {
            "name": name,
            "dtype": inlet.dtype,
            "shape": list(inlet.shape),
            "column": inlet.column,
            "encoding": inlet.encoding,
            "how": HOW[inlet.encoding],
        }
        if inlet.encoding in ("user", "item"):
            entry["map"] = f"{inlet.encoding}_ids.json"
        elif inlet.labels is not None:  # a column's name may not be fit for a file's
            entry["map"] = _write_json(category_map(inlet.labels), folder / f"codes_{place}.json")
        if inlet.encoding == "tags":
            entry["separator"] = inlet.separator
        inputs.append(entry)
    stored = {owner: scorer.stored(owner) for owner in fit.encoder.learned.ids}
    return {"model": MODEL, "inputs": inputs, "output": OUTPUT, "stored": stored}


def _input_names(inlets: Sequence[Inlet]) -> Iterator[str]:
    """Each column's own name, with a number after it where that is taken."""
    taken = {OUTPUT}
    for inlet in inlets:
        name, number = inlet.column, 1
        while name in taken:
            name = f"{inlet.column}_{(number := number + 1)}"
        taken.add(name)
        yield name


def _untraceable(served: Served, error: BaseException) -> DataError:
    while error.__cause__:
        error = error.__cause__
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    layers = layers_of(served.method.body)
    own = dict.fromkeys(
        str(each.part.arguments[0]) for each in layers if each.part.kind == "Supplied"
    )
    if not own:
        return DataError(f"this query cannot be exported: {reason}", "serve it with predict")
    return DataError(
        f"the module {' or '.join(own)} cannot be exported: {reason}",
        "it must pass torch.onnx.export, with no branch on a tensor's values or number of rows",
    )


def _write_json(value: object, path: Path, indent: int | None = None) -> str:
    path.write_text(json.dumps(value, ensure_ascii=False, indent=indent), encoding="utf-8")
    return path.name
