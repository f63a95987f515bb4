"""The HTML reports, rendered in a browser."""

import json
import shutil
import sys
from functools import cache

import pytest
from msgspec.structs import replace

from gemini_conformance import (
    Gate,
    compare,
    explain,
    load_converter,
    render,
    render_comparison,
    run,
    run_report,
)
from gemini_conformance.findings import Finding
from gemini_conformance.judge.verdict import Verdict
from gemini_conformance.report.model import Report, ReportSection, group_by_writer
from gemini_conformance.suite.converters import Function
from tests.converters.atif_forms import FORMS, get_documents
from tests.report.browser import launch_chromium
from tests.report.edited_example import make_example_converter
from tests.report.test_causes import build_report
from tests.support.converters import make_command, make_mutant_converter
from tests.support.files import CASES

pytest.importorskip("playwright.sync_api", reason="needs playwright and Chromium: `nox -s browser`")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

SMALL, LARGE, EMPTY = "authored/messages/typed-twice", "captured/tools/edit-and-commit", "authored/identity/header-only"
LEAKY = "authored/secrets/credentials"
DAMAGED = "authored/damage/cut-off-document"
NO_CACHED_COUNT = ('cacheReadTokens=counts.get("cached"),', "")
DOUBLED_RESULTS = (
    "[header, *self.records.values()]",
    '[header, *self.records.values(), *(r for r in self.records.values() if r["type"] == "tool_result")]',
)
NO_HISTORY_LOSS = ("sorted(self.missing)", 'sorted(self.missing - {"revision_history"})')
UPPER_CASE_NAMES = ("name=tool,", "name=tool.upper(),")
CRASH = r"import sys; sys.exit('first line\n\tsecond <b>line</b>\n\x1b[31mred\x1b[0m')"


def run_mutants(*mutants, names=(LARGE, SMALL, EMPTY), **options):
    return run(load_converter(Function(make_mutant_converter(*mutants)), **options), [CASES[name] for name in names])


def run_example(names, *edits):
    return run_report(run(make_example_converter(*edits), [CASES[name] for name in names]))


def make_drift_report():
    rule = explain("drift/meaning")
    matches = [Finding(rule, "New.", case="a/one"), Finding(replace(rule, severity="warning"), "Old.", case="a/two")]
    sections = [
        ReportSection("Your converter conforms.", []),
        ReportSection("Changes that can break a reader", matches),
    ]
    cases = {"a/one": Verdict(), "a/two": Verdict()}
    return Report("drift", matches, "Your converter conforms.", cases=cases, sections=sections)


@cache
def render_page(kind):
    match kind:
        case "one-bug":
            return render(run_report(run_mutants("wrong-prompt", "no-total")), "html")
        case "missing-record":
            return render(run_report(run_mutants("undeclared-usage")), "html")
        case "lossy":
            return render(run_report(run_mutants("declared-usage")), "html")
        case "leaking":
            return render(run_report(run_mutants("leak", names=[LEAKY])), "html")
        case "scoped":
            return render(run_report(run_mutants("wrong-prompt", scope=["core-only"])), "html")
        case "many-bugs":
            names = [name for name in CASES if name.startswith(("authored/usage", "authored/masking"))]
            return render(
                run_example([*names, LARGE], NO_CACHED_COUNT, DOUBLED_RESULTS, NO_HISTORY_LOSS, UPPER_CASE_NAMES),
                "html",
            )
        case "drift":
            return render(make_drift_report(), "html")
        case "broken":
            completed_run = run_mutants("doubled-usage", names=[LARGE, LEAKY])
            completed_run.results += run([sys.executable, "-c", CRASH, "{input}", "{output}"], [CASES[SMALL]]).results
            report = run_report(completed_run)
            report.writers = group_by_writer(result.case for result in completed_run.results)
            return render(report, "html")
    mutants = {"only-counts": ("no-total", "no-links"), "doubling": ("doubled-usage",), "a" * 60: ("wrong-prompt",)}
    converters = {"reference": [], **{name: Function(make_mutant_converter(*names)) for name, names in mutants.items()}}
    return render_comparison(compare(converters, [CASES[SMALL], CASES[LARGE]]), "html")


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as started:
        yield started


