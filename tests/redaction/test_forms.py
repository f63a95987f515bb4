"""In tool output, the secret is replaced and nothing else changes."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gemini_conformance.redaction import MARKER, find_keywords, redact, redact_text
from gemini_conformance.util.jsonio import encode
from tests.redaction.forms import load_forms, load_lookalikes

FORMS = load_forms()
LOOKALIKES = load_lookalikes()


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_only_the_secret_is_replaced(form):
    redacted = redact_text(form.text)
    assert MARKER.split(redacted) == [form.before, form.after]
    assert find_keywords(encode(form.text))
    assert redact_text(redacted) == redacted


def test_secrets_are_found_in_text_that_was_encoded_as_json():
    missed = [form.name for form in FORMS if form.is_leaked_in(redact_text(json.dumps({"output": form.text})))]
    assert missed == []
    assert [form.name for form in FORMS if not find_keywords(encode(json.dumps(form.text)))] == []


def test_secrets_are_found_among_other_lines():
    texts = ["naïve \ud83d text", *LOOKALIKES.values(), *(form.text for form in FORMS if "-----" not in form.text)]
    assert redact_text("\n$ ls\n".join(texts)).split("\n$ ls\n") == list(map(redact_text, texts))


@pytest.mark.parametrize("name", LOOKALIKES)
def test_lookalike_is_unchanged(name):
    assert redact_text(LOOKALIKES[name]) == LOOKALIKES[name]


@pytest.mark.parametrize("key", ["password", "DB_PASSWORD", "apiKey", "X-Auth-Token", "Authorization", "client_secret"])
def test_field_key_identifies_secret(key):
    fields = {key: FORMS[0].secret.replace("!", "") + "Zq8xW2k9"}
    assert find_keywords(encode(fields))
    assert MARKER.fullmatch(redact(fields)[key])


PIECES = [piece for form in FORMS for piece in form[1:]] + ["\n", "\t", '"', "\\", "é", "\u2028", "\ud83d", " ", "\x1b"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=2, max_size=5).map("".join), st.sampled_from(["text", "password"]))
def test_keyword_prefilter_has_no_false_negatives(text, key):
    assert find_keywords(encode({key: text})) or redact({key: text}) == {key: text}


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES + [form.text + "\n" for form in FORMS]), min_size=2, max_size=5).map("".join))
@example('API_KEY = "b86ab285941f1203cb4bbdb691e27327"\n\nURL = "http://localhost"\nMILL_TOKEN = "grind_wheat_2031"\n')
def test_redaction_is_idempotent(text):
    redacted = redact_text(text)
    assert redact_text(redacted) == redacted


@pytest.mark.parametrize("text", ["数据库密码是 {}", "пароль: {}", "Das Passwort für den Server lautet {}"])
def test_password_is_found_in_text_that_is_not_ascii(text):
    assert find_keywords(encode(text.format("mapleHarbor6193")))
    assert redact_text(text.format("mapleHarbor6193")) == text.format("[REDACTED:password]")


def test_scanning_is_thread_safe():
    text = "x " * 50_000 + FORMS[0].text
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(redact_text, [text] * 40)) == {redact_text(text)}


@pytest.mark.parametrize(("template", "length"), [("SECRET_KEY = 'django-insecure-{}'", 50), ('password = "{}"', 24)])
def test_generated_password_with_symbols_is_found(template, length):
    generator = Random(0)
    alphabet = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)"
    secrets = ["".join(generator.choices(alphabet, k=length)) for _ in range(100)]
    assert sum(secret[5:13] in redact_text(template.format(secret)) for secret in secrets) <= 5
