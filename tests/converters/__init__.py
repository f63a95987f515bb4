"""The reference converter with small changes: mutants that the judge must fail, and valid variations that pass."""
