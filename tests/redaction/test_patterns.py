import pytest

from gemini_conformance.redaction import find_keywords, redact, redact_text
from gemini_conformance.util.jsonio import encode

RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL" * 3
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\nAA==\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        pytest.param("id=", "AKIA" + "IOSFODNN7EXAMPLE", ";", id="aws-key-id"),
        pytest.param("aws_secret_access_key = ", RANDOM[:40], "\n", id="aws-secret"),
        pytest.param("AccountKey=", RANDOM[:86] + "==", ";", id="azure-key"),
        pytest.param("GEMINI_API_KEY=", "AIza" + RANDOM[:35], "\n", id="google-key"),
        pytest.param("", "ya29." + RANDOM, "", id="google-token"),
        pytest.param("token: ", "ghp_" + RANDOM[:36], "", id="github-token"),
        pytest.param("", "github_pat_" + RANDOM[:82], "", id="github-pat"),
        pytest.param("", "glpat-" + RANDOM[:20], "", id="gitlab"),
        pytest.param("", "xoxb-" + "1234567890-" + RANDOM[:24], "", id="slack"),
        pytest.param("'", "sk_live_" + RANDOM[:24], "'", id="stripe"),
        pytest.param('"', "sk-ant-api03-" + RANDOM, '"', id="anthropic"),
        pytest.param(" ", "sk-" + RANDOM[:48], " ", id="openai"),
        pytest.param("_authToken=", "npm_" + RANDOM[:36], "", id="npm"),
        pytest.param("", f"eyJ{RANDOM[:20]}.eyJ{RANDOM[:30]}.{RANDOM[:43]}", "", id="jwt"),
        pytest.param("Authorization: Bearer ", RANDOM[:40], "'", id="bearer"),
        pytest.param("postgres://app:", "hunter2", "@db.example.com/app", id="url-password"),
        pytest.param("-H 'Authorization: Basic ", "YWxpY2U6aHVudGVyMg==", "'", id="basic"),
        pytest.param("GROQ_API_KEY=", "gsk_" + RANDOM[:52], "", id="groq"),
        pytest.param("", "xai-" + RANDOM[:80], "", id="xai"),
        pytest.param("", f"SG.{RANDOM[:22]}.{RANDOM[:43]}", "", id="sendgrid"),
        pytest.param("redis://:", "hunter2", "@localhost", id="url-without-user"),
        pytest.param("redis://app:", "hun@ter2", "@localhost?name=a@b", id="at-in-password"),
        pytest.param("smtp://me@example.com:", "%24hunter2", "@mail.example.com", id="at-in-user"),
        pytest.param("https://", "ghp_" + RANDOM[:36], "@github.com/a/b", id="token-as-user"),
        pytest.param("'a\\n", "ghp_" + RANDOM[:36], "'", id="after-escaped-line-end"),
        pytest.param("\x1b[32m", "sk-" + RANDOM[:48], "\x1b[0m", id="in-colour"),
        pytest.param("\x1b[01;31m\x1b[K", "AKIA" + "IOSFODNN7EXAMPLE", "", id="after-erase-code"),
        pytest.param("\\u003d", "AIza" + RANDOM[:35], "", id="after-unicode-escape"),
        pytest.param("?next=token%3D", f"eyJ{RANDOM[:20]}.eyJ{RANDOM[:30]}.{RANDOM[:43]}", "", id="url-encoded"),
        pytest.param('"refresh_token": "', "1//0g" + RANDOM, '"', id="refresh-token"),
        pytest.param("AWS_SESSION_TOKEN=", "IQoJb3JpZ2lu" + RANDOM * 3 + "==", "\n", id="aws-session-token"),
        pytest.param("", "xapp-" + "1-A0123456789-" + RANDOM[:64], "", id="slack-app"),
        pytest.param("https://hooks.slack.com/services/" + "T0000/B0000/", RANDOM[:24], "", id="slack-webhook"),
        pytest.param("authorization: bearer ", RANDOM[:40], "", id="lower-case-bearer"),
        pytest.param("-", PEM.replace("\n", "\n-"), "\n+new", id="key-in-a-diff"),
        pytest.param("     1\t", PEM.replace("\n", "\n     2\t"), "\nnext line", id="key-with-line-numbers"),
        pytest.param(
            "",
            PEM.partition("\nAA==")[0].replace("\n", "\nkeys/a.pem:2:"),
            "\n... [truncated]",
            id="key-in-grep-output",
        ),
        pytest.param('key = "', PEM.replace("\n", '\\n" +\n    "'), '";', id="key-in-joined-strings"),
        pytest.param("", PEM.replace("\n", "\\\\n"), "", id="key-escaped-twice"),
        pytest.param("", PEM.replace("\n", ""), "", id="key-on-one-line"),
        pytest.param("key:\n", PEM, "\nnext line", id="key"),
        pytest.param('{"private_key":"', PEM.replace("\n", "\\n"), '\\n"}', id="key-in-json"),
        pytest.param("", PEM.partition("\nAA==")[0], "\n... [truncated]", id="key-cut-off"),
    ],
)
def test_only_the_secret_is_replaced(before, secret, after):
    text = before + secret + after
    redacted = redact_text(text)
    assert find_keywords(encode(text))
    assert redacted.removeprefix(before).removesuffix(after).startswith("[REDACTED:")
    assert redacted == before + redacted[len(before) : redacted.index("]", len(before)) + 1] + after
    assert redact_text(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "token = get_token()",
        'password = os.environ["PASSWORD"]',
        "https://example.com:8080/a@b",
        "https://${USER}:${PASSWORD}@example.com",
        "ssh://git@example.com:22/repo",
        "Authorization: Bearer $TOKEN",
        "Authorization: Basic authentication is off",
        "http://localhost:3000?email=me@example.com",
        "docker://ubuntu:24.04@sha256:0024d24f",
        "git+ssh://git@example.com:repo.git@v1",
        "postgres://%s:%s@db",
        f'HEAD = "-----BEGIN PRIVATE KEY-----"\nSUM = "{"0024d24f" * 8}"\nTAIL = "-----END PRIVATE KEY-----"',
        "task-" + RANDOM,
        'if line == "-----BEGIN PRIVATE KEY-----": return parse(line)',
        "npm_config_cache and hf_hub_download",
        "commit 0024d24f1e3a5b7c9d0e2f4a6b8c0d1e3f5a7b9c",
    ],
    ids=lambda text: text[:40],
)
def test_ordinary_code_is_unchanged(text):
    assert redact_text(text) == text


def test_secret_is_identified_by_its_key():
    fields = {"SecretAccessKey": RANDOM[:40], "Authorization": "Basic YWxpY2U6aHVudGVyMg==", "cacheKey": RANDOM[:40]}
    assert redact(fields) == {
        "SecretAccessKey": "[REDACTED:aws-secret-key]",
        "Authorization": "Basic [REDACTED:basic-credentials]",
        "cacheKey": RANDOM[:40],
    }


def test_media_data_is_not_redacted():
    image = {"type": "image", "mimeType": "image/png", "data": "/AKIA" + "IOSFODNN7EXAMPLE/AA"}
    assert redact([image]) == [image]
