import pytest

from streamkit.testing import Reply

# For what does not depend on the event loop.
once = pytest.mark.parametrize("anyio_backend", ["asyncio"])


def calling(*calls, text=""):
    return Reply(text, calls=[(name, arguments[0] if arguments else {}) for name, *arguments in calls])
