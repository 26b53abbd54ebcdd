"""Remembers a response's text as it was at each place in the pipeline."""

_COST_OF_A_RUN = 32


class TextLog:
    """A piece of text lives from the place where it enters to the place where a stage takes it.

    Place 0 is before the first stage, and place N is after the Nth. Most pieces live through all places, so one log
    with a span for each run of pieces costs much less than a copy of the text for each stage.
    """

    def __init__(self, room: int) -> None:
        self._room = room
        self._runs: list[tuple[int, int, bytearray]] = []
        self._first = self._last = -1
        # A string for each token would take fifteen times the memory.
        self._run = bytearray()

    @property
    def is_whole(self) -> bool:
        """Past its room the log keeps no more, so that an endless stream can still be read."""
        return self._room >= 0

    @property
    def room(self) -> int:
        """How much more text is sure to be kept."""
        return self._room - _COST_OF_A_RUN

    def add(self, text: str, first: int, last: int) -> None:
        self._room -= len(text)
        if self._room < 0 and self._runs:
            return
        if first != self._first or last != self._last:
            self._first, self._last, self._run = first, last, bytearray()
            self._runs.append((first, last, self._run))
            self._room -= _COST_OF_A_RUN
        self._run += text.encode("utf-8", "surrogatepass")

    def text_at(self, place: int) -> str:
        runs = (run for first, last, run in self._runs if first <= place <= last)
        return b"".join(runs).decode("utf-8", "surrogatepass")
