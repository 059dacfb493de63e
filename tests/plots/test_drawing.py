import re

import matplotlib
import pytest
from plots.compared import ODD_GENRES

import causalrec
from causalrec.plots import Plot
from causalrec.plots.panels import Look, Panel, Series

LINES = [Series(name, Look.numbered(n), [0, 1], [n, 2]) for n, name in enumerate(ODD_GENRES)]
PLOT = Plot("$a^$", "Read it.", [Panel("$b_$", "$c^$", "y", LINES, ["$\\d$", "红楼梦"])])


def test_names_stay_text_whatever_the_users_settings(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        PLOT.save(tmp_path / "plot.svg")
        assert matplotlib.rcParams["svg.fonttype"] == "path" and matplotlib.rcParams["text.usetex"]
    texts = re.findall(r">([^<]+)</text>", (tmp_path / "plot.svg").read_text(encoding="utf-8"))
    assert {"$a^$", "$b_$", "$c^$", "$\\d$", "红楼梦", "_drama", "a &amp;b"} <= set(texts)


@pytest.mark.filterwarnings("ignore:Glyph")  # where no Chinese font is installed
def test_a_figure_is_the_callers_own_and_pyplot_knows_nothing_of_it(tmp_path):
    figure = PLOT.figure()
    assert figure.canvas.manager is None
    assert [list(line.get_ydata()) for line in figure.axes[0].lines] == [[n, 2] for n in range(4)]
    PLOT.save(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(causalrec.UsageError, match="cannot save a plot as"):
        PLOT.save(tmp_path / "plot.csv")


def test_a_plot_shown_twice_in_a_notebook_repeats_no_id():
    page = PLOT._repr_html_() + PLOT._repr_html_()
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(ids) >= set(re.findall(r'(?:url\(|href=")#([^")]+)', page)) != set()
