"""Checks the train block, and sorts its steps into settings and stages."""

from collections.abc import Iterable, Mapping

from causalrec.diagnostics import Span, did_you_mean
from causalrec.resolve.expressions import Checker
from causalrec.resolve.functions import OPTIONS, SETTINGS, SOLVERS, Kind, Place, Range
from causalrec.resolve.graph import Role, Stage, Training
from causalrec.resolve.report import first_on, listed
from causalrec.syntax import show, tree


def resolve_training(program: tree.Program, checker: Checker) -> Training:
    blocks = (block for block in program.statements if isinstance(block, tree.Train))
    steps = [step for block in blocks for step in block.steps]
    written = (step for step in steps if isinstance(step, tree.Setting))
    settings = _settings(
        ((step.name.text, step.expr, step.name.span) for step in written), SETTINGS, checker
    )
    stages = [_stage(step, checker) for step in steps if isinstance(step, tree.Stage)]
    if terms := _terms(steps, checker):
        stages.append(Stage(terms))
    return Training(settings, tuple(stages), _select(steps, checker))


def _stage(stage: tree.Stage, checker: Checker) -> Stage:
    for step in stage.steps:
        if isinstance(step, tree.Setting):
            hint = f"move it to the train block, or write stage with {step.name.text}=..."
            checker.report.error("a setting cannot be inside a stage", step.span, hint)
        elif isinstance(step, tree.Stage | tree.Select):
            word = "a stage" if isinstance(step, tree.Stage) else "select"
            hint = "move it to the train block"
            checker.report.error(f"{word} cannot be inside a stage", step.span, hint)
    if all(isinstance(step, tree.Let) for step in stage.steps):
        checker.report.error("this stage trains nothing", stage.span, "give it a fit or minimize")
    return Stage(_terms(stage.steps, checker), _options(stage.options, checker))


def _select(steps: Iterable[tree.Statement], checker: Checker) -> tree.Expr | None:
    selects = [step for step in steps if isinstance(step, tree.Select)]
    for select in selects:
        checker.check(select.expr, Place.SELECT, Kind.VALUE)
    for extra in selects[1:]:
        checker.report.error("select is given twice", extra.span, first_on(selects[0].span))
    return selects[0].expr if selects else None


def _terms(steps: Iterable[tree.Statement], checker: Checker) -> tuple[tree.Term, ...]:
    terms = tuple(step for step in steps if isinstance(step, tree.Term))
    for term in terms:
        _check_subject(term, checker)
        _check_clauses(term, checker)
    return terms


def _check_subject(term: tree.Term, checker: Checker) -> None:
    subject = term.subject
    if term.verb == "minimize":
        checker.check(subject, Place.TRAINING, Kind.VALUE)
        return
    is_model = checker.check_model(subject, checker.check(subject, Place.TRAINING), "fit")
    if term.label:
        checker.check(term.label, Place.TRAINING, Kind.VALUE)
    elif is_model:
        checker.check_has_data(subject, f"write fit {show(subject)} to Y")


def _check_clauses(term: tree.Term, checker: Checker) -> None:
    names = checker.names
    if term.rows:
        checker.check(term.rows, Place.TRAINING, Kind.ROWS)
    if term.weight:
        checker.check(term.weight, Place.TRAINING, Kind.VALUE)
    for name in term.only:
        if name.text not in names.nodes and name.text not in names.lets:
            names.undeclared(name, [*names.nodes, *names.lets])
    if term.lookahead and not term.only:
        hint = "name the weights or labels that it trains: lookahead fit Y on random for w"
        checker.report.error("lookahead needs 'for'", term.span, hint)
    _options(term.options, checker)


def _options(options: Iterable[tree.Keyword], checker: Checker) -> dict[str, tree.Expr]:
    return _settings(((each.name, each.value, each.span) for each in options), OPTIONS, checker)


def _settings(
    written: Iterable[tuple[str, tree.Expr, Span | None]],
    known: Mapping[str, Range | None],
    checker: Checker,
) -> dict[str, tree.Expr]:
    settings: dict[str, tree.Expr] = {}
    for name, value, span in written:
        if name not in known:
            _report_unknown(name, span, known, checker)
        elif name in settings:
            checker.report.error(f"{name} is set twice", span, first_on(settings[name].span))
        else:
            settings[name] = value
            _check_value(name, value, known[name], checker)
    return settings


def _report_unknown(
    name: str, span: Span | None, known: Mapping[str, Range | None], checker: Checker
) -> None:
    noun = "setting" if known is SETTINGS else "option"
    hint = did_you_mean(name, known) or f"the {noun}s are {listed(sorted(known))}"
    if name in SETTINGS:
        hint = f"it is a setting of the whole train block: {name} = ..."
    elif name in OPTIONS:
        hint = f"it is an option of a term or stage: with {name}=..."
    elif name in checker.names.nodes:
        hint = "a mechanism goes outside the train block"
    checker.report.error(f"there is no {noun} {name}", span, hint)


def _check_value(name: str, value: tree.Expr, allowed: Range | None, checker: Checker) -> None:
    if allowed is None:
        if checker.names.follow(value) not in [tree.Text(solver) for solver in SOLVERS]:
            choices = listed((f'"{solver}"' for solver in SOLVERS), "or")
            checker.report.error(f"{name} is {choices}, not {show(value)}", value.span)
        return
    wanted = [Kind.VALUE]
    if name == "negatives":
        checker.names.need_roles("'negatives'", value, Role.USER, Role.ITEM)
        wanted.append(Kind.ROWS)
    if checker.check(value, Place.TRAINING, *wanted) is Kind.VALUE:
        checker.check_range(name, value, allowed)
        if name == "dim" and "dim" not in checker.names.lets:
            _check_not_circular(value, checker)


def _check_not_circular(dim: tree.Expr, checker: Checker) -> None:
    if tree.Name("dim") in checker.names.reach(dim):
        checker.report.error("dim is defined in terms of itself", dim.span)
