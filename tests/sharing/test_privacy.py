"""Nothing private reaches a case, its names or the command's output."""

import hashlib
import json
import re
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gemini_conformance import add_cases
from gemini_conformance.cli.corpus import cases
from gemini_conformance.fuzz.harness import simulate_operations
from gemini_conformance.native.markers import MARKERS_BY_NAME
from gemini_conformance.scrubbing.files import scrub_files
from gemini_conformance.scrubbing.placeholders import PlaceholderFactory
from gemini_conformance.suite.converters import Function
from gemini_conformance.suite.new_cases import write_files
from tests.support.converters import make_mutant_converter
from tests.support.files import CASES, encode_jsonl, write_lines
from tests.support.native import make_call_entry, make_header, make_reply, make_user_message
from tests.support.strategies import make_sequence_strategy

SEARCH_SETTINGS = settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
generated_recordings = make_sequence_strategy(patches=True).map(
    lambda sequence: simulate_operations(sequence).project.files
)
PRIVATE = re.compile(rb"(?i)qz|31415926")


class PrivateWordInjector:
    """Injects unique private words into strings, keys, file names and corrupt lines, and adds unknown fields."""

    def __init__(self, rng, probability):
        self._rng, self._probability, self._numbers = rng, probability, count()

    def make_word(self):
        return f"qz{''.join(chr(97 + int(digit)) for digit in str(next(self._numbers)))}"

    def inject_into_text(self, text, weight=1):
        if self._rng.random() >= self._probability * weight:
            return text
        index = self._rng.choice([0, len(text), self._rng.randint(0, len(text))])
        return text[:index] + self._rng.choice(["", " ", "\n", "/"]) + self.make_word() + text[index:]

    def inject_into_value(self, value):
        if isinstance(value, dict):
            fields = {self.inject_into_text(key, 0.1): self.inject_into_value(item) for key, item in value.items()}
            unknown = {self.make_word(): [self.make_word(), {self.make_word(): 3141592653}, 3141.5926 * 10**4]}
            return fields | unknown if self._rng.random() < self._probability else fields
        if isinstance(value, list):
            return list(map(self.inject_into_value, value))
        return self.inject_into_text(value) if isinstance(value, str) else value

    def inject_into_line(self, line):
        try:
            line = json.dumps(self.inject_into_value(json.loads(line))).encode()
        except ValueError:
            return self.inject_into_text(line.decode(errors="surrogateescape"), 9).encode(errors="surrogateescape")
        return line if self._rng.random() > 0.03 else line[: self._rng.randrange(len(line))]

    def inject_into_files(self, files):
        injected = {".project_root": f"/home/{self.make_word()}".encode()}
        for name, data in files.items():
            directory, _, file = name.rpartition("/")
            lines = [
                *map(self.inject_into_line, data.split(b"\n")),
                f'{self.make_word()} "{self.make_word()}" 314159265\n'.encode(),
            ]
            injected[f"{directory}/{self.make_word()}{file}"] = b"\n".join(lines)
        return injected


def read_names_and_contents(directory):
    return b"\n".join(
        str(path.relative_to(directory)).encode() + (path.read_bytes() if path.is_file() else b"")
        for path in directory.rglob("*")
    )


def read_case_input(case):
    return {
        path.relative_to(case.folder).as_posix(): path.read_bytes() for path in case.folder.glob("chats/**/*.jsonl")
    }


recordings = generated_recordings | st.sampled_from(list(CASES.values())).map(read_case_input)


@settings(SEARCH_SETTINGS, max_examples=60)
@given(recordings, st.randoms(use_true_random=True), st.sampled_from([0.05, 0.3, 1]))
def test_no_injected_word_remains(files, rng, probability):
    injected = PrivateWordInjector(rng, probability).inject_into_files(files)
    copy = scrub_files(injected).files  # Also where the command would refuse to write it.
    assert PRIVATE.findall(b"\n".join([*map(str.encode, copy), *copy.values()])) == []
    with TemporaryDirectory() as temporary_directory:
        write_files(injected, source := Path(temporary_directory, "qz"))
        result = CliRunner().invoke(
            cases, ["add", str(source), "--to", f"{temporary_directory}/to", "--config", "none"]
        )
        assert (
            PRIVATE.findall(f"{result.output} {result.exception}".encode().replace(temporary_directory.encode(), b""))
            == []
        )
        assert PRIVATE.findall(read_names_and_contents(Path(temporary_directory, "to"))) == []


