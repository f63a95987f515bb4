"""Adapters run other tools and translate their output to ASR, without judging or repairing it."""
