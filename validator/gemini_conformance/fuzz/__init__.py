"""Generate recordings, and test a converter on them.

`generator` produces random `operations`. `harness` simulates them with a fake `recorder`, and tracks the
`ground_truth`. `search` runs a converter on the recordings, and shrinks a failure.
"""
