"""Tools for testing programs and stages that use streamkit."""

from streamkit.testing.replies import Reply
from streamkit.testing.server import ScriptedServer

__all__ = ["Reply", "ScriptedServer"]
