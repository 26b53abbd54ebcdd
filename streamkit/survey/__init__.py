"""Sums up what streamkit would do to the outputs that a user has logged."""
