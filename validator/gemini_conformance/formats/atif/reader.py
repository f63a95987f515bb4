"""Convert an ATIF session to the session model."""

from functools import partial

from msgspec.structs import replace

from gemini_conformance.formats.asr.fields import EXTENSION_POINTER
from gemini_conformance.formats.asr.reader import read_entity
from gemini_conformance.formats.asr.screening import RecordScreen
from gemini_conformance.formats.asr.vocabulary import EXTENSION
from gemini_conformance.formats.atif import adaptation, checks
from gemini_conformance.formats.atif.records import Origin, RecordBuilder
from gemini_conformance.formats.atif.sessions import AtifSession
from gemini_conformance.judge.protocols import CandidateSession
from gemini_conformance.model.entities import Entity, Header, Revision
from gemini_conformance.model.positions import Location
from gemini_conformance.model.session import Session
from gemini_conformance.model.value_pool import ValuePool


def read_candidate(session: AtifSession, pool: ValuePool) -> CandidateSession:
    """Return the candidate without its credentials. Each entity has its `Origin` as the claim `atif_origin`."""
    builder, screen = RecordBuilder(session), RecordScreen()
    header_record, *records = builder.records
    if has_source_order := bool(records) and all(origin.seq is not None for _, origin in records):
        records.sort(key=lambda pair: pair[1].seq or 0)
    origins = [origin for _, origin in (header_record, *records)]
    numbered_records = screen.filter_records(enumerate((record for record, _ in (header_record, *records)), 1))
    header, *entities = (
        _set_origin(read_entity(record, Location("", order), pool), origins[order - 1])
        for order, record in numbered_records
    )
    assert isinstance(header, Header)

    extension_errors = builder.extension_errors
    for order, error in screen.extension_errors:
        origin, keys = origins[order - 1], error.json_pointer.removeprefix(EXTENSION_POINTER).split("/")[1:]
        extension_errors.append((origin.node.descend([*origin.extension_path, *keys]).location, error.message))
    losses = {*entity.claims.get("declared_losses", ()) for entity in (header, *entities)}
    losses |= {"redacted_content"} if builder.has_redactions else set()
    return CandidateSession(
        session.trunk.document.name,
        Session(header, entities, frozenset(losses)),
        is_intact=not extension_errors and all(item.document.is_intact for item in session.trajectories),
        leaking_orders=screen.leaking_lines,
        checks=checks.create_checks(session, extension_errors, screen.signature_lines, has_source_order),
        adapt_sessions=partial(adaptation.adapt_sessions, session),
        alternative_filters=adaptation.V1_FILTERS if session.trunk.is_v1 else (),
    )


def _set_origin[E: Entity](entity: E, origin: Origin) -> E:
    changes = {"location": origin.node.location, "claims": {**entity.claims, "atif_origin": origin}}
    if isinstance(entity, Revision):
        value_origin = Origin(origin.item, origin.node.descend(["value"]), ("_meta", EXTENSION))
        changes["value"] = _set_origin(entity.value, value_origin)
        changes["conflicting_value"] = entity.conflicting_value and _set_origin(entity.conflicting_value, value_origin)
    return replace(entity, **changes)
