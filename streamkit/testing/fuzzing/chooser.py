"""Every choice that a generator makes, so that a seed, a list of numbers or Hypothesis can drive it."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Chooser:
    """Lower numbers give simpler streams, which is what shrinking relies on."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self._below = below
        self.choices: list[int] = []

    @classmethod
    def seeded(cls, seed: object) -> "Chooser":
        return cls(random.Random(str(seed)).randrange)

    @classmethod
    def repeating(cls, choices: Iterable[int]) -> "Chooser":
        waiting = iter(choices)
        return cls(lambda count: min(next(waiting, 0), count - 1))

    def below(self, count: int) -> int:
        choice = self._below(count)
        self.choices.append(choice)
        return choice

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def flip(self) -> bool:
        return bool(self.below(2))

    def some(self, draw: Callable[[], T], most: int, least: int = 0) -> list[T]:
        return [draw() for _ in range(least + self.below(most - least + 1))]


def shrink(choices: list[int], still_fails: Callable[[list[int]], bool], attempts: int = 3000) -> list[int]:
    """Drop and lower choices for as long as the failure stays."""
    before = None
    while choices != before:
        before = choices
        for width in (16, 4, 2, 1):
            for start in reversed(range(len(choices))):
                head, block, tail = choices[:start], choices[start : start + width], choices[start + width :]
                for smaller in ([], [0] * len(block), [choice // 2 for choice in block]):
                    if smaller == block:
                        continue
                    attempts -= 1
                    if attempts <= 0:
                        return choices
                    if still_fails([*head, *smaller, *tail]):
                        choices = [*head, *smaller, *tail]
                        break
    return choices
