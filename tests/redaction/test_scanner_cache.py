import hyperscan
import pytest

from gemini_conformance.util.scanning import Scanner


@pytest.fixture
def cache_path(tmp_path):
    path = tmp_path / "cache" / "database"
    assert Scanner([["a+"], ["b"]], path).find(b"aab") == {0: [1, 2], 1: [3]}
    return path


def test_cached_database_is_not_compiled_again(cache_path, monkeypatch):
    monkeypatch.delattr(hyperscan, "Database")
    assert Scanner([["a+"], ["b"]], cache_path).find(b"aab") == {0: [1, 2], 1: [3]}


def test_cache_of_other_groups_is_ignored(cache_path):
    assert Scanner([["a+", "b"]], cache_path).find(b"aab") == {0: [1, 2, 3]}


@pytest.mark.parametrize("corrupt", [lambda data: data[:-100], lambda data: data[:-100] + b"\xaa" * 100, lambda _: b""])
def test_corrupt_cache_is_replaced(cache_path, corrupt):
    cache_path.write_bytes(corrupt_data := corrupt(cache_path.read_bytes()))
    assert Scanner([["a+"], ["b"]], cache_path).find(b"aab") == {0: [1, 2], 1: [3]}
    assert cache_path.read_bytes() != corrupt_data


def test_unwritable_cache_path_is_ignored(cache_path):
    assert Scanner([["a"]], cache_path / "below-a-file").find(b"a") == {0: [1]}
