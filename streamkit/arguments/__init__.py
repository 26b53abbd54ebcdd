"""Lenient JSON reading and conversion by schema, as pure functions."""
