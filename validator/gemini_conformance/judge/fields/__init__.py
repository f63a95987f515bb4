"""The policy of each attribute and claim (`table`), and predicates for values that the reference does not write."""
