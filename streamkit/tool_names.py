"""The tools that a request declares, and which of them a written name means."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from streamkit.jsontext import Json, as_dict, as_str

NAMESPACES = ("functions.", "default_api.", "default_api:")
"""What templates put before every name."""

_CONTROL_TOKEN = re.compile(r"<[^<>]*>|\[[A-Z_]+\]")
_NAME_AND_TAIL = re.compile(r"""[\s"'`]*([^"'`<>\n]*+)(?:["'`]*\s*(?:[<>].*|[\w-]+=.*)?)""", re.DOTALL)
_NAMESPACE_END = re.compile(r"[.:/]+|_{2,}")
_SEPARATORS = re.compile(r"[\s_.:/-]+")
_LONGEST_NAME = 512


def _folded(name: str) -> str:
    return _SEPARATORS.sub("", name).lower()


def _endings(name: str) -> list[str]:
    """The name without its first namespace, without its first two, and so on."""
    return [name[end.end() :] for end in _NAMESPACE_END.finditer(name) if end.start() and end.end() < len(name)]


class Tools(Mapping[str, Json]):
    """The declared functions: each name with the schema of its parameters."""

    def __init__(self, definitions: list[Any]) -> None:
        functions = (as_dict(as_dict(definition).get("function")) for definition in definitions)
        self._schemas = {f["name"]: f.get("parameters") or {} for f in functions if as_str(f.get("name"))}

    def __getitem__(self, name: str) -> Json:
        return self._schemas[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._schemas)

    def __len__(self) -> int:
        return len(self._schemas)

    def resolve(self, written: str) -> str | None:
        """The one tool that a name can mean, once case, separators, quotes, markup and namespaces are set aside."""
        if written in self._schemas:
            return written
        first = next(filter(str.strip, _CONTROL_TOKEN.split(written[:_LONGEST_NAME])), "")
        if not (match := _NAME_AND_TAIL.fullmatch(first)) or not _folded(name := match[1].strip()):
            return None
        matches = next(filter(None, self._matches(name)), ())
        return next(iter(matches)) if len(matches) == 1 else None

    def _matches(self, name: str) -> Iterator[set[str]]:
        """The tools that fit, from the closest kind of fit to the loosest."""
        yield {name} & self._schemas.keys()
        yield self._by_name.get(_folded(name), set())
        bare = next((name.removeprefix(known) for known in NAMESPACES if name.startswith(known)), name)
        # A namespace that declared tools use says where the call is to go, so it is never dropped.
        endings = [bare] + [end for end in _endings(bare) if not self._is_declared_namespace(bare[: -len(end)])]
        yield set(endings) & self._schemas.keys()
        yield {tool for ending in endings for tool in self._by_name.get(_folded(ending), ())}
        yield self._by_ending.get(_folded(bare), set())
        yield {name[: len(name) // 2]} & self._schemas.keys() if name == name[: len(name) // 2] * 2 else set()

    def _is_declared_namespace(self, prefix: str) -> bool:
        return any(_folded(part) in self._namespaces for part in _NAMESPACE_END.split(prefix) if part)

    @cached_property
    def _namespaces(self) -> set[str]:
        """Many servers' tools are named as `server_tool`, so a first word counts too."""
        parts = {part for name in self for part in _NAMESPACE_END.split(name)[:-1]}
        return set(map(_folded, parts | {words[0] for name in self if len(words := _SEPARATORS.split(name)) > 2}))

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        return _index((name, name) for name in self)

    @cached_property
    def _by_ending(self) -> dict[str, set[str]]:
        return _index((ending, name) for name in self for ending in _endings(name))


def _index(entries: Iterator[tuple[str, str]]) -> dict[str, set[str]]:
    index: dict[str, set[str]] = {}
    for spelling, name in entries:
        index.setdefault(_folded(spelling), set()).add(name)
    return index
