"""Keeps the responses that later requests may refer to. All of it blocks, so an event loop calls it from a thread."""
