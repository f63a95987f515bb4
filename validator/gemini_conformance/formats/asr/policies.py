"""The field policies that need ASR's rules, gemini-cli's native keys or a shell parser."""

from functools import partial

from gemini_conformance.formats.asr import native_evidence as native
from gemini_conformance.formats.asr import rules
from gemini_conformance.formats.asr import vcs_claims as vcs
from gemini_conformance.formats.asr.fields import FIELD_NAMES, get_field_names, get_model_class
from gemini_conformance.judge.checks.effects import COMMIT
from gemini_conformance.judge.checks.extension import FUNCTION_PARTS, LISTED, NATIVE_FIELDS
from gemini_conformance.judge.checks.fields import NOT_RECORDED
from gemini_conformance.judge.checks.media import MEDIA_KEPT
from gemini_conformance.judge.checks.messages import DISPLAY_CONTENT
from gemini_conformance.judge.fields import policy
from gemini_conformance.judge.fields.policy import FieldPolicy, PolicyTable, delegate_to, require_derived, require_equal
from gemini_conformance.judge.fields.table import POLICIES
from gemini_conformance.model.entities import Entity, FileChange, Header, UnknownEntity, VcsAction
from gemini_conformance.model.parts import MediaPart, Part

_require_native = partial(require_equal, NATIVE_FIELDS, is_text=True)
_require_commit = partial(require_equal, COMMIT)
_allow_printed = partial(require_derived, NOT_RECORDED)

_EARLIER_COMMITS = _allow_printed(vcs.are_earlier_commits, "Full IDs of other commits, that a tool printed.")
_STATED_IN_CALL = "On another action, what the command or its output names."

ASR_POLICIES: PolicyTable = {
    Entity: {
        "record_type": delegate_to(rules.UNFAMILIAR),
        "segments": _require_native("", native.are_segments, "Or some of them, or of their fields."),
        "display_parts": require_equal(
            DISPLAY_CONTENT, "", native.is_content_repeated, "As ASR parts, native parts or a string."
        ),
        "function_parts": require_equal(
            FUNCTION_PARTS,
            "`functionParts`",
            native.are_function_parts,
            "Or with more or less of the call's own parts.",
            is_text=True,
        ),
        "display": _require_native("`ext.display`", native.is_result_display, "Also where it repeats another value."),
        "other_values": _require_native("`ext.also`", native.are_other_values, "Or some of them."),
        "native": _require_native(
            "`ext.native`",
            native.is_native_data,
            "Or with fewer fields, or with known ones of the same message beside them.",
        ),
    },
    Header: {
        "producer_method": require_equal(
            rules.PRODUCER_METHOD, "", lambda claim: claim.value not in ("native", "recorder"), "Or a vendor's value."
        ),
        "format_version": delegate_to(rules.SHAPE),
        "extensions": delegate_to(LISTED, "With any others."),
    },
    UnknownEntity: dict.fromkeys(FIELD_NAMES["approval"].values(), policy.require_absent(NOT_RECORDED)),
    FileChange: {"base_commit": _EARLIER_COMMITS},
    VcsAction: {
        "action": _require_commit("", vcs.is_amend_as_commit, "Or `commit` for an amend."),
        "subject": _require_commit("the subject", vcs.is_subject, _STATED_IN_CALL, is_text=True),
        "branch": _require_commit(
            "the branch", vcs.is_named_in_output, _STATED_IN_CALL, is_optional=True, is_text=True
        ),
        "remote": require_derived(COMMIT, vcs.is_named_in_output, _STATED_IN_CALL),
        "repository": require_derived(COMMIT, vcs.is_repository, "The directory that git ran in, or one above it."),
        "commit": _require_commit("", vcs.is_full_commit_id, "Or its full ID, if a tool printed that."),
        "commit_prefix": _require_commit("", vcs.is_commit_prefix, _STATED_IN_CALL),
        "head_after": _allow_printed(vcs.is_full_commit_id, "Its full ID, if a tool printed that."),
        "head_before parents": _EARLIER_COMMITS,
        "parent_count": require_derived(
            COMMIT, vcs.is_parent_count, "0 for a root commit, or else 1. With no statistics, more."
        ),
        "rewrites": _allow_printed(vcs.are_printed_commits, "Full IDs that a tool printed."),
        "pull_request": require_derived(COMMIT, vcs.is_pull_request, "What the output of `gh pr` names."),
    },
    Part: {
        "part_type": delegate_to(MEDIA_KEPT),
        "native": require_equal(NATIVE_FIELDS, "", native.is_native_data_of_part, "As on a record."),
    },
    MediaPart: {"resource_uri": policy.allow_any("The recording has none, and ASR demands one.")},
}


def get_field_policies(container: str) -> dict[str, FieldPolicy]:
    """Return the policy of each field path of `container`: a record type, or a part type such as "text part"."""
    policies = policy.resolve_policies(get_model_class(container), POLICIES, ASR_POLICIES)
    return {path: policies[name] for path, name in get_field_names(container).items()}
