"""The tools that a request declares, and which of them a written name means."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any

from streamkit.jsontext import Json, as_dict, as_str

NAMESPACES = ("functions.", "default_api.", "default_api:")
"""What templates put before every name."""

NAME = re.compile(r"[\w.:-]*")
"""The characters of an ordinary name."""

_CONTROL_TOKEN = re.compile(r"<[^<>]*>|\[[A-Z_]+\]")
_NAME_AND_TAIL = re.compile(
    r"""
    [\s"'`]* (?P<name>[^"'`<>\n]*+) ["'`]* \s*
    (?: [<>].* | [\w-]+=.* )?  # The rest of the tag that held the name.
    """,
    re.DOTALL | re.VERBOSE,
)
_NAMESPACE_END = re.compile(r"[.:/]+|_{2,}")
_SEPARATORS = re.compile(r"[\s_.:/-]+")
_LONGEST_NAME = 512


class Tools(Mapping[str, Json]):
    """The declared functions: each name with the schema of its parameters."""

    def __init__(self, definitions: list[Any]) -> None:
        self._schemas: dict[str, Json] = {}
        for definition in definitions:
            function = as_dict(as_dict(definition).get("function"))
            if name := as_str(function.get("name")):
                self._schemas[name] = function.get("parameters") or {}

    def __getitem__(self, name: str) -> Json:
        return self._schemas[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)

    @cached_property
    def odd_names(self) -> tuple[str, ...]:
        """The names that hold other characters than `NAME`'s, alone and after each namespace. The longest is first."""
        odd = [name for name in self if not NAME.fullmatch(name)]
        spellings = [namespace + name for namespace, name in product(("", *NAMESPACES), odd)]
        return tuple(sorted(spellings, key=len, reverse=True))

    def resolve(self, written: str) -> str | None:
        """The one tool that a name can mean, once case, separators, quotes, markup and namespaces are set aside."""
        if written in self._schemas:
            return written
        # What looks like quotes or markup is part of the name if the tool was declared with it.
        name = written if written in self.odd_names else _without_markup(written)
        if not _folded(name):
            return None
        for matches in self._matches(name):
            if matches:
                return next(iter(matches)) if len(matches) == 1 else None
        return None

    def _matches(self, name: str) -> Iterator[set[str]]:
        """The tools that fit, from the closest kind of fit to the loosest."""
        yield self._declared([name])
        yield self._by_name.get(_folded(name), set())
        bare = _without_template_namespace(name)
        # A namespace that declared tools use says where the call is to go, so it is never dropped.
        endings = [bare] + [end for end in _endings(bare) if not self._is_declared_namespace(bare.removesuffix(end))]
        yield self._declared(endings)
        yield {tool for ending in endings for tool in self._by_name.get(_folded(ending), ())}
        yield self._by_ending.get(_folded(bare), set())
        half = name[: len(name) // 2]
        if name == half + half:  # Some servers send the name twice, and clients join the two.
            yield self._declared([half])

    def _declared(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if name in self._schemas}

    def _is_declared_namespace(self, prefix: str) -> bool:
        return any(_folded(part) in self._namespaces for part in _NAMESPACE_END.split(prefix) if part)

    @cached_property
    def _namespaces(self) -> set[str]:
        namespaces = set()
        for name in self:
            namespaces.update(_NAMESPACE_END.split(name)[:-1])
            words = _SEPARATORS.split(name)
            if len(words) > 2:  # Many servers' tools are named as `server_do_something`.
                namespaces.add(words[0])
        return set(map(_folded, namespaces))

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        return _index((name, name) for name in self)

    @cached_property
    def _by_ending(self) -> dict[str, set[str]]:
        return _index((ending, name) for name in self for ending in _endings(name))


def _without_markup(written: str) -> str:
    """The name without the quotes, tokens and pieces of tags around it. It is empty if anything else stands there."""
    pieces = [piece for piece in _CONTROL_TOKEN.split(written[:_LONGEST_NAME]) if piece.strip()]
    found = _NAME_AND_TAIL.fullmatch(pieces[0]) if pieces else None
    return found["name"].strip() if found else ""


def _without_template_namespace(name: str) -> str:
    for namespace in NAMESPACES:
        if name.startswith(namespace):
            return name.removeprefix(namespace)
    return name


def _folded(name: str) -> str:
    return _SEPARATORS.sub("", name).lower()


def _endings(name: str) -> list[str]:
    """The name without its first namespace, without its first two, and so on."""
    return [name[end.end() :] for end in _NAMESPACE_END.finditer(name) if end.start() and end.end() < len(name)]


def _index(entries: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """The names of the tools under each folded spelling."""
    index: dict[str, set[str]] = {}
    for spelling, name in entries:
        index.setdefault(_folded(spelling), set()).add(name)
    return index
