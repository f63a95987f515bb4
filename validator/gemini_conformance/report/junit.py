"""Render a report as JUnit XML: one test for each case, and one for each rule that fails outside any case."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gemini_conformance.findings import Finding
from gemini_conformance.report.grouping import group_by_case, group_by_rule, group_by_severity
from gemini_conformance.report.model import Report
from gemini_conformance.report.text import escape_text, format_finding_group


def render(report: Report) -> str:
    root = Element("testsuites", name=report.title)
    suite = SubElement(root, "testsuite", name=report.title)
    if report.causes:  # The first child, so that a reader of the file sees it first.
        properties = SubElement(suite, "properties")
        for rank, cause in enumerate(report.causes, 1):
            description = escape_text(f"{cause.description} {cause.hint}")
            SubElement(properties, "property", name=f"cause {rank}", value=description)
    findings, known = group_by_case(report.findings), group_by_case(report.known)
    findings_without_case = findings.pop(None, [])
    for case in dict.fromkeys([*(report.cases or ()), *filter(None, findings)]):
        test = _add_test_case(suite, case.rpartition("/")[0].replace("/", ".") or report.command, case)
        test.set("time", f"{report.seconds.get(case, 0):.3f}")
        _add_outcome(test, report, findings.get(case, []), known.get(case, []))
    if report.cases is None:  # CI services treat a report without tests as a failed job.
        test = _add_test_case(suite, report.command, report.command)
        SubElement(test, "system-out").text = escape_text(report.summary)
    for group in group_by_rule(findings_without_case):
        _add_outcome(_add_test_case(suite, report.command, group[0].rule.id), report, group, [])

    totals = {
        "tests": str(len(suite.findall("testcase"))),
        "failures": str(len(suite.findall("*/failure"))),
        "errors": "0",
    }
    for element in (root, suite):
        element.attrib.update(totals, time=f"{sum(report.seconds.values()):.3f}")
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    indent(root)
    # ASCII with character references is independent of the stream's encoding.
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _add_test_case(suite: Element, group: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=escape_text(group), name=escape_text(name))


def _add_outcome(test: Element, report: Report, findings: list[Finding], known: list[Finding]) -> None:
    errors = [finding for finding in findings if finding.severity == "error"]
    rule_ids = ", ".join(dict.fromkeys(finding.rule.id for finding in errors or known))
    if errors:
        failure = SubElement(test, "failure", type=errors[0].rule.id)
        failure.set("message", escape_text(f"{rule_ids}: {errors[0].full_message}"))
        failure.text = _format_findings(report, errors)
    elif known:
        SubElement(test, "skipped", message=f"Known failure: {rule_ids}")
    if warnings := [finding for finding in findings if finding.severity == "warning"]:
        SubElement(test, "system-out").text = _format_findings(report, warnings)


def _format_findings(report: Report, findings: list[Finding]) -> str:
    text = "\n\n".join(format_finding_group(report, group, limit=20) for group in group_by_severity(findings))
    return text.replace("[[ATTACHMENT|", "[\\u005bATTACHMENT|")  # Jenkins and GitLab would attach that file.
