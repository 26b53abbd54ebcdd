"""What a remedy is, and what one refusal makes of it."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass

from streamkit.events import Notice
from streamkit.request import Request

Learnt = Mapping[str, Hashable]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Remedy:
    """How to change a request that a server has refused in certain words.

    It is used only if the refusal has the wording and `change` really changes the request.
    """

    name: str
    """A short name, for notices and reports."""
    wording: str
    """A regular expression that is searched for in the server's message."""
    change: Callable[..., Request]
    """Takes the `Request` and gives the one to send. The wording's named groups come as keyword arguments."""
    notice: str
    """What was changed, as a clause such as `top_k was left out`."""
    cure: str = ""
    """A sentence that tells the operator how to make the remedy needless."""
    cause: Callable[[Request], bool] | None = None
    """What must be true of a request for the remedy to apply, where `change` does not check that itself."""
    learn: Callable[[str, Request], Learnt | None] | None = None
    """Takes the message and the refused request, and gives `change`'s keyword arguments in place of the groups.

    It gives None if this refusal has no remedy after all.
    """
    is_remembered: bool = True
    """Whether later requests get the change before they are first sent. Say False if it depends on the prompt."""

    def __post_init__(self) -> None:
        try:
            pattern = re.compile(self.wording)
        except re.error as fault:
            raise ValueError(f"The wording of the remedy {self.name!r} is no regular expression: {fault}.") from fault
        if pattern.search(""):
            raise ValueError(f"The wording of the remedy {self.name!r} fits every refusal. Give the server's words.")
        if not callable(self.change):
            raise TypeError(f"The change of the remedy {self.name!r} must be a function from a Request to a Request.")


@dataclass(frozen=True, slots=True)
class Fit:
    """A remedy, with what it has learnt from a refusal, such as the levels that the server takes."""

    remedy: Remedy
    learnt: tuple[tuple[str, Hashable], ...] = ()

    @property
    def name(self) -> str:
        return self.remedy.name

    @property
    def cure(self) -> str:
        """For the operator's log."""
        return self.remedy.cure or "Change the server or the client, so that such a request is accepted."

    @property
    def is_remembered(self) -> bool:
        return self.remedy.is_remembered

    @property
    def notice(self) -> Notice:
        """It leaves out the cure, since it is logged for every request and the operator is told the cure once."""
        advice = "No action is needed, but `streamkit check` shows how to cure the cause."
        message = f"The request was fitted to the server ({self.name}): {self.remedy.notice}. {advice}"
        return Notice("fitted_request", message)

    def apply(self, request: Request) -> Request:
        """The changed request, or the very same one if the cause is not in it."""
        if self.remedy.cause and not self.remedy.cause(request):
            return request
        try:
            changed = self.remedy.change(request, **dict(self.learnt))
        except RecursionError:  # what is nested so deeply is the server's to refuse
            return request
        if not isinstance(changed, Request):
            raise TypeError(f"The remedy {self.name!r} must give a Request. Return `request.replace(...)`.")
        return request if changed.body == request.body else changed
