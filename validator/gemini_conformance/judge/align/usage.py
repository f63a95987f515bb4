"""Pair token usage. Keys and positions are arbitrary, so it is matched by its counts and by the links to it."""

from collections.abc import Hashable
from functools import partial
from itertools import compress

from gemini_conformance.judge.align.builder import AlignmentBuilder, KeyFunction
from gemini_conformance.model.entities import Usage
from gemini_conformance.util.times import parse_timestamp

type CountMask = tuple[bool, ...]  # For each of `Usage.counts`, whether it is present.


def pair_usage(builder: AlignmentBuilder) -> None:
    matcher, expected_keys = builder.create_matcher(Usage), builder.map_usage_keys()
    # If the link and the timestamp identify the same usage, differing counts are the error.
    matcher.match_by(
        lambda usage: (usage.key, usage.timestamp),
        lambda actual: (expected_keys.get(actual.key), actual.timestamp) if actual.timestamp else None,
    )
    key_functions: list[tuple[KeyFunction[Usage], KeyFunction[Usage]]] = [
        (lambda usage: usage.key, lambda actual: expected_keys.get(actual.key)),
        (lambda usage: parse_timestamp(usage.timestamp),) * 2,
        (lambda usage: str(usage.requested_model),) * 2,
        (bool, bool),
    ]
    masks = set(filter(any, map(_get_count_mask, matcher.unmatched_actual)))
    for mask in sorted(masks, key=lambda mask: (sum(mask), mask), reverse=True):
        for get_key, get_actual_key in key_functions:
            matcher.match_by(partial(_get_key, get_key, mask), partial(_get_actual_key, get_actual_key, mask))
    # A usage with counts that are already matched is a duplicate, not a wrong value of an absent one.
    matched_counts = {actual.counts for actual in matcher.matches.values()} if matcher.unmatched_actual else set()
    with matcher.exclude_actual(lambda actual: actual.counts in matched_counts):
        for get_key, get_actual_key in key_functions:
            matcher.match_by(get_key, get_actual_key)
    builder.add_matches(matcher)


def _get_count_mask(usage: Usage) -> CountMask:
    return tuple([count is not None for count in usage.counts])


def _get_key(get_tie_breaker: KeyFunction[Usage], mask: CountMask, usage: Usage) -> Hashable:
    return tuple(compress(usage.counts, mask)), get_tie_breaker(usage)


def _get_actual_key(get_tie_breaker: KeyFunction[Usage], mask: CountMask, usage: Usage) -> Hashable:
    return _get_key(get_tie_breaker, mask, usage) if _get_count_mask(usage) == mask else None
