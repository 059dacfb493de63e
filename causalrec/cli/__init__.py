"""The command line: a thin shell over the Python interface. Each command imports what it needs."""

import atexit
import gc
import io
import sys

import typer

from causalrec.cli import comparing, compiling, exporting, fitting, probing, serving, simulating
from causalrec.cli.reporting import reported

app = typer.Typer(
    help="Compile a causal graph into a debiased recommender.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for command in (
    compiling.check,
    compiling.compile,
    compiling.render,
    compiling.convert,
    fitting.fit,
    fitting.update,
    serving.predict,
    serving.recommend,
    serving.evaluate,
    exporting.export,
    comparing.compare,
    comparing.split,
    simulating.simulate,
    simulating.loop,
    probing.diagnose,
    probing.sensitivity,
    compiling.graphs,
):
    app.command()(reported(command))


def main() -> None:
    # Imports make many objects and no garbage, so collecting during them, or at exit, is wasted.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # A terminal that cannot show a name or a formula should not stop the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="causalrec")
