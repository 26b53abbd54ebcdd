"""Every choice that a generator makes, so that a seed, a list of numbers or Hypothesis can drive it."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Lower numbers give simpler streams, which is what shrinking relies on."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self._below = below
        self.rolls: list[int] = []

    @classmethod
    def seeded(cls, seed: object) -> "Dice":
        return cls(random.Random(str(seed)).randrange)

    @classmethod
    def loaded(cls, rolls: Iterable[int]) -> "Dice":
        waiting = iter(rolls)
        return cls(lambda sides: min(next(waiting, 0), sides - 1))

    def below(self, sides: int) -> int:
        self.rolls.append(roll := self._below(sides))
        return roll

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def flip(self) -> bool:
        return bool(self.below(2))

    def some(self, draw: Callable[[], T], most: int, least: int = 0) -> list[T]:
        return [draw() for _ in range(least + self.below(most - least + 1))]


def shrink(rolls: list[int], still_fails: Callable[[list[int]], bool], attempts: int = 3000) -> list[int]:
    """Drop and lower rolls for as long as the failure stays."""
    before = None
    while rolls != before:
        before = rolls
        for width in (16, 4, 2, 1):
            for start in reversed(range(len(rolls))):
                head, block, tail = rolls[:start], rolls[start : start + width], rolls[start + width :]
                for smaller in ([], [0] * len(block), [roll // 2 for roll in block]):
                    if smaller != block and (attempts := attempts - 1) > 0 and still_fails([*head, *smaller, *tail]):
                        rolls = [*head, *smaller, *tail]
                        break
    return rolls
