"""An integral, as an expression over the fitted models."""

from collections.abc import Callable

from causalrec.plan import integrals
from causalrec.plan.algebra import apply, product, substitute
from causalrec.plan.averages import Averages
from causalrec.plan.errors import BeyondCompiler
from causalrec.plan.integrals import ASKED, AT_REFERENCE, Integral, Term, Variable, model_of
from causalrec.plan.ir import Input, Value, is_call, named, walk

Values = Callable[[str], Value]


class Integration:
    def __init__(
        self, averages: Averages, asked: Values, reference: Values, *, before_link: bool
    ) -> None:
        self.averages, self.models = averages, averages.models
        self._fixed = {ASKED: asked, AT_REFERENCE: reference}
        self.before_link = before_link

    def value(self, integral: Integral) -> Value:
        value = self._product(integral.added)
        if integral.subtracted is not None:
            baseline = named("baseline", self._product(integral.subtracted))
            value = apply("-", named("changed", value), baseline)
        is_double = any(is_call(part, "density") for part in walk(value))
        return apply("float", value) if is_double else value

    def _product(self, terms: integrals.Product) -> Value:
        divisors = [self._product(t.body) for t in terms if isinstance(t, integrals.Reciprocal)]
        above = product(*(self._term(t) for t in terms if not isinstance(t, integrals.Reciprocal)))
        if not divisors:
            return above
        return apply("/", named("weighted", above), named("total_weight", product(*divisors)))

    def _term(self, term: Term) -> Value:
        given = {each.node: self._variable(each) for each in term.reads}
        if isinstance(term, integrals.Reading):
            if self.before_link:
                raise BeyondCompiler(
                    "this formula sums over the outcome's values, so it has no score before a link",
                    hint="ask for the outcome itself",
                )
            return self._variable(term.reads[0])
        if isinstance(term, integrals.OverRows):
            nodes = tuple(each.node for each in term.bound)
            return self.averages.over_rows(self._opened(term), nodes, given)
        factor = model_of(term, self.models.structure)
        assert factor
        if isinstance(term, integrals.Mean):
            model = self.models.distribution(factor)
            mean = model.score if self.before_link else model.mean(self.models.builder)
            return self.models.eliminate(mean, given)
        model = self.averages.distribution(factor)
        if isinstance(term, integrals.OverModel):
            return self.models.eliminate(self._opened(term), given, {factor.node: model})
        assert isinstance(term, integrals.Chance)
        chance = model.density(self.models.node(factor.node), self.models.builder)
        chance = self.models.eliminate(chance, given | {factor.node: self._variable(term.variable)})
        return named(f"chance_of_{factor.node}", chance)

    def _opened(self, term: integrals.Nested) -> Value:
        """The body, with the variables that this term binds as open nodes."""
        nodes: dict[Value, Value] = {
            self._variable(each): self.models.node(each.node) for each in term.bound
        }
        return substitute(self._product(term.body), nodes)

    def _variable(self, variable: Variable) -> Value:
        if variable.binding in self._fixed:
            return self._fixed[variable.binding](variable.node)
        # A node may be summed over twice, so each sum has a stand-in until it is closed.
        kind = self.models.node(variable.node).type
        return Input(f"<{variable.node} {variable.binding}>", type=kind)
