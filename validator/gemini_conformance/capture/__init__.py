"""Record scenarios with the real gemini-cli, against a scripted mock model."""
