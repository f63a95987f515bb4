"""Find the features of a case, and the lines that have them."""

import difflib
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

from gemini_conformance.formats.asr.reader import read_session
from gemini_conformance.judge.json_values import iter_leaves, iter_objects
from gemini_conformance.native.framing import read_frames
from gemini_conformance.suite.cases import Case
from gemini_conformance.suite.features.meaning import CASE_FEATURES, ENTITY_FEATURES, SESSION_FEATURES
from gemini_conformance.suite.features.structure import FILE_FEATURES, LINE_FEATURES, OBJECT_FEATURES
from gemini_conformance.suite.features.subjects import Feature, RecordingFile
from gemini_conformance.suite.features.values import SCALAR_FEATURES, STRING_FEATURES
from gemini_conformance.suite.recording_guard import list_recordings
from gemini_conformance.util.errors import SetupError
from gemini_conformance.util.jsonio import JsonObject, NotJsonError, decode

FEATURES = {
    feature.name: feature
    for table in (FILE_FEATURES, LINE_FEATURES, OBJECT_FEATURES, ENTITY_FEATURES, SESSION_FEATURES, CASE_FEATURES)
    for feature in table
} | {feature.name: feature for feature in STRING_FEATURES + SCALAR_FEATURES}
VALUE_FEATURE_NAMES = frozenset(feature.name for feature in STRING_FEATURES + SCALAR_FEATURES)

type FeatureLines = dict[str, set[tuple[str, int | None]]]
"""By feature name, each `(file name, line)` that has it. The line is None for a legacy document or a whole file."""

_SAMPLE_LENGTH = 1 << 14
"""How much of each end of a long string is searched."""


def get_feature(name: str) -> Feature:
    """Raises SetupError, with the nearest names, if `name` is unknown."""
    if name not in FEATURES:
        nearest_names = [other for other in FEATURES if name in other] or difflib.get_close_matches(
            name, FEATURES, 3, 0
        )
        raise SetupError(f"There is no feature {name}. Did you mean {', '.join(nearest_names[:12])}?")
    return FEATURES[name]


def find_features(case: Case) -> FeatureLines:
    found: FeatureLines = defaultdict(set)

    def add(names: Iterable[str], file: str = "", line: int | None = None) -> None:
        location = file.rpartition("/")[2], line
        for name in names:
            found[name].add(location)

    directory, inspect_frame = case.folder, cache(_inspect_frame)  # A journal repeats many lines.
    paths = frozenset(PurePosixPath(name) for name in list_recordings(directory) if (directory / name).is_file())
    for path in paths:
        data, records = (directory / path).read_bytes(), []
        for _, line, frame in read_frames(BytesIO(data), 0, len(data), 1):
            record, names = inspect_frame(frame)
            if record is not None:
                records.append(record)
                add(names, path.name, None if "messages" in record else line)
        add(_match(FILE_FEATURES, RecordingFile(path, data, records, paths)), path.name)

    sessions = [read_session(records) for records in case.read_expected_sessions()]
    add(_match(CASE_FEATURES, sessions))
    for session in sessions:
        add(_match(SESSION_FEATURES, session))
        for entity in (session.header, *session.entities):
            add(_match(ENTITY_FEATURES, entity), entity.position.segment, entity.position.line)
    return dict(found)


def _inspect_frame(frame: bytes) -> tuple[JsonObject | None, set[str]]:
    """Return the record in `frame`, if it is an object, and its features."""
    with suppress(NotJsonError):
        if isinstance(record := decode(frame.removeprefix(BOM_UTF8)), dict):
            names = find_value_features(record).union(_match(LINE_FEATURES, frame))
            return record, names.union(*(_match(OBJECT_FEATURES, fields) for fields in iter_objects(record)))
    return None, set()


def find_value_features(record: Any) -> set[str]:
    """Return the features of the scalars within `record`."""
    names: set[str] = set()
    for value in iter_leaves(record):
        if isinstance(value, str):
            names.update(_match_string(value[:_SAMPLE_LENGTH] + value[_SAMPLE_LENGTH:][-_SAMPLE_LENGTH:]))
        else:
            names.update(_match(SCALAR_FEATURES, value))
    return names


@lru_cache(1024)
def _match_string(text: str) -> list[str]:
    return _match(STRING_FEATURES, text)


def _match(features: Iterable[Feature], subject: Any) -> list[str]:
    return [feature.name for feature in features if feature.is_present(subject)]
