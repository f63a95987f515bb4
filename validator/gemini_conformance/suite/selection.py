"""Select the cases of a run."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from gemini_conformance.suite.cases import Case, Corpora, find_matching_names, load_cases, to_string_list
from gemini_conformance.util.errors import SetupError
lazy from gemini_conformance.suite.features.detection import find_features, get_feature

_BUILTIN_FEATURES: dict[str, list[str]] = {}
"""A cache by case name: detection reads every line of a case."""


def select_cases(
    names: Iterable[str] = (),
    *,
    areas: Iterable[str] = (),
    rules: Iterable[str] = (),
    skip: Iterable[str] = (),
    all_writers: bool = False,
    shard: str | None = None,
    corpus: Corpora = None,
    features: Iterable[str] = (),
) -> list[Case]:
    """Return the cases that match one each of `names`, `areas`, `rules` and `features`, and none of `skip`.

    Cases of unpinned writers need `all_writers`, unless only they match a name or the selection. `shard` is `K/N`.
    Raises SetupError if a value matches no case, the selection is empty, or a case is invalid.
    """
    all_cases, names = load_cases(corpus=corpus), to_string_list(names)
    cases = _filter_cases(all_cases, names, areas, rules, features)
    cases = cases if all_writers else _filter_pinned(cases, names)
    skipped_names = find_matching_names(all_cases, skip)
    cases = [case for case in cases if case.name not in skipped_names]
    if not cases:
        raise SetupError("No case matches all the filters.")
    cases = _select_shard(cases, shard) if shard else cases
    for case in cases:
        if not case.is_builtin:
            case.validate_files()
    return cases


def list_excluded_cases(
    names: Iterable[str],
    *,
    areas: Iterable[str],
    rules: Iterable[str],
    features: Iterable[str],
    skip: Iterable[str],
    corpus: Corpora,
) -> list[Case]:
    """Return the cases that `all_writers` would add to the selection."""
    all_cases, names = load_cases(corpus=corpus), to_string_list(names)
    cases = _filter_cases(all_cases, names, areas, rules, features)
    handled_names = {case.name for case in _filter_pinned(cases, names)} | find_matching_names(all_cases, skip)
    return [case for case in cases if case.name not in handled_names]


def _filter_cases(
    all_cases: list[Case], names: list[str], areas: Iterable[str], rules: Iterable[str], features: Iterable[str]
) -> list[Case]:
    cases = all_cases
    filters = ((names, Case.is_named, "case"), (areas, _is_in_area, "area"), (rules, _has_rule, "rule"))
    for patterns, matches, kind in filters:
        if matching_names := find_matching_names(all_cases, patterns, matches, kind):
            cases = [case for case in cases if case.name in matching_names]
    if feature_names := {get_feature(name).name for name in to_string_list(features)}:
        cases = [case for case in cases if not feature_names.isdisjoint(_list_features(case))]
    return cases


def _list_features(case: Case) -> Iterable[str]:
    if not case.is_builtin:
        case.validate_files()
        return find_features(case)
    if case.name not in _BUILTIN_FEATURES:
        _BUILTIN_FEATURES[case.name] = list(find_features(case))
    return _BUILTIN_FEATURES[case.name]


def _filter_pinned(cases: list[Case], names: list[str]) -> list[Case]:
    """Keep the pinned writer's cases, and those for the `names` that match no pinned case."""
    unpinned_names = [name for name in names if not any(case.is_pinned and case.is_named(name) for case in cases)]
    return [case for case in cases if case.is_pinned or any(map(case.is_named, unpinned_names))] or cases


def _is_in_area(case: Case, area: str) -> bool:
    return area in case.name.split("/")[1:-1] or _has_rule(case, f"{area}/*")


def _has_rule(case: Case, rule: str) -> bool:
    return any(fnmatchcase(rule_id, rule) for rule_id in case.manifest.rules)


def _select_shard(cases: list[Case], shard: str) -> list[Case]:
    """Return shard `K/N` of `cases`. Round-robin assignment spreads the slow cases of each area."""
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)
    if not match or not 1 <= (index := int(match[1])) <= (shard_count := int(match[2])):
        raise SetupError(f"The shard {shard} is not K/N, with K from 1 to N.")
    if index > len(cases):
        raise SetupError(f"The shard {shard} is empty: the selection has fewer cases than shards.")
    return cases[index - 1 :: shard_count]
