"""The baseline: a converter's recorded result on each case, against which regressions are detected."""
