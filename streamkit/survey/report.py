"""What `survey --json` prints."""

from msgspec import Struct

VERSION = 1


class Tally(Struct, kw_only=True):
    """How many outputs had one kind of notice, error or markup."""

    name: str
    outputs: int
    source: str
    """Where the shortest of them stands."""
    replay: str | None
    """The command that shows it, unless it could not be saved."""


class ModelSurvey(Struct, kw_only=True):
    model: str
    outputs: int
    clean: int = 0
    mended: int = 0
    newly_failed: int = 0
    already_failed: int = 0
    left: int = 0
    """Unchanged, but with a notice or unknown markup."""
    notices: list[Tally] = []
    errors: list[Tally] = []
    unknown_markup: list[Tally] = []


class SurveyReport(Struct, kw_only=True):
    version: int = VERSION
    outputs: int
    models: list[ModelSurvey]
    without_request: int
    assumed_tools: list[str]
    unreadable: int
    first_unreadable: list[str]
    interrupted: bool
