import pytest

from gemini_conformance import SetupError, export_cases, select_cases


def select_names(*patterns, **selection):
    return [case.name for case in select_cases(patterns, **selection)]


def test_area_matches_a_directory_or_a_rule_prefix():
    selected = select_cases(areas=["usage"])
    assert set(select_names("usage")) < {case.name for case in selected}
    assert all("/usage/" in case.name or "usage/" in " ".join(case.manifest.rules) for case in selected)


def test_filters_intersect():
    group_by_rule = select_cases(rules=["usage/counted-*"])
    assert all("usage/counted-once" in case.manifest.rules for case in group_by_rule)
    authored = [case.name for case in group_by_rule if case.name.startswith("authored/")]
    assert 0 < len(authored) < len(group_by_rule)
    assert select_names("authored", rules=["usage/counted-*"]) == authored
    assert select_names(rules=["usage/counted-*"], skip=["captured"]) == authored


def test_shards_partition_the_cases():
    shards = [select_names(shard=f"{index}/7") for index in range(1, 8)]
    assert sorted(name for shard in shards for name in shard) == sorted(select_names())
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize(
    "selection",
    [
        {"areas": ["usage", "absent"]},
        {"rules": ["usage"]},
        {"skip": ["absent"]},
        {"skip": ["*"]},
        *({"shard": shard} for shard in ("0/2", "3/2", "1", "1/0", "a/b", "9999/9999")),
    ],
    ids=str,
)
def test_selection_of_nothing_is_a_setup_error(selection):
    with pytest.raises(SetupError):
        select_cases(**selection)


def test_name_that_matches_only_unpinned_writers_is_selected():
    assert select_names("patch-writer", "authored/rewind") == [
        *select_names("authored/rewind"),
        *select_names("patch-writer"),
    ]


def test_filters_accept_a_single_string():
    assert select_cases("rewind", areas="history", skip="captured") == select_cases(
        ["rewind"], areas=["history"], skip=["captured"]
    )


@pytest.mark.parametrize(
    ("pattern", "change", "expected_message"),
    [
        pytest.param("expected/*", lambda text: text + "junk\n", r"jsonl:\d+ is not valid ASR", id="junk-line"),
        pytest.param("expected/*", lambda text: "", "is not valid ASR", id="empty-expectation"),
        pytest.param(
            "expected/*",
            lambda text: text.replace('"_meta"', '"other"'),
            "not an output of the reference",
            id="foreign-expectation",
        ),
        pytest.param(
            "case.toml", lambda text: f'writer = "latest"\n{text}', "not a valid case manifest", id="wrong-writer"
        ),
    ],
)
def test_broken_case_is_a_setup_error(pattern, change, expected_message, tmp_path):
    (case,) = export_cases(tmp_path, select_cases("typed-twice"))
    (file,) = (tmp_path / case.name).glob(pattern)
    file.write_text(change(file.read_text()))
    with pytest.raises(SetupError, match=expected_message):
        select_cases(corpus=tmp_path)


def test_features_select_the_cases_that_have_any_of_them():
    def select_names(*features):
        return {case.name for case in select_cases(["authored/rewind", "authored/legacy"], features=features)}

    rewind_names, legacy_names = select_names("rewind"), select_names("legacy-document")
    assert rewind_names - legacy_names
    assert legacy_names - rewind_names
    assert select_names("rewind", "legacy-document") == rewind_names | legacy_names


def test_unknown_feature_exits_2_with_the_nearest_names(command):
    process = command("run", "--feature", "rewnd")
    assert process.returncode == 2
    assert "Did you mean rewind" in process.stderr
