"""Each notebook runs in IPython, shows what its cells return, and bears out what its text says."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import matplotlib.pyplot as plt
import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

NOTEBOOKS = {path.stem: path for path in (Path(__file__).parents[2] / "notebooks").glob("*.ipynb")}
HAS_REAL_DATA = bool(os.environ.get("CAUSALREC_DATA"))


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """Runs a notebook, and gives the names that it leaves. No cell may warn or fail to show."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    matplotlib.use("agg")
    shell, failures = InteractiveShell.instance(), []
    # IPython prints the error of a failed display, and calls the cell a success.
    monkeypatch.setattr(shell, "showtraceback", lambda *_, **__: failures.append(sys.exception()))

    def run(name, pictures):
        with capture_output() as captured:
            shell.display_trap.hook = sys.displayhook  # so that results are captured too
            for cell in nbformat.read(NOTEBOOKS[name], as_version=4).cells:
                if cell.cell_type == "code":
                    shell.run_cell(cell.source, store_history=True).raise_error()
        if failures:
            raise failures[0]
        assert caplog.messages == []
        drawn = [each for each in captured.outputs if "<svg" in str(each.data)]
        assert len(drawn) + len(plt.get_fignums()) >= pictures
        for number in plt.get_fignums():
            plt.figure(number).canvas.draw()
        return SimpleNamespace(**shell.user_ns)

    yield run
    plt.close("all")
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


def helped(comparison):
    return {each.verdict for each in comparison.differences} == {"better"}


def gain(comparison, metric):
    ours, naive = comparison.contenders[0], comparison.naive
    return ours.metrics[metric].value - naive.metrics[metric].value


def test_each_notebook_has_a_test_and_no_outputs():
    for name, path in NOTEBOOKS.items():
        assert f"test_{name.replace('-', '_')}" in globals()
        notebook = nbformat.read(path, as_version=4)
        nbformat.validate(notebook)
        assert not any(
            cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells
        )


def test_tour(run):
    left = run("tour", pictures=3)
    assert left.answers.naive.diff()[1] < -0.2
    assert left.answers.adjusted.tolist() == pytest.approx(left.answers.truth.tolist(), abs=0.02)
    assert left.lists["rank"].max() == 3


def test_popularity(run):
    left = run("popularity", pictures=4)
    assert helped(left.found) and gain(left.found, "coverage@5") > 0.2
    assert left.items.removed_I.corr(left.items.clicks, method="spearman") > 0.9
    assert not HAS_REAL_DATA or helped(left.real)


def test_exposure(run):
    left = run("exposure", pictures=4)
    assert "def em_step" in left.model.code
    assert left.rates.fitted.corr(left.rates.truth, method="spearman") > 0.85
    assert helped(left.found) and gain(left.found, "gini@5") < -0.1
    assert not HAS_REAL_DATA or gain(left.real, "coverage@20") > 0.1


def test_selection(run):
    left = run("selection", pictures=4)
    assert helped(left.found) and len(left.found.differences) == 3
    assert gain(left.found, "mse") < -0.1
    swept = (found for _, each, _, found in left.found.sweep() if each.name == "selection")
    tenth, whole = (each.estimate.value for each in swept)
    assert tenth > whole / 2
    assert not HAS_REAL_DATA or gain(left.real, "auc") > 0


def test_position(run):
    left = run("position", pictures=3)
    assert left.diagnosis.ok and "hardly ever change" in left.frozen.warnings[0].message
    assert left.curve.fitted.tolist() == pytest.approx(left.curve.truth.tolist(), abs=0.08)
    assert helped(left.found)
    favour = left.means.loc[True] / left.means.loc[False]
    assert favour.naive > 1.5 and favour.pal == pytest.approx(favour.click, abs=0.15)
    assert not HAS_REAL_DATA or helped(left.real)


def test_own_graph(run):
    left = run("own-graph", pictures=3)
    assert [str(edge) for edge in left.diagnosis.missing_edges] == ["Years -> Renewed"]
    assert left.mended.diagnose(left.log).ok
    assert left.first_answer > 0.15 and left.second_answer == pytest.approx(0.05, abs=0.015)
    assert left.doubted.check().verdict == "unidentified"


def test_uncertainty(run):
    left = run("uncertainty", pictures=2)
    few, many = left.effects.itertuples()
    assert few.low < 0 < many.low < 0.1 < many.high < few.high
    naive, corrected = left.played.rounds["naive"], left.played.rounds["popularity"]
    assert naive[-1].coverage < naive[0].coverage and naive[-1].log_gini > naive[0].log_gini
    assert corrected[-1].coverage > 0.95 and corrected[-1].utility > naive[-1].utility
