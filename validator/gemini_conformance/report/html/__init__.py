"""Render a report as one self-contained HTML page, without scripts."""

import re
from urllib.parse import quote

import click
import jinja2
from markupsafe import Markup

from gemini_conformance.findings import format_count
from gemini_conformance.report.html import differences
from gemini_conformance.report.html.view_model import ReportView
from gemini_conformance.report.model import Report
from gemini_conformance.report.text import escape_text, format_location, format_percent
from gemini_conformance.version import __version__


def render(report: Report) -> str:
    return render_template("html/page.html.jinja", report=report, view=ReportView(report))


def render_template(template: str, **values: object) -> str:
    """`template` is a path under `report/`. Untrusted text needs the `escape_text` filter besides autoescape."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gemini_conformance.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for function in (escape_text, format_location, format_percent, format_count, to_anchor, format_prose, format_log):
        environment.filters[function.__name__] = function
    environment.globals |= {"differences": differences, "version": __version__}
    page = environment.get_template(template).render(values)
    return page.encode("ascii", "xmlcharrefreplace").decode() + "\n"


def to_anchor(name: str) -> str:
    """Return `name` as an element ID that is also a valid URL fragment."""
    return quote(escape_text(name), safe="/:@")


def format_prose(sentence: str) -> Markup:
    """Render backtick spans in `sentence` as `<code>`, except inside a quoted value."""
    pieces = re.split(r'("(?:[^"\\]|\\.)*")|`([^`]+)`', escape_text(sentence))
    pieces[2::3] = [code and Markup("<code>{}</code>").format(code) for code in pieces[2::3]]
    return Markup().join(filter(None, pieces))


def format_log(log: str) -> str:
    """Escape `log`, keeping its line breaks and removing ANSI styles."""
    return "\n".join(escape_text(line.expandtabs()) for line in re.split(r"\r?\n", click.unstyle(log).rstrip()))
