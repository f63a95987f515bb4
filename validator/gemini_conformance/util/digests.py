"""Hashes."""

lazy import hashlib  # Most runs need no hash, and loading OpenSSL costs time and memory.


def compute_sha256(data: str | bytes) -> str:
    return hashlib.sha256(data.encode(errors="surrogatepass") if isinstance(data, str) else data).hexdigest()
