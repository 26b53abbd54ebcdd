"""The options that limit what a command may spend."""

from typing import Annotated

import typer

from streamkit.spending.budget import Budget

Tokens = Annotated[int | None, typer.Option(min=1, help="The budget in tokens: by default 2 million.")]
Dollars = Annotated[float | None, typer.Option(min=0, help="The budget in dollars: by default 5, if a price is known.")]


def budget_of(tokens: int | None, dollars: float | None, at_once: int) -> Budget:
    budget = Budget(at_once=at_once)
    budget.tokens = tokens or budget.tokens
    if dollars is not None:
        budget.dollars = dollars
    return budget
