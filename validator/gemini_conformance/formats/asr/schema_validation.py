"""Validate single records against our JSON Schemas.

jsonschema-rs gives the verdict and the first error. jsonschema lists the other errors: it is far slower, but it finds
them one at a time, so it can be stopped.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import islice
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import jsonschema_rs
lazy import jsonschema

from gemini_conformance.findings import quote_value
from gemini_conformance.formats.asr.vocabulary import CORE_TYPES, EXTENSION
from gemini_conformance.util.jsonio import JsonObject, decode
from gemini_conformance.util.schema_input import sanitize_for_schema
from gemini_conformance.util.times import parse_timestamp

SCHEMAS = Path(__file__).with_name("schemas")
ASR_SCHEMA = "asr-0.1.schema.json"
EXTENSION_SCHEMA = "extension.schema.json"

_MAX_ERRORS_PER_RECORD = 50


class SchemaError(NamedTuple):
    message: str
    json_pointer: str


def find_asr_errors(record: JsonObject, *, first_only: bool = False) -> list[SchemaError]:
    record_type = record.get("type")
    definition = record_type if isinstance(record_type, str) and record_type in CORE_TYPES else "envelope"
    return [] if _is_valid(record, ASR_SCHEMA, definition) else _find_errors(record, ASR_SCHEMA, definition, first_only)


def find_extension_errors(record: JsonObject) -> list[SchemaError]:
    """Return the errors in the extension's fields of `record`, which must be valid ASR."""
    if "/" not in record["type"]:  # On a core record, the schema constrains only the extension's own object.
        meta = record.get("_meta", {})
        if EXTENSION not in meta or _is_valid(meta[EXTENSION], EXTENSION_SCHEMA, "fields"):
            return []
    return _find_errors(record, EXTENSION_SCHEMA, None, first_only=False)


def is_valid_part(value: Any) -> bool:
    return _is_valid(value, ASR_SCHEMA, "part")


def format_json_pointer(path: Iterable[str | int]) -> str:
    """Return the RFC 6901 pointer of a sequence of keys and indexes."""
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in path)


def _is_valid(value: Any, file_name: str, definition: str) -> bool:
    try:
        return _get_fast_validator(file_name, definition).is_valid(value)
    except ValueError:
        return False


def _find_errors(record: JsonObject, file_name: str, definition: str | None, first_only: bool) -> list[SchemaError]:
    try:
        first_errors = _find_first_error(record, file_name, definition)
    except ValueError:
        first_errors = _find_first_error(sanitize_for_schema(record), file_name, definition)
    if first_only or not first_errors:
        return first_errors
    raw_errors = _get_listing_validator(file_name, definition).iter_errors(sanitize_for_schema(record))
    errors: set[SchemaError] = set()
    for error in islice(raw_errors, _MAX_ERRORS_PER_RECORD):
        errors.update(_describe_error(str(error.validator), error.schema, error.instance, list(error.absolute_path)))
    return sorted(errors) or first_errors


def _find_first_error(record: JsonObject, file_name: str, definition: str | None) -> list[SchemaError]:
    try:
        _get_fast_validator(file_name, definition).validate(record)
    except jsonschema_rs.ValidationError as error:
        *schema_path, keyword = error.schema_path
        schema: Any = reduce(getitem, schema_path, _load_schema(file_name, definition))  # type: ignore[arg-type]
        instance = getattr(error.kind, "error", error).instance  # For an invalid key, the key and not its object.
        return _describe_error(str(keyword), schema, instance, error.instance_path)
    return []


@cache
def _load_schema(file_name: str, definition: str | None) -> JsonObject:
    schema: JsonObject = decode((SCHEMAS / file_name).read_bytes())
    return {"$ref": f"#/$defs/{definition}", "$defs": schema["$defs"]} if definition else schema


@cache
def _get_fast_validator(file_name: str, definition: str | None) -> jsonschema_rs.Draft202012Validator:
    return jsonschema_rs.Draft202012Validator(_load_schema(file_name, definition), validate_formats=True)


@cache
def _get_listing_validator(file_name: str, definition: str | None) -> jsonschema.protocols.Validator:
    def match_pattern(_: Any, regex: str, instance: Any, schema: Any) -> Iterator[jsonschema.ValidationError]:
        # In a schema, `$` matches only at the end. In Python it also matches before a final newline.
        if isinstance(instance, str) and not re.search(regex.replace("$", r"\Z"), instance):
            yield jsonschema.ValidationError(regex)

    formats = jsonschema.FormatChecker(())
    formats.checks("date-time")(lambda value: not isinstance(value, str) or parse_timestamp(value) is not None)
    validator_class = jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": match_pattern})  # type: ignore[no-untyped-call]
    return validator_class(_load_schema(file_name, definition), format_checker=formats)  # type: ignore[no-any-return]


def _describe_error(keyword: str, schema: Any, instance: Any, path: list[str | int]) -> list[SchemaError]:
    """Return one error for the failed `keyword` of `schema`, or one for each absent required field."""
    constraint, value = schema[keyword], quote_value(instance)
    pointer = format_json_pointer(path)
    prefix = f"At {pointer}" if pointer else "In the record"
    match keyword:
        case "required":
            return [SchemaError(f"{prefix}: needs {key}.", pointer) for key in constraint if key not in instance]
        case "pattern" | "format":
            cause = f"{value} must be {schema['description']}"
        case "not":
            cause = schema["description"]
        case "anyOf":
            cause = "needs " + ", or ".join(" and ".join(option["required"]) for option in constraint)
        case "type":
            cause = f"{value} must be of type {constraint if isinstance(constraint, str) else ' or '.join(constraint)}"
        case "const":
            cause = f"{value} must be {quote_value(constraint)}"
        case "enum":
            cause = f"{value} must be {' or '.join(map(quote_value, constraint))}"
        case "minimum":
            cause = f"{value} must be at least {constraint}"
        case "minLength" | "minItems" if constraint == 1:
            cause = "must not be empty"
        case "maxLength":
            cause = f"{value} is longer than {constraint} characters"
        case _:
            cause = f"{value} must meet {keyword} {quote_value(constraint)}"
    return [SchemaError(f"{prefix}: {cause}.", pointer)]
