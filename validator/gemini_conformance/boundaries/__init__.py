"""Boundary values, and the large cases that are generated from them at run time."""
