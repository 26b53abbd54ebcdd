"""Another name for `streamkit.live`, for scripts that import its modules by this one."""

from streamkit import live

__path__ = live.__path__
