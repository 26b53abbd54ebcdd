"""Builds a row of the table of dialects from a family's tags."""

from dataclasses import replace
from functools import partial
from typing import Any

from streamkit.dialects.dialect import Dialect, Place, Unmarked
from streamkit.dialects.grammar import Grammar, ReadBody, ReadCalls, fenced
from streamkit.dialects.json_calls import read_json_calls
from streamkit.dialects.literals import longest_first
from streamkit.dialects.parameters import read_parameters
from streamkit.dialects.tags import Tags, attribute_key, attribute_name, element_key, label, label_key

Tokens = tuple[str, ...]

_FENCED_CALLS = partial(fenced, read_json_calls)


def row(family: str, wrappers: Tokens, closers: Tokens = (), openers: Tokens = (), **parts: Any) -> Dialect:
    """A form that begins with a wrapper or an opener. An opener that is no tag counts only after a wrapper."""
    markers = (*wrappers, *filter(_is_tag, openers))
    parse = Grammar(wrappers=longest_first(wrappers), openers=openers, **parts)
    return Dialect(family, markers, parse, closers=closers)


def bare(
    family: str, closers: Tokens = (), starts: Tokens = (), place: Place = Place.SENTENCE, **parts: Any
) -> Dialect:
    """A form with no marker."""
    return Unmarked(family, starts, Grammar(**parts), closers=closers, place=place)


def listed(family: str, *wrappers: str, closers: Tokens = (), calls: ReadCalls = _FENCED_CALLS) -> Dialect:
    """A form whose calls hold their own names."""
    return row(family, wrappers, (*closing(*wrappers), *closers), calls=calls)


def tagged(family: str, wrappers: Tokens, tags: Tags, **parts: Any) -> Dialect:
    """A form whose arguments stand between tags."""
    return row(family, wrappers, tags.call_ends, body=body_of(tags), **parts)


def body_of(tags: Tags) -> ReadBody:
    return partial(read_parameters, tags)


def function(family: str, *wrappers: str, framed: bool = True, openers: Tokens = ("<function=",)) -> Dialect:
    """The form `<function=tide><parameter=port>Brest</parameter></function>`."""
    tags = replace(function_tags(*wrappers), framed=framed)
    return tagged(family, wrappers, tags, openers=openers, name=label)


def function_tags(*wrappers: str) -> Tags:
    return Tags(
        openers=("<parameter", "< parameter"),
        slips=("parameter=",),
        read_key=label_key,
        closers=("</parameter>", "</parameter >", "</ parameter>", "< /parameter>"),
        call_openers=("<function=", *wrappers),
        call_ends=("</function>", *closing(*wrappers)),
        framed=True,
    )


def invoke(
    family: str,
    prefixes: Tokens,
    *wrappers: str,
    closers: Tokens = (),
    call: str = "invoke",
    parameter: str = "parameter",
    cdata: bool = False,
) -> Dialect:
    """The form `<invoke name="tide"><parameter name="port">Brest</parameter></invoke>`, with a prefix in each tag."""
    call_openers = tuple(f"{prefix}{call} " for prefix in prefixes)
    openers = tuple(f"{prefix}{parameter} " for prefix in prefixes)
    tags = Tags(
        openers=openers,
        read_key=attribute_key,
        closers=closing(*openers),
        call_openers=call_openers,
        call_ends=(*closing(*call_openers, *wrappers), *closers),
        cdata=cdata,
    )
    return tagged(family, wrappers, tags, openers=call_openers, name=attribute_name("name", ">", "/>"))


def keyed(family: str, *wrappers: str, tag: str = "arg_{}", fillers: Tokens = ()) -> Dialect:
    """The form `tide<arg_key>port</arg_key><arg_value>Brest</arg_value>`. `tag` has a gap for `key` and `value`."""
    tags = key_tags(*wrappers, tag=tag)
    # Models sometimes close the name as if it were a key or a value.
    stray_closers = (*tags.closers, *closing(*tags.openers))
    return tagged(family, wrappers, tags, fillers=(*fillers, *stray_closers))


def key_tags(*wrappers: str, tag: str = "arg_{}") -> Tags:
    key, value = tag.format("key"), tag.format("value")
    return Tags(
        openers=(f"<{key}>",),
        read_key=element_key(key, tag.format("type"), value),
        closers=(f"</{value}>",),
        call_openers=wrappers,
        call_ends=closing(*wrappers),
    )


def closing(*openers: str) -> Tokens:
    """The closers of XML tags: `<invoke ` gives `</invoke>`. A special token has none that can be told from it."""
    closers = []
    for opener in filter(_is_tag, openers):
        if not opener.endswith(("|>", "｜>")):
            prefix, _, name = opener.rpartition("<")
            closers.append(f"{prefix}</{name.rstrip('> ')}>")
    return tuple(closers)


def _is_tag(text: str) -> bool:
    """MiniMax M3's tags begin with a square bracket."""
    return text.startswith(("<", "]"))
