"""Limits on what runs may spend."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from typing import NamedTuple

import anyio

from streamkit.spending.ledger import Entry, Totals


class _Default(Enum):
    DOLLARS = 5.0


class Spent(Exception):
    """A budget does not allow the next request. Its argument names the limit."""


class _Claim(NamedTuple):
    steps: int
    tokens: int
    dollars: float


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
        self._charged_runs: set[str] = set()
        self._in_flight: list[_Claim] = []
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

    def _admit(self, run_id: str, steps: int, entries: list[Entry]) -> None:
        """Charge what a run has spent elsewhere, once."""
        if run_id not in self._charged_runs:
            self._charged_runs.add(run_id)
            self.steps_taken += steps
            for entry in entries:
                self.spent.add(entry)

    @contextmanager
    def _claiming(self, steps: int, tokens: int, dollars: float | None) -> Iterator[None]:
        """Sets a request's input aside while it runs. Raises `Spent` if that would pass a limit."""
        if dollars is None and isinstance(self._dollars, int | float):
            raise ValueError(
                "The budget has a limit in dollars, but the model's price is not known. "
                "Limit tokens instead, install the `prices` extra, or in code pass Client(price=Price(...))."
            )
        claim = _Claim(steps, tokens, dollars or 0)
        spent = (self.steps_taken, self.spent.tokens, self.spent.known_dollars)
        for name, limit, *amounts in zip(
            claim._fields, (self.steps, self.tokens, self.dollars), spent, claim, *self._in_flight, strict=True
        ):
            if limit is not None and sum(amounts) > limit:
                raise Spent(name)
        self._in_flight.append(claim)
        try:
            yield
        finally:
            self._in_flight.remove(claim)
