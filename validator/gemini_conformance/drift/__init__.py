"""Detect differences from the pinned writer, in recordings or in a gemini-cli release."""
