"""Mutation testing of the corpus: which bugs in the example converter does the default run catch?"""
