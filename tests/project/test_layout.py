import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from causalrec.resources import shipped_graphs

ROOT = Path(__file__).parents[2]
STAGES = """diagnostics drafts resources schema syntax resolve identify interop render plan defaults
emit layers tables encode metrics serve stream train bayes runs export evaluate simulate
sensitivity diagnose plots report api notebook cli""".split()


def test_imports_between_stages_point_one_way():
    backwards = []
    for place, stage in enumerate(STAGES):
        for path in (ROOT / "causalrec" / stage).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("causalrec."):
                    used = node.module.split(".")[1]
                    backwards += [f"{path.name} -> {used}"] * (STAGES.index(used) > place)
    assert backwards == []
    assert {path.parent.name for path in ROOT.glob("causalrec/*/__init__.py")} <= set(STAGES)


def test_the_wheel_works_from_another_folder(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = """
import causalrec
print(causalrec.__file__, len(causalrec.list_graphs()))
print(causalrec.load("popularity").check().verdict)
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert printed.decode().split() == [
        str(tmp_path / "site" / "causalrec" / "__init__.py"),
        str(len(shipped_graphs())),
        "mechanism",
    ]


def test_the_planner_counts_the_points_that_the_layers_take():
    # Neither may import the other: planning needs no torch, and a generated model no parser.
    from causalrec.layers import draws
    from causalrec.plan import distributions

    assert draws.NORMAL_POINTS == distributions.NORMAL_POINTS
