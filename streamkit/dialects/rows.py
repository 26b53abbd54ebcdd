"""Builds a row of the table of dialects from a family's tags."""

from functools import partial
from typing import Any

from streamkit.dialects import grammar
from streamkit.dialects.dialect import Dialect, Place, Unmarked
from streamkit.dialects.grammar import Grammar, ReadCalls, attribute_key, attribute_name, label_key
from streamkit.dialects.json_calls import read_json_calls
from streamkit.dialects.literals import longest_first
from streamkit.dialects.tags import Parameters

Tags = tuple[str, ...]
_FENCED_CALLS = partial(grammar.fenced, read_json_calls)


def row(family: str, wrappers: Tags, closers: Tags = (), openers: Tags = (), **parts: Any) -> Dialect:
    """An opener that is no tag counts only after a wrapper."""
    markers = (*wrappers, *(opener for opener in openers if opener[0] in "<]"))
    parse = Grammar(wrappers=longest_first(wrappers), openers=openers, **parts)
    return Dialect(family, markers, parse, closers=closers)


def bare(family: str, closers: Tags = (), starts: Tags = (), place: Place = Place.SENTENCE, **parts: Any) -> Dialect:
    """A form with no marker."""
    return Unmarked(family, starts, Grammar(**parts), closers=closers, place=place)


def listed(family: str, *wrappers: str, closers: Tags = (), calls: ReadCalls = _FENCED_CALLS) -> Dialect:
    """A form whose calls hold their own names."""
    return row(family, wrappers, (*closing(*wrappers), *closers), calls=calls)


def tagged(family: str, wrappers: Tags, tags: Parameters, **parts: Any) -> Dialect:
    return row(family, wrappers, tags.call_ends, body=tags, **parts)


def closing(*tags: str) -> Tags:
    """The closers of those that are XML tags and no special tokens: `<invoke ` gives `</invoke>`."""
    elements = (tag for tag in tags if tag[0] in "<]" and not tag.endswith(("|>", "｜>")))
    return tuple("</".join(tag.rsplit("<", 1)).rstrip("> ") + ">" for tag in elements)


def function_tags(*wrappers: str, framed: bool = True) -> Parameters:
    """`<function=tide><parameter=port>Brest</parameter></function>`"""
    closers = ("</parameter>", "</parameter >", "</ parameter>", "< /parameter>")
    ends, starts = ("</function>", *closing(*wrappers)), ("<function=", *wrappers)
    return Parameters(("<parameter", "< parameter"), label_key, closers, ends, starts, ("parameter=",), framed)


def function(family: str, *wrappers: str, framed: bool = True, openers: Tags = ("<function=",)) -> Dialect:
    return tagged(family, wrappers, function_tags(*wrappers, framed=framed), openers=openers, name=grammar.label)


def invoke(family: str, prefixes: Tags, *wrappers: str, closers: Tags = (), tags: str = "invoke parameter") -> Dialect:
    """`<invoke name="tide"><parameter name="port">Brest</parameter></invoke>`, with a prefix in each tag."""
    invokes, openers = (tuple(f"{prefix}{tag} " for prefix in prefixes) for tag in tags.split())
    ends = (*closing(*invokes, *wrappers), *closers)
    body = Parameters(openers, attribute_key, closing(*openers), ends, invokes, cdata=family == "minicpm")
    return tagged(family, wrappers, body, openers=invokes, name=attribute_name("name", ">", "/>"))


def key_tags(*wrappers: str, tag: str = "arg_{}") -> Parameters:
    """`<arg_key>port</arg_key><arg_value>Brest</arg_value>`"""
    key, value, kind = map(tag.format, ("key", "value", "type"))
    read_key = grammar.element_key(f"</{key}>", f"<{value}>", kind)
    return Parameters((f"<{key}>",), read_key, (f"</{value}>",), closing(*wrappers), wrappers)


def keyed(family: str, *wrappers: str, tag: str = "arg_{}", fillers: Tags = ()) -> Dialect:
    tags = key_tags(*wrappers, tag=tag)
    return tagged(family, wrappers, tags, fillers=(*fillers, *tags.closers, *closing(*tags.openers)))
