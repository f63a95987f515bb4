import pytest

from gemini_conformance.util import scanning
from gemini_conformance.util.errors import SetupError


def test_cpu_without_required_flags_is_a_setup_error(tmp_path, monkeypatch):
    (path := tmp_path / "cpuinfo").write_text("processor\t: 0\nflags\t\t: fpu sse sse2 pni cx16\n")
    monkeypatch.setattr(scanning, "_CPU_INFO_PATH", path)
    scanning._check_cpu.cache_clear()
    with pytest.raises(SetupError, match="lacks ssse3 and sse4_2, which the hyperscan"):
        scanning.Scanner([["a"]]).find(b"a")
