"""From a scorer to an ONNX model, by way of `torch.export`."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxscript import ir, optimizer

from causalrec.export.scorer import Scorer

OUTPUT = "score"
OPSET = 18
TRIED_ROWS = (1, 17)
TOLERANCE = 1e-3


def write_model(scorer: Scorer, names: Sequence[str], path: Path) -> None:
    """`names` are those of the scorer's inputs. Weights past 1.5 GB go into a second file.

    The exporter can write a model that does not run, or runs differently, so the file is tried.
    """
    trials = [scorer.examples(rows) for rows in TRIED_ROWS]
    with torch.no_grad():
        wanted = [scorer(*tensors).numpy() for tensors in trials]
    _traced(scorer, names, trials[-1]).save(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # errors are raised anyway
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    for tensors, scores in zip(trials, wanted, strict=True):
        (found,) = session.run(None, {n: t.numpy() for n, t in zip(names, tensors, strict=True)})
        finite = np.isfinite(scores)
        slack = TOLERANCE * np.abs(scores[finite]).max(initial=1)
        if found.shape != scores.shape or not np.allclose(found[finite], scores[finite], 0, slack):
            raise ValueError("its scores under onnxruntime differ from those under PyTorch")


def _traced(
    scorer: Scorer, names: Sequence[str], examples: tuple[torch.Tensor, ...]
) -> torch.onnx.ONNXProgram:
    inlets = scorer.feed.inlets
    lengths = dict.fromkeys(
        each for inlet in inlets for each in inlet.shape if isinstance(each, str)
    )
    free = {length: torch.export.Dim(f"length_{place}") for place, length in enumerate(lengths)}
    shapes = tuple(tuple(free.get(str(each)) for each in inlet.shape) for inlet in inlets)
    with _quiet(), torch.no_grad():
        program = torch.export.export(
            scorer, examples, dynamic_shapes=(shapes,) if shapes else None, strict=False
        )
        # The full optimiser takes a guard such as `+ 1e-12` for nothing, and drops it.
        result = torch.onnx.export(
            program, dynamo=True, opset_version=OPSET, optimize=False, verbose=False
        )
        assert result is not None
        optimizer.fold_constants(result.model)
    graph = result.model.graph
    for value, name, inlet in zip(graph.inputs, names, inlets, strict=True):
        value.name, value.shape = name, ir.Shape(inlet.shape)
    graph.outputs[0].name, graph.outputs[0].shape = OUTPUT, ir.Shape(["rows" if inlets else 1])
    tidy = ir.passes.Sequential(
        ir.passes.common.RemoveUnusedNodesPass(),
        ir.passes.common.NameFixPass(),  # a column may share its name with a step of the model
        ir.passes.common.ClearMetadataAndDocStringPass(),  # stack traces, with this machine's paths
    )
    tidy(result.model)
    return result


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter speaks of its own internals, and prints half a program when it fails."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
