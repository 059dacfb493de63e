"""Hypothesis strategies for syntax trees."""

from hypothesis import strategies as st

from causalrec.diagnostics import Source
from causalrec.syntax import tree

ROLES = ["user", "item", "observed", "outcome", "latent", "selection"]
KEYWORDS = [
    *ROLES,
    *["from", "let", "serve", "query", "reference", "train", "fit", "minimize", "lookahead"],
    *["stage", "select", "to", "on", "weight", "for", "with", "where", "if", "else", "or", "and"],
]
OPERATORS = ["+", "-", "*", "/", "^", "<", "<=", "==", "!=", ">=", ">", "and", "or"]


def several(strategy, least=1):
    return st.lists(strategy, min_size=least, max_size=3).map(tuple)


def expressions(words, functions):
    numbers = st.integers(-3, 3) | st.floats(allow_nan=False, allow_infinity=False)
    leaves = words.map(tree.Name) | numbers.map(tree.Number) | st.text(max_size=3).map(tree.Text)

    def larger(expr):
        argument = expr | st.builds(tree.Keyword, words, expr)
        # The parser folds a minus into the number after it.
        negatable = expr.filter(lambda operand: not isinstance(operand, tree.Number))
        return st.one_of(
            st.builds(tree.Call, functions, several(argument, 0)),
            st.builds(tree.Binary, st.sampled_from(OPERATORS), expr, expr),
            st.builds(tree.Unary, st.just("-"), negatable),
            st.builds(tree.Unary, st.just("not"), expr),
            st.builds(tree.Conditional, expr, expr, expr),
            st.builds(tree.Where, expr, expr),
            st.builds(tree.Expect, st.just("E"), expr, several(argument, 0)),
            st.builds(tree.Effect, st.just("TE"), several(argument), expr),
        )

    return st.recursive(leaves, larger, max_leaves=6)


def programs(words, functions):
    name, expr = words.map(tree.Name), expressions(words, functions)
    options = several(st.builds(tree.Keyword, words, expr), 0)
    maybe = st.none() | expr
    clauses = (maybe, maybe, several(name, 0), options, st.booleans())
    let = st.builds(tree.Let, name, expr)
    step = st.one_of(
        let,
        st.builds(tree.Setting, name, expr),
        st.builds(tree.Select, expr),
        st.builds(tree.Term, st.just("fit"), expr, maybe, *clauses),
        st.builds(tree.Term, st.just("minimize"), expr, st.none(), *clauses),
    )
    statement = st.one_of(
        let,
        st.builds(tree.Declaration, st.sampled_from(ROLES), several(name), several(expr, 0)),
        st.builds(tree.Edges, st.tuples(*[several(name)] * 3), st.just(("->", "<->"))),
        st.builds(tree.Mechanism, name, expr, st.booleans()),
        st.builds(tree.Regression, name, several(name), expr),
        st.builds(tree.Ask, st.none() | name, expr),
        st.builds(tree.Reference, name, expr),
        st.builds(tree.Train, several(step | st.builds(tree.Stage, several(step, 0), options), 0)),
    )
    return st.builds(tree.Program, several(statement, 0), st.just(Source("<built>", "")))
