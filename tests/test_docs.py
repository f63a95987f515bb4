"""Everything that the docs name exists, and every command, option and page is documented."""

import json
import re
from fnmatch import fnmatchcase
from functools import cache

import click
import pytest

from gemini_conformance.catalog import all_rules, get_diagnostic_rules
from gemini_conformance.cli import commands
from tests.support.files import ALL_CASES, PROJECT

PAGES = {
    path.relative_to(PROJECT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")])
}
RULES = all_rules() | get_diagnostic_rules()
parametrize_pages = pytest.mark.parametrize("page", PAGES)


def get_prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", PAGES[page])


def get_heading_anchors(page):
    return {
        re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in re.findall(r"(?m)^#+ (.*)", get_prose(page))
    }


@cache
def get_options():
    """For each command, its long options."""

    def walk(command, name):
        if isinstance(command, click.Group):
            context = click.Context(command)
            for subcommand in command.list_commands(context):
                yield from walk(command.get_command(context, subcommand), f"{name} {subcommand}".strip())
        else:
            yield name, {flag for param in command.params for flag in param.opts + param.secondary_opts if "--" in flag}

    return dict(walk(commands, ""))


@parametrize_pages
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", get_prose(page))):
        name, _, heading = link.partition("#")
        path = ((PROJECT / page).parent / name).resolve() if name else PROJECT / page
        if not path.exists() or (heading and heading not in get_heading_anchors(path.relative_to(PROJECT).as_posix())):
            broken.append(link)
    assert broken == []


@parametrize_pages
def test_cases_and_rules_exist(page):
    areas = "|".join({rule.area for rule in RULES.values()})
    rules = set(re.findall(rf"`((?:{areas})/[a-z-]+)`(?!\])", PAGES[page]))
    cases = set(re.findall(r"`((?:captured|authored)/[a-z0-9./*-]*[a-z0-9*])/?`", PAGES[page]))
    assert {name for name in rules - RULES.keys() if not any(case.endswith(name) for case in ALL_CASES)} == set()
    assert {name for name in cases if not any(fnmatchcase(f"{case}/", f"{name}/*") for case in ALL_CASES)} == set()


@parametrize_pages
def test_commands_have_the_options_shown(page):
    for name, known in get_options().items():
        for line in re.findall(rf"gemini-conformance {name} ([^`\n]*)", PAGES[page]):
            assert set(re.findall(r"(?<!\S)--[a-z-]+", f" {line}".partition(" -- ")[0])) <= known, line


def test_every_command_and_option_is_in_the_docs():
    text = "".join(PAGES[page] for page in PAGES if page.startswith("docs/"))
    assert [name for name in get_options() if f"`{name}" not in PAGES["docs/commands.md"]] == []
    assert {option for known in get_options().values() for option in known if option not in text} <= {
        "--output",
        "--jobs",
    }


def test_every_field_of_the_json_report_is_in_the_docs():
    schema = json.loads((PROJECT / "validator/gemini_conformance/report/report.schema.json").read_bytes())
    assert [name for name in schema["properties"] if f"`{name}" not in PAGES["docs/commands.md"]] == []


def test_readme_lists_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


def test_development_lists_every_session_and_package():
    page = PAGES["docs/development.md"]
    listed = set(re.findall(r"`([\w./-]+)`", "".join(re.findall(r"(?m)^\| (.*?) \|", page))))
    functions = re.findall(r"(?m)^@nox\..*\ndef (\w+)", (PROJECT / "noxfile.py").read_text())
    sessions = [name.replace("_", "-") for name in functions]
    package = PROJECT / "validator" / "gemini_conformance"
    modules = [f"{path.parent.name}/" for path in package.glob("*/__init__.py")]
    assert {*sessions, *modules} <= listed
    assert [name for name in listed if name.endswith(("/", ".py")) and not (package / name).exists()] == [
        "validator/gemini_conformance/"
    ]
