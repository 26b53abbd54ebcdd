"""Imports that need an optional extra."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(ImportError):
    pass


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as missing:
        # The name `streamkit` on the package index is another project's.
        raise MissingExtra(
            f"This needs {missing.name}, from streamkit's `{extra}` extra. "
            f"In streamkit's checkout, run: pip install '.[{extra}]'"
        ) from missing