@settings(SEARCH_SETTINGS, max_examples=4)
@given(generated_recordings, st.randoms(use_true_random=True))
def test_no_injected_word_remains_after_shrinking(files, rng):
    with TemporaryDirectory() as temporary_directory:
        write_files(PrivateWordInjector(rng, 0.1).inject_into_files(files), source := Path(temporary_directory, "qz"))
        addition = add_cases(source, Path(temporary_directory, "to"), Function(make_mutant_converter("wrong-prompt")))
        addition_text = repr(addition).replace(temporary_directory, "").encode(errors="replace")
        assert PRIVATE.findall(addition_text + read_names_and_contents(Path(temporary_directory, "to"))) == []


@SEARCH_SETTINGS
@given(generated_recordings)
def test_generated_recordings_keep_their_structure(files):
    with TemporaryDirectory() as temporary_directory:
        write_files(files, Path(temporary_directory))
        addition = add_cases(Path(temporary_directory, "chats"), Path(temporary_directory, "to"))
        assert (bool(addition.added), addition.refusals) == (True, [])


def test_adjacent_fixed_texts_are_not_reported_as_a_leak(tmp_path):
    prompt = make_user_message("u", MARKERS_BY_NAME["init"].make_example("Please continue."))
    addition = add_cases(write_lines(tmp_path / "a.jsonl", [make_header(), prompt]), tmp_path / "to")
    assert (len(addition.added), addition.refusals) == (1, [])


def make_session_about(topic, time, count):
    cells = [[{"text": word, "bold": True} for word in f"{topic} | {topic} | other".split()]]
    call = make_call_entry(
        topic + "1", f"{topic} or {topic}", name=topic + "2", args={topic + "3": count}, resultDisplay=cells
    )
    session_id, root = hashlib.md5(topic.encode()).hexdigest(), f"/home/{topic}4"
    lines = [
        make_header(session_id, startTime=time, projectHash=hashlib.sha256(root.encode()).hexdigest()),
        make_user_message(topic + "5", f"Ask {topic}, and {topic[::-1]}", timestamp=time),
        make_reply(
            "g", [{"inlineData": {"mimeType": "image/png", "data": topic * 4}}], toolCalls=[call], timestamp=time
        ),
    ]
    return {f"chats/{topic}.jsonl": encode_jsonl(lines), ".project_root": root.encode()}


def test_copy_is_independent_of_private_values():
    """This shows that placeholders are not a cipher or a hash of the original."""
    first_copy = scrub_files(make_session_about("anna", "2027-03-04T05:06:07.000Z", 5551234))
    assert first_copy.files == scrub_files(make_session_about("bruno", "2026-11-30T23:59:59.000Z", 42)).files


@pytest.mark.parametrize(
    ("make_placeholder", "cause"),
    [
        (lambda _, value, **__: value, "a word that is not on the allow-list remains in line"),
        (lambda _, value, **__: "s99x", "the reference reads the message of line 3 differently"),
    ],
    ids=["a word is left", "two texts become one"],
)
def test_copy_that_fails_verification_is_not_written(tmp_path, monkeypatch, make_placeholder, cause):
    monkeypatch.setattr(PlaceholderFactory, "make_text", make_placeholder)
    file = write_lines(
        tmp_path / "a.jsonl", [make_header("1"), make_user_message("2", "qza"), make_user_message("3", "qzb")]
    )
    addition = add_cases(file, tmp_path / "to")
    (refusal,) = addition.refusals
    assert (cause in refusal, "qz" in refusal, (tmp_path / "to").exists()) == (True, False, False)
    assert str(file) in refusal
