"""Rebuild each segment's surviving message IDs from ASR records that use the extension."""

from collections.abc import Iterable

from gemini_conformance.formats.asr.reader import read_entity
from gemini_conformance.model.positions import Location
from gemini_conformance.model.replay import replay_histories
from gemini_conformance.model.value_pool import ValuePool
from gemini_conformance.util.jsonio import JsonObject


def surviving_history(records: Iterable[JsonObject]) -> dict[str, list[str]]:
    """Return, for each segment of one session, the message IDs that gemini-cli would load, in order."""
    pool, location = ValuePool(), Location("", 0)
    envelopes = ({key: record.get(key) for key in ("type", "id", "_meta")} for record in records)
    return replay_histories(read_entity(envelope, location, pool) for envelope in envelopes)
