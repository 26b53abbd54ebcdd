"""Requests that fit the model and its server."""
