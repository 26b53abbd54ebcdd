"""Limits on what runs may spend."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

from streamkit.advice import advice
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

    A limit in dollars needs a price. Only the default of 5 does without one, and only for a model on your own server.
    """

    def __init__(
        self,
        *,
        steps: int | None = None,
        tokens: int | None = 2_000_000,
        dollars: float | Decimal | _Default | None = _Default.DOLLARS,
        at_once: int = 2,
    ) -> None:
        self.steps, self.tokens = steps, tokens
        self._dollars = dollars if isinstance(dollars, _Default) else _as_limit(dollars)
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
    def dollars(self, limit: float | Decimal | None) -> None:
        self._dollars = _as_limit(limit)


def _as_limit(dollars: float | Decimal | None) -> float | None:
    return None if dollars is None or dollars == math.inf else float(dollars)


class Account:
    """How a run draws on a budget. These methods are not on `Budget`, since its users need none of them."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def limits(self) -> dict[str, float | None]:
        """The arguments for a budget with the same limits."""
        budget = self.budget
        dollars = {} if isinstance(budget._dollars, _Default) else {"dollars": budget._dollars}
        return {"steps": budget.steps, "tokens": budget.tokens, **dollars}

    @property
    def turns(self) -> Turns:
        return self.budget._turns

    def do_without_a_price(self, *, is_hosted: bool) -> None:
        """Raises `ValueError` if a limit in dollars could then not be held."""
        limit = self.budget._dollars
        if limit is None or (isinstance(limit, _Default) and not is_hosted):
            return
        remedy = advice(
            "Install the `prices` extra, or pass {price}. To do without the limit, pass {no_dollar_limit}.",
            "Install the `prices` extra. To do without the limit, pass {dollars} inf.",
            "Install the `prices` extra.",
        )
        raise ValueError(
            f"The budget allows {self.budget.dollars:g} dollars, but the model's price is not known. {remedy}"
        )

    def admit(self, run_id: str, steps: int, entries: list[Entry]) -> None:
        """Charge what a run has spent elsewhere, once."""
        budget = self.budget
        with budget._lock:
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