@pytest.fixture
def open_page(browser, tmp_path):
    """Open a page, and assert afterwards that it made no other request and logged nothing."""
    page, events, path = browser.new_page(), [], tmp_path / "report.html"
    page.set_default_timeout(20_000)
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def load_html(html, link="", width=1280):
        path.write_text(html)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri() + link)
        return page

    yield load_html
    page.close()
    assert events == [path.as_uri()]


def get_top(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def get_focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.innerText")


def expand_details(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


def test_first_screen_has_the_name_the_verdict_the_fix_and_the_smallest_example(open_page, command, tmp_path):
    converter = make_command("wrong-prompt")
    command("run", "--case", LARGE, "--case", SMALL, "--report", "html=page.html", "--", *converter)
    page = open_page((tmp_path / "page.html").read_text())
    assert page.locator("h1").inner_text() == f"Failed {' '.join(converter)}"
    assert page.locator("#why").inner_text() == "2 rules are broken."
    card = page.locator("[id='messages/text-exact']")
    assert card.locator(".fix").first.inner_text() == "Fix: " + explain("messages/text-exact").hint.replace("`", "")
    assert f"Smallest example: {SMALL}" in card.inner_text()
    assert f"Run it alone: gemini-conformance run --case {SMALL} -- " in card.inner_text()
    assert get_top(page, ".causes") < get_top(page, ".fix") < get_top(page, ".wrong") < 800 < get_top(page, "#picture")


def test_losses_are_grouped_by_cause_after_a_summary_that_links_to_them(open_page):
    report = run_example([SMALL, LARGE, DAMAGED])
    page = open_page(render(report, "html"))
    assert page.locator("h1").inner_text().strip() == "Passed"
    links, cards = page.locator("#losses .index a"), page.locator(".card.loss:visible")
    assert links.all_inner_texts() == [heading.split()[0] for heading in cards.locator("h3").all_inner_texts()]
    assert (
        sum(int(heading.split()[1]) for heading in cards.locator("h3").all_inner_texts()) == report.verdict.total.lost
    )
    assert get_top(page, "#losses .index") < get_top(page, ".card.loss")
    assert "messages/prompt-kept" not in links.all_inner_texts()  # The converter writes every prompt that it reads.
    links.get_by_text("recovered-file").click()
    card = page.locator(":target")
    assert "messages/prompt-kept (" in card.inner_text()
    assert card.locator(".fix").inner_text().startswith("To keep them: Read the intact messages")
    card.get_by_text(DAMAGED).click()
    assert "Lost: recovered-file (" in page.locator(":target").inner_text()


def test_following_the_advice_for_a_loss_raises_fidelity(open_page):
    names = ["captured/commands/restore"]
    before = run_example(names)
    advice = open_page(render(before, "html")).locator("[id='lost:metadata/not-recorded'] .fix").inner_text()
    assert advice.startswith("To keep them: Write requestedBy: user on a call whose ID has the form NAME-")
    requester = r'requestedBy="user" if re.fullmatch(r".+-\d{13}-[0-9a-f]+", call_id) else None'
    after = run_example(names, ("name=tool,", f"name=tool, {requester},"))
    assert after.passed
    assert after.verdict.total.fidelity > before.verdict.total.fidelity


def test_back_returns_to_the_case_with_focus(open_page):
    page = open_page(render_page("many-bugs"))
    page.locator("nav").get_by_text("Cases").click()
    page.locator("#cases").get_by_text(LARGE).click()
    case, top = f"case:{LARGE}", get_top(page, ":target")
    assert page.url.endswith(f"#{case}")
    page.locator(":target li a").first.click()
    assert page.url.endswith(f"@{LARGE}")
    assert page.locator(":target .output").is_visible()
    assert 0 <= get_top(page, ":target") < 800
    page.go_back()
    assert (page.url.partition("#")[2], get_focused(page)) == (case, case)
    assert 0 <= get_top(page, ":target") == pytest.approx(top, abs=2)
    assert page.locator(":target li a").first.is_visible()


def test_page_leads_with_causes_that_link_to_their_findings(open_page):
    page = open_page(render_page("many-bugs"))
    assert get_top(page, ".causes") < get_top(page, ".card")
    links = page.locator(".causes a")
    assert set(links.all_inner_texts()) == set(page.locator("#broken .index a").all_inner_texts())
    links.get_by_text("results/once").click()
    assert page.locator("[id='results/once'] :target .first-copy").is_visible()


def test_finding_has_the_hint_of_its_cause(open_page):
    report = build_report("$rewindTo")
    cause = report.causes[0]
    finding = cause.findings[-1]
    assert cause.hint != finding.hint
    page = open_page(render(report, "html"), f"#{finding.rule.id}@{finding.case}")
    assert page.locator(".example:has(:target) .fix").first.inner_text() == f"Fix: {cause.hint.replace('`', '')}"


def test_only_the_field_of_the_finding_is_marked(open_page):
    page = open_page(render_page("many-bugs"))
    expand_details(page)
    assert set(page.locator("[id='usage/components'] .wrong b").all_inner_texts()) == {"usage.cacheReadTokens"}
    for rule_id in ("results/once", "history/revision-kept"):
        card = page.locator(f"[id='{rule_id}']")
        assert card.locator(".output").count() > 0 == card.locator(".wrong, .named").count()


def test_duplicate_is_beside_its_first_copy(open_page):
    page = open_page(render_page("many-bugs"), f"#results/once@{LARGE}")
    first, duplicate = (page.locator(f":target {side} .fields > div") for side in (".first-copy", ".output"))
    differences = set(first.all_inner_texts()) ^ set(duplicate.all_inner_texts())
    assert [row.partition(":")[0] for row in differences] == ["id", "id"]


def test_expected_value_of_a_needless_loss_passes(open_page):
    names = ["commits", "file_changes", "media", "reasoning", "subagents", "timestamps", "title", "tool_output"]
    report = run_example([SMALL], ("sorted(self.missing)", f"sorted(self.missing.union({names}))"))
    page = open_page(render(report, "html"))
    missing = json.loads(page.locator("[id='losses/needless'] .expected span").inner_text())
    assert run_example([SMALL], ("sorted(self.missing)", repr(missing))).findings == []


@pytest.mark.parametrize(
    ("form", "indent", "path"),
    [
        ("v1", 2, "tool_calls[0].function_name"),
        ("v1", None, "tool_calls[0].function_name"),
        ("trajectories", None, "actions[0].name"),
    ],
)
def test_atif_step_is_compared_with_the_expected_step(open_page, form, indent, path):
    def write_wrong_name(_, output_directory):
        for name, data in FORMS[form](get_documents(CASES[LARGE])).items():
            text = json.dumps(json.loads(data), indent=indent) if form == "v1" else data.decode()
            (output_directory / name).write_text(text.replace('"write_file"', '"other"'))

    page = open_page(render(run_report(run(Function(write_wrong_name), [CASES[LARGE]])), "html"))
    output = page.locator("[id='calls/name-and-input'] .output").first
    assert output.locator(".wrong b").all_inner_texts() == [path]
    assert output.locator(".wrong span").all_inner_texts() == ['"write_file"', '"other"']
    assert 'source: "agent"' in output.locator(".fields > div").all_inner_texts()


def test_missing_record_says_where_it_belongs(open_page):
    output = open_page(render_page("missing-record")).locator("[id='usage/report-kept'] .output").first.inner_text()
    assert "Missing, belongs after line 3." in output
    assert 'type: "inference"' in output
    assert 'type: "message"' not in output


def test_wrong_value_is_marked_and_other_differences_are_dimmed(open_page):
    page = open_page(render(run_report(run_mutants("wrong-count", "own-ids", "no-times", names=[SMALL])), "html"))
    output = page.locator(".output:visible")
    assert output.locator(".wrong b").all_inner_texts() == ["usage.inputTokens"]
    assert output.locator(".wrong mark").all_inner_texts() == ["100", "101"]
    assert [row.partition(":")[0] for row in output.locator(".free, .other").all_inner_texts()] == ["id", "ts"]
    assert "(free; " in output.locator(".free").inner_text()
    style = "row => getComputedStyle(row).color + getComputedStyle(row).opacity"
    assert output.locator(".free").evaluate(style) != output.locator(".wrong").evaluate(style)
    assert get_top(page, ".recording") == get_top(page, ".output")


def test_leaked_credential_is_masked_with_a_notice(open_page):
    page = open_page(render_page("leaking"))
    output = page.locator(".output:visible")
    assert "The output contains a plaintext credential. This report masked it." in output.inner_text()
    assert output.locator(".wrong mark").all_inner_texts() == ["[REDACTED:aws-key-id]", "(the credential, masked here)"]
    assert "AKIA" not in page.content()


def test_redacted_output_has_no_leak_notice(open_page):
    page = open_page(render(run_report(run_mutants("wrong-name", names=[LEAKY])), "html"))
    assert "[REDACTED:" in page.locator(".output:visible").inner_text()
    assert page.locator(".masked").count() == 0


def test_page_names_the_blocking_failure(open_page):
    page = open_page(render_page("broken"))
    facts = run_mutants(names=[SMALL]).verdict.total.expected
    assert "Start with run/finishes, which hides other failures." in page.locator("#why").inner_text()
    assert f"It leaves {facts} facts unread" in page.locator(".card").first.locator(".hides").inner_text()
    assert page.locator(".log pre").inner_text() == "first line\n        second <b>line</b>\nred"
    assert "\\n" not in page.locator(".card").first.locator("summary").inner_text()
    assert page.locator("#losses").count() == 0
    cells = [row.locator("td").all_inner_texts() for row in page.locator("#fidelity tbody tr").all()]
    assert [sum(int(row[column]) for row in cells) for column in (1, 3)] == [0, facts]


def test_link_names_rule_and_case_and_opens_that_finding(open_page):
    page = open_page(render_page("one-bug"), f"#messages/text-exact@{LARGE}")
    assert page.locator(":target .wrong").is_visible()
    assert 0 <= get_top(page, ":target") < 800
    assert "authored" not in page.locator(":target").inner_text()


def test_case_is_found_by_its_name_and_leads_to_its_findings(open_page):
    page = open_page(render_page("one-bug"), f"#case:{SMALL}")
    assert CASES[SMALL].manifest.why.replace("`", "") in page.locator(":target").inner_text()
    page.locator(":target").get_by_text("messages/text-exact").click()
    assert page.url.endswith(f"#messages/text-exact@{SMALL}")
    assert "<b>Something else</b>" in page.locator(":target").inner_text()


KINDS = ["many-bugs", "missing-record", "lossy", "leaking", "scoped", "broken", "drift", "comparison"]


@pytest.mark.parametrize("kind", KINDS)
def test_each_link_has_one_target(open_page, kind):
    page = open_page(render_page(kind))
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    links = page.evaluate("[...document.links].map(link => link.getAttribute('href').slice(1))")
    assert len(set(ids)) == len(ids)
    assert set() < set(links) <= set(ids)


FIND_CLIPPED_ELEMENTS = """[...document.querySelectorAll('body *')].filter(element => {
  const box = element.getBoundingClientRect();
  const overflows = element.clientWidth && element.scrollWidth > element.clientWidth + 1;
  return box.width && (box.left < 0 || box.right > innerWidth || overflows);
}).map(element => element.outerHTML.slice(0, 100))"""


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("kind", KINDS)
def test_no_element_is_clipped(open_page, kind, width):
    page = open_page(render_page(kind), width=width)
    expand_details(page)
    assert page.evaluate(FIND_CLIPPED_ELEMENTS) == []


def test_keyboard_reaches_a_finding_and_retains_focus(open_page):
    page = open_page(render_page("one-bug"))
    stops = []
    for _ in range(20):
        page.keyboard.press("Tab")
        stops.append(get_focused(page))
        if "Something else" in stops[-1]:
            break
    assert stops[-2:] == [SMALL, page.locator(".finding summary").first.inner_text()]
    for is_open in (False, True):
        page.keyboard.press("Enter")
        assert (page.locator(".output").first.is_visible(), get_focused(page)) == (is_open, stops[-1])
    for key, expected_focus in (
        ("Shift+Tab", SMALL),
        ("Enter", f"case:{SMALL}"),
        ("Tab", SMALL),
        ("Tab", "messages/text-exact"),
    ):
        page.keyboard.press(key)
        assert get_focused(page) == expected_focus
    page.keyboard.press("Enter")
    assert get_focused(page) == f"messages/text-exact@{SMALL}"


def test_tab_reaches_the_rule_index(open_page):
    page = open_page(render_page("many-bugs"), "#broken")
    rule_ids = page.locator("#broken .index a").all_inner_texts()
    assert len(rule_ids) > 3
    for rule_id in rule_ids:
        page.keyboard.press("Tab")
        assert page.locator(".index a:focus").inner_text() == rule_id


FIND_LOW_CONTRAST_ELEMENTS = """() => {
  const parseColor = color => color.match(/[\\d.]+/g).map(Number);
  const getLuminance = channels => [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => {
    const value = channels[index] / 255;
    return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  }, 0.05);
  return [...document.querySelectorAll('body *')].filter(element => {
    if (![...element.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim())) return false;
    let background, opacity = 1;
    for (let ancestor = element; ancestor; ancestor = ancestor.parentElement) {
      const style = getComputedStyle(ancestor), color = parseColor(style.backgroundColor);
      background ??= color[3] === 0 ? undefined : color;
      opacity *= style.opacity;
    }
    const text = parseColor(getComputedStyle(element).color)
      .map((value, index) => value * opacity + background[index] * (1 - opacity));
    const ratio = getLuminance(text) / getLuminance(background);
    return Math.max(ratio, 1 / ratio) < 4.5;
  }).map(element => element.outerHTML.slice(0, 100));
}"""


@pytest.mark.parametrize("kind", ["many-bugs", "comparison"])
def test_all_text_has_enough_contrast(open_page, kind):
    page = open_page(render_page(kind))
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        assert page.evaluate(FIND_LOW_CONTRAST_ELEMENTS) == []


def test_narrow_comparison_has_visible_verdicts_and_links(open_page):
    page = open_page(render_page("comparison"), width=390)
    verdicts = page.locator("#causes .tag")
    colors = verdicts.evaluate_all("tags => tags.map(tag => getComputedStyle(tag).backgroundColor)")
    assert verdicts.all_inner_texts()[::2] == ["conformant", "not conformant"]
    assert colors[0] != colors[2]
    assert get_top(page, "#causes .tag") < 800
    page.get_by_role("link", name="doubling").click()
    assert page.locator(":target h3").inner_text() == "doubling not conformant"
    page.get_by_role("link", name="usage/counted-once").click()
    assert page.locator(":target").inner_text().startswith("usage/counted-once Cases: ")


def test_comparison_separates_token_counts_from_links_and_extras(open_page):
    page = open_page(render_page("comparison"))

    def read_row(name):
        matches = page.locator("tr", has=page.locator("th", has_text=name)).first
        return matches.locator("small").inner_text(), matches.locator("td span").nth(1).inner_text()

    assert read_row("token counts") == ("Input, output, cached and thought tokens", "100.0%")
    assert read_row("links to token counts")[1] == "0.0%"
    assert read_row("native token counts")[1] == "50.0%"


def test_narrow_comparison_names_each_figure(open_page):
    cells = open_page(render_page("comparison"), width=390).locator("tbody tr", has_text="Result").first.locator("td")
    cell_texts = cells.evaluate_all(
        "cells => cells.map(cell => getComputedStyle(cell, '::before').content + cell.innerText)"
    )
    assert cell_texts[::2] == ['"reference"conformant', '"doubling"not conformant']


def test_scope_precedes_the_findings(open_page):
    page = open_page(render_page("scoped"))
    assert "core-only" in page.locator("#scope").inner_text()
    assert get_top(page, "#scope") < get_top(page, ".card")


def test_known_failures_come_after_new_ones(open_page, gated_report):
    page = open_page(render(gated_report, "html"))
    assert "1 rule is broken, beyond the known failures." in page.locator("#why").inner_text()
    assert page.locator(".card:visible .tag").all_inner_texts() == ["error", "known"]
    assert [page.locator(f".map .{status}").count() for status in ("failed", "known", "lossless")] == [1, 1, 1]


def test_run_with_only_known_failures_passes(open_page, tmp_path):
    completed_run = run_mutants("doubled-usage")
    page = open_page(
        render(run_report(completed_run, Gate(tmp_path / "known.toml", write=True).decide(completed_run)), "html")
    )
    assert page.locator("#why").inner_text() == "Nothing is worse than the baseline."


def test_untrusted_text_is_escaped(open_page, unsafe_report):
    page = open_page(render(unsafe_report, "html"), width=390)
    page.locator(".map a").click()
    page.locator(":target a").first.click()
    assert '</pre></script><img src=x onerror="document.title=1">' in page.locator(":target").inner_text()
    expand_details(page)
    assert (page.locator("img, script").count(), page.title()) == (0, "gemini-conformance run (partial): failed")
    assert page.evaluate(FIND_CLIPPED_ELEMENTS) == []
