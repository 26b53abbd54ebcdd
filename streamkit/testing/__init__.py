"""Tools for testing programs and stages that use streamkit. `streamkit.testing.strategies` has Hypothesis's part."""

from streamkit.testing.checking import LawBroken, check_laws
from streamkit.testing.fuzzing.scenario import Expected, Scenario
from streamkit.testing.replies import Reply
from streamkit.testing.server import ScriptedServer

__all__ = ["Expected", "LawBroken", "Reply", "Scenario", "ScriptedServer", "check_laws"]
