"""Pair a candidate's entities with the expected ones. Errors are reported by the checks, not here."""
