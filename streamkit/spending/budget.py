"""Limits on what runs may spend."""

import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from enum import Enum
from typing import NamedTuple

from streamkit.spending.ledger import Entry, Totals
from streamkit.spending.turns import Turns


class _Default(Enum):
    DOLLARS = 5.0


class Spent(Exception):
    """A budget does not allow the next request. Its argument names the limit."""


class _Claim(NamedTuple):
    steps: int
    tokens: int
    dollars: float


class Budget:
    """For one run, or shared by many, in any threads. A run that reaches a limit pauses until that is raised.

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
        """The tokens and dollars that have been charged to it."""
        self.steps_taken = 0
        """How many steps have been charged to it."""
        self._charged_runs: set[str] = set()
        self._in_flight: list[_Claim] = []
        self._turns = Turns(at_once)
        self._lock = threading.Lock()

    @property
    def dollars(self) -> float | None:
        """The limit in dollars, or None for no limit."""
        return self._dollars.value if isinstance(self._dollars, _Default) else self._dollars

    @dollars.setter
    def dollars(self, limit: float | None) -> None:
        self._dollars = limit


class Account:
    """How a run draws on a budget. These methods are not on `Budget`, since its users need none of them."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def limits(self) -> dict[str, float | None]:
        """The arguments for a budget with the same limits."""
        budget = self.budget
        dollars = {} if isinstance(budget._dollars, _Default) else {"dollars": budget._dollars}
        return {"steps": budget.steps, "tokens": budget.tokens, **dollars}

    def turn(self) -> AbstractAsyncContextManager[None]:
        return self.budget._turns.take()

    def admit(self, run_id: str, steps: int, entries: list[Entry]) -> None:
        """Charge what a run has spent elsewhere, once."""
        with (budget := self.budget)._lock:
            if run_id not in budget._charged_runs:
                budget._charged_runs.add(run_id)
                budget.steps_taken += steps
                for entry in entries:
                    budget.spent.add(entry)

    def charge(self, entry: Entry) -> None:
        with self.budget._lock:
            self.budget.spent.add(entry)

    @contextmanager
    def claim(self, steps: int, tokens: int, dollars: float | None) -> Iterator[None]:
        """Set a request's input aside while it runs, and count its steps if it ends well. Raises `Spent`."""
        budget = self.budget
        if dollars is None and isinstance(budget._dollars, int | float):
            raise ValueError(
                "The budget has a limit in dollars, but the model's price is not known. "
                "Limit tokens instead, install the `prices` extra, or in code pass Client(price=Price(...))."
            )
        claim, limits = _Claim(steps, tokens, dollars or 0), (budget.steps, budget.tokens, budget.dollars)
        with budget._lock:
            spent = (budget.steps_taken, budget.spent.tokens, budget.spent.known_dollars)
            for name, limit, *amounts in zip(claim._fields, limits, spent, claim, *budget._in_flight, strict=True):
                if limit is not None and sum(amounts) > limit:
                    raise Spent(name)
            budget._in_flight.append(claim)
        taken = 0
        try:
            yield
            taken = steps
        finally:
            with budget._lock:
                budget._in_flight.remove(claim)
                budget.steps_taken += taken
