"""Limits on what runs may spend."""

from enum import Enum
from typing import Literal

import anyio

from streamkit.spending.ledger import Totals


class _Default(Enum):
    DOLLARS = 5.0


class Budget:
    """For one run, or shared by many. A run that reaches a limit pauses; raise the limit, and it can go on.

    By default it allows 5 dollars where a price is known. A limit in dollars that is set needs a price.
    """

    def __init__(
        self,
        *,
        steps: int | None = None,
        tokens: int | None = 2_000_000,
        dollars: float | _Default | None = _Default.DOLLARS,
        at_once: int = 2,
    ) -> None:
        self.steps, self.tokens, self._dollars = steps, tokens, dollars
        if at_once < 1 or not all(limit is None or limit >= 0 for limit in (steps, tokens, self.dollars)):
            raise ValueError("A budget's limits cannot be below zero, and at_once must be above it.")
        self.spent = Totals()
        self.steps_taken = 0
        self._turns = anyio.Semaphore(at_once)

    @property
    def dollars(self) -> float | None:
        return self._dollars.value if isinstance(self._dollars, _Default) else self._dollars

    @dollars.setter
    def dollars(self, limit: float | None) -> None:
        self._dollars = limit

    def _limits(self) -> dict[str, float | None]:
        dollars = {} if isinstance(self._dollars, _Default) else {"dollars": self._dollars}
        return {"steps": self.steps, "tokens": self.tokens, **dollars}

    def _reached(self, tokens: int, dollars: float | None) -> Literal["steps", "tokens", "dollars"] | None:
        """The limit that a request would pass by its input alone."""
        if dollars is None and isinstance(self._dollars, int | float):
            raise ValueError(
                "The budget has a limit in dollars, but the model's price is not known. "
                "Pass Client(price=Price(...)), install the `prices` extra, or limit tokens instead."
            )
        if self.steps is not None and self.steps_taken >= self.steps:
            return "steps"
        if self.tokens is not None and self.spent.tokens + tokens > self.tokens:
            return "tokens"
        return (
            "dollars" if self.dollars is not None and self.spent.known_dollars + (dollars or 0) > self.dollars else None
        )
