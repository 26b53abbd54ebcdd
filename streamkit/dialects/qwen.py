"""Qwen3's XML, which Nemotron, Granite 4.2 and Seed-OSS also write.

<tool_call>\\n<function=tide>\\n<parameter=port>\\nBrest\\n</parameter>\\n</function>\\n</tool_call>
"""

import re

from streamkit.dialects.dialect import Call, Dialect
from streamkit.dialects.markup import Markup
from streamkit.dialects.tags import Key, Parameters

_WRAPPERS = ("<tool_call>", "<seed:tool_call>")
_WRAPPER_ENDS = ("</tool_call>", "</seed:tool_call>")
_LABEL = re.compile(r"[^<>\n{]*")


def _label(markup: Markup) -> str:
    label = markup.run(_LABEL).strip(" \"'")
    markup.expect(">", tight=True)
    return label


def _read_key(markup: Markup) -> Key:
    markup.expect("=")
    return Key(_label(markup))


_PARAMETERS = Parameters(
    openers=("<parameter", "< parameter"),
    read_key=_read_key,
    closers=("</parameter>", "</parameter >", "</ parameter>", "< /parameter>"),
    call_ends=("</function>", *_WRAPPER_ENDS),
    call_openers=("<function=", *_WRAPPERS),
)


def _read_call(markup: Markup) -> list[Call]:
    if markup.marker in _WRAPPERS:
        markup.expect("<function=")
    start = markup.position - len("<function=")
    markup.named = name = _label(markup)
    call = Call(name, markup.json() if markup.peek("{") else _PARAMETERS.read(markup))
    markup.parts.append(markup.text[start : markup.position])
    return [call]


DIALECTS = (Dialect("qwen", _PARAMETERS.call_openers, _read_call, closers=_PARAMETERS.call_ends),)
