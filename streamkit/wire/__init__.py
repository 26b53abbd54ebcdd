"""Bytes to events and back. The only code that knows chunk JSON."""
