"""Every example in docs/ runs. test_first_steps.py runs those of the README."""

import re
import sys

import pytest
from project.examples import (
    COMMANDS,
    NOT_RUN,
    PAGES,
    README,
    ROOT,
    blocks,
    command_lines,
    options_of,
    run_command,
    run_page,
    words_of,
)

RUN = {"python", "sh", "console"}
WITH_EXAMPLES = [page for page in PAGES if page != README and RUN & dict(blocks(page)).keys()]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    run_page(page)
    for generated in tmp_path.glob("*.py"):
        sys.modules.pop(generated.stem, None)


@pytest.mark.parametrize("line", ["causalrec check cupon", "causalrec graphs --all", "make docs"])
def test_a_wrong_or_unknown_command_fails(line):
    with pytest.raises(AssertionError):
        run_command(words_of(line))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_hides_in_another_kind_of_block(page):
    assert 2 * len(blocks(page)) == page.read_text("utf-8").count("```")
    for language, text in blocks(page):
        assert language in {*RUN, "cgraph", "text"}, text
        assert language != "text" or not re.search(r"^(\$ |causalrec |import )", text, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_that_are_not_run_name_real_files_and_options(page):
    lines = [line for block in blocks(page) for line in command_lines(*block)]
    in_prose = re.findall(r"(?<!`)`([^`]+)`", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    starts = "|".join([*NOT_RUN, "causalrec ", "pytest "])
    for line in [*lines, *in_prose]:
        if re.match(rf"([A-Z_]+=\S+ )*({starts})", line):
            check_names(words_of(line))


def test_the_demo_names_real_commands_and_options():
    lines = re.findall(r"^run (causalrec .*)", (ROOT / "scripts" / "demo").read_text("utf-8"), re.M)
    assert lines
    for line in lines:
        check_names(words_of(line))


def check_names(words):
    for place, word in enumerate(words):
        options = {each for each in words[place:] if re.fullmatch(r"--?[a-z][\w-]*", each)}
        if word.startswith(("scripts/", "benchmarks/", "tests/")):
            assert (ROOT / word).exists(), word
        if word.startswith("benchmarks/"):
            source = (ROOT / word).read_text("utf-8")
            assert [each for each in options if f'"{each}"' not in source] == [], words
        if word == "causalrec" and (command := words[place + 1]) != "COMMAND":
            assert command in COMMANDS and options <= options_of(command), words
