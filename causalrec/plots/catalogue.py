"""Every plot of one or several models."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from markupsafe import Markup

from causalrec.plots import curves, embeddings, results, scores, training
from causalrec.plots.markup import TEMPLATES
from causalrec.plots.plot import Plot, fresh_prefix, in_notebook
from causalrec.plots.study import NotApplicable, Study


class Plots:
    """Each method gives one plot, or raises a `UsageError` that says why it does not apply.
    Iterating gives all that apply. Nothing is computed until it is asked for.
    """

    def __init__(self, study: Study, by: Sequence[str] = ()) -> None:
        self._study, self._by = study, by

    def differences(self) -> Plot:
        """The deciding metric, and each graph's gain over each baseline."""
        return results.differences(self._study)

    def buckets(self, by: str | None = None) -> Plot:
        """Results and exposure by popularity, or by a column or an expression over columns."""
        return results.buckets(self._study, by)

    def random_shares(self) -> Plot:
        return results.random_shares(self._study)

    def strength(self) -> Plot:
        return scores.strength(self._study)

    def calibration(self) -> Plot:
        return scores.calibration(self._study)

    def effects(self) -> Plot:
        return curves.effects(self._study)

    def positions(self) -> Plot:
        return curves.positions(self._study)

    def weights(self) -> Plot:
        return training.weights(self._study)

    def learning(self) -> Plot:
        return training.learning(self._study)

    def embeddings(self) -> Plot:
        return embeddings.items(self._study)

    def latents(self) -> Plot:
        return embeddings.latents(self._study)

    def __iter__(self) -> Iterator[Plot]:
        for _, make in self._makers():
            try:
                yield make()
            except NotApplicable:
                continue

    def sections(self, prefix: str = "p") -> dict[str, Markup]:
        """Each plot that applies, as part of a page."""
        found = {
            name: _section(name, make, f"{prefix}{number}")
            for number, (name, make) in enumerate(self._makers())
        }
        return {name: markup for name, markup in found.items() if markup}

    def _makers(self) -> Iterator[tuple[str, Callable[[], Plot]]]:
        yield from (("differences", self.differences), ("effects", self.effects))
        yield from ((f"buckets by {each}", partial(self.buckets, each)) for each in self._by)
        others = "buckets strength random_shares calibration positions weights learning embeddings"
        yield from ((name, getattr(self, name)) for name in (*others.split(), "latents"))

    def _repr_html_(self) -> str:
        return in_notebook(*self.sections(fresh_prefix()).values())

    def __repr__(self) -> str:
        return f"<Plots of {', '.join(each.name for each in self._study.models)}>"


def _section(name: str, make: Callable[[], Plot], prefix: str) -> Markup:
    return attempted(name, lambda: make().to_markup(prefix))


def attempted(name: str, draw: Callable[[], Markup]) -> Markup:
    """The drawing, or a note in its place: hours of fitting must not be lost to one picture."""
    try:
        return draw()
    except NotApplicable:
        return Markup()
    except Exception as error:
        message = f"could not draw {name}: {error!s}"
        logging.getLogger("causalrec").warning("warning: %s", message)
        return Markup(TEMPLATES.get_template("failure.html").render(message=message))
