"""The pipeline around any ASGI app, as in `vllm serve MODEL --middleware streamkit.asgi.Middleware`."""

from streamkit.asgi.middleware import Middleware

__all__ = ["Middleware"]
