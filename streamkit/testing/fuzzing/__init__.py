"""Streams that start from a known truth. Nothing here shares code with the parsers that it tests."""
