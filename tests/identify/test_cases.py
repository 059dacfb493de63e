"""A catalogue of graphs whose answers were found by exhaustive search."""

import json
import os
from pathlib import Path

import pytest
from identify.studies import Study, checked


def catalogue():
    data = os.environ.get("CAUSALREC_DATA")
    path = Path(data).parent / "cases" / "identification.jsonl" if data else None
    if not path or not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="needs CAUSALREC_DATA"))]
    cases = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [pytest.param(case, id=case["name"]) for case in cases]


@pytest.mark.parametrize("case", catalogue())
def test_verdict_and_minimal_set(case):
    named = (
        [node for edge in case["edges"] for node in edge] + case["treatment"] + [case["outcome"]]
    )
    nodes = list(dict.fromkeys(named + case["latent"]))
    study = Study(nodes, case["edges"], case["latent"], case["treatment"], case["outcome"])
    (verdict,) = checked(study.text()).verdicts

    if not case["causal_path"]:
        assert verdict.kind == "no_effect"
    elif case["backdoor"]:
        assert verdict.kind == "backdoor"
        assert set(verdict.adjustment) in map(set, case["backdoor"])
    elif case["frontdoor"]:
        assert verdict.kind == "frontdoor"
        assert set(verdict.mediators) in map(set, case["frontdoor"])
    else:
        assert verdict.kind == ("general" if case["identifiable"] else "unidentified")
