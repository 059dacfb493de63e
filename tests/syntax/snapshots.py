"""Each wrong graph lies beside its exact output. UPDATE_SNAPSHOTS=1 rewrites the outputs."""

import os
from pathlib import Path


def wrong_graphs(test_file):
    return sorted((Path(test_file).parent / "wrong").glob("*.cgraph"))


def expected_output(graph, actual):
    snapshot = graph.with_suffix(".txt")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(actual + "\n", encoding="utf-8")
    return snapshot.read_text(encoding="utf-8").removesuffix("\n")
