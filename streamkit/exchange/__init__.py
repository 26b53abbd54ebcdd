"""One response from bytes to events and back to bytes, without I/O."""
