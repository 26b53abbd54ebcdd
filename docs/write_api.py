"""Writes the API reference, `api.md`, from the docstrings."""

import re
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import griffe

PAGE = Path(__file__).with_name("api.md")

INTRODUCTION = """# API reference

Every public name, with its docstring. Take what is not on this page for internal. A class also has the members of the
class that it extends, and an event is built from its fields, in their order. `Json` stands for `dict[str, Any]`.

<!-- Written by `python docs/write_api.py`. Edit the docstrings, not this page. -->"""

# Each heading, with the parts of the package whose public names stand under it.
SECTIONS = {
    "Ways in": ("drivers", "asgi", "storing", "limits", "fitting"),
    "Events and errors": ("events", "errors", "observing"),
    "Pipelines and stages": ("pipeline", "request", "stages"),
    "Dialects": ("dialects", "arguments"),
    "Profiles": ("profiles",),
    "Testing": ("testing",),
    "The client": ("client", "providers"),
    "The agent": ("agent", "spending"),
}
MODULES = ("", ".asgi", ".dialects", ".profiles", ".providers", ".testing", ".testing.strategies")
# Keywords that several names take. Nobody needs to import them.
KEYWORDS = ("drivers.options.Options", "storing.opening.StoreOptions")
# Members that only streamkit's other packages use, or only httpx.
INTERNAL = {
    "AsyncTransport": "handle_async_request aclose",
    "Transport": "handle_request close",
    "ScriptedServer": "handle_request handle_async_request close aclose",
    "ExtractToolCalls": "dialects",
    "SplitReasoning": "reasoning_blocks",
    "Request": "content hides_usage hides_token_ids has_one_choice",
    "Tool": "parameters",
    "Markup": "text position ended max_depth tools markers closers marked cut named opened closed_by_end parts reach "
    "rewind skip_space run mismatch word accept_odd_name declared_name schema as_written accept_stray_closer broken",
}
# These come from streamkit's own functions, so their constructors are not shown.
NOT_BUILT_BY_USERS = ("AsyncStream", "Stream", "Run", "Markup", "LawBroken")


@cache
def public_names() -> dict[str, griffe.Object]:
    """Each by the shortest path from which it is imported."""
    package = griffe.load("streamkit", search_paths=[PAGE.parents[1]])
    found: dict[str, tuple[str, griffe.Object]] = {}
    for suffix in MODULES:
        module = package[suffix[1:]] if suffix else package
        for name in map(str, module.exports):
            target = module[name].final_target if module[name].is_alias else module[name]
            found.setdefault(target.path, (f"{module.path}.{name}", target))
    return dict([*found.values(), *((package[path].name, package[path]) for path in KEYWORDS)])


def members(owner: griffe.Object) -> list[griffe.Object]:
    """Without those that a public base class explains."""
    if not owner.is_class:
        return []
    public = {target.path for target in public_names().values()}
    explained = {name for base in owner.mro() if base.path in public for name in base.all_members}
    skipped = explained | set(INTERNAL.get(owner.name, "").split())
    return [member for name, member in owner.all_members.items() if name[0] != "_" and name not in skipped]


def undocumented() -> list[str]:
    """A field needs no docstring of its own if its class's docstring names it."""
    missing = [path for path, target in public_names().items() if not target.docstring]
    for path, owner in public_names().items():
        named = re.findall(r"`(\w+)`", " ".join(_paragraphs(owner)))
        bare = (member for member in members(owner) if not member.docstring)
        missing += (f"{path}.{member.name}" for member in bare if not (member.is_attribute and member.name in named))
    return missing


def _signature(name: str, function: griffe.Function, *, returns: bool = True) -> str:
    parts, kinds = [], griffe.ParameterKind
    for parameter in function.parameters:
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind is kinds.keyword_only and not any(part[0] == "*" for part in parts):
            parts.append("*")
        if parameter.name not in ("self", "cls"):
            default = "" if stars or parameter.default is None else f" = {parameter.default}"
            parts.append(f"{stars}{parameter.name}: {parameter.annotation}{default}")
    result = f" -> {function.returns}" if returns and str(function.returns) != "None" else ""
    prefix = "async " if "async" in function.labels else ""
    return f"{prefix}{name}({', '.join(parts)}){result}"


def _declaration(target: griffe.Object) -> str:
    if target.is_function:
        return "\n".join(_signature(target.name, form) for form in target.overloads or [target])
    if target.is_attribute:
        return f"{target.name}: {target.annotation}" if target.annotation else target.name
    init = None if target.name in NOT_BUILT_BY_USERS else target.all_members.get("__init__")
    return _signature(target.name, init, returns=False) if init and len(init.parameters) > 1 else ""


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _paragraphs(target: griffe.Object | None) -> list[str]:
    text = target.docstring.value if target and target.docstring else ""
    return [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text) if paragraph]


def _item(member: griffe.Object) -> str:
    declaration = _signature(member.name, member) if member.is_function else _declaration(member)
    return _wrapped(f"- `{declaration}`: {' '.join(_paragraphs(member))}".rstrip(": "), "  ")


def _heading(path: str, target: griffe.Object) -> str:
    """The word `class` keeps the anchors of `tool` and `Tool` apart."""
    if target.is_class:
        return f"class `{path}`"
    return f"`{path}()`" if target.is_function else f"`{path}`"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w ]", "", heading).lower().replace(" ", "-")


def _entry(path: str, target: griffe.Object) -> Iterator[str]:
    yield f"### {_heading(path, target)}"
    if declaration := _declaration(target):
        # A line breaks only before a parameter.
        forms = (re.sub(r" (?!\**\w+: )", "\0", form) for form in declaration.splitlines())
        yield "\n".join(["```text", *(_wrapped(form, "    ").replace("\0", " ") for form in forms), "```"])
    public = {other.path for other in public_names().values()}
    if target.is_class and (bases := [base.name for base in target.mro() if base.path in public]):
        yield f"Extends `{bases[0]}`."
    yield from map(_wrapped, [*_paragraphs(target), *_paragraphs(target.members.get("__init__"))])
    if listed := members(target):
        yield "\n".join(map(_item, listed))


def write() -> str:
    sections = {package: title for title, packages in SECTIONS.items() for package in packages}
    entries: dict[str, dict[str, griffe.Object]] = {title: {} for title in SECTIONS}
    for path, target in sorted(public_names().items(), key=lambda item: item[1].name.lower()):
        entries[sections[target.path.split(".")[1]]][path] = target
    contents = ["| Section | Names |", "|---|---|"]
    for title, names in entries.items():
        links = (f"[`{target.name}`](#{_anchor(_heading(path, target))})" for path, target in names.items())
        contents.append(f"| {title} | {', '.join(links)} |")
    blocks = [INTRODUCTION, "\n".join(contents)]
    for title, names in entries.items():
        blocks += [f"## {title}", *(block for path, target in names.items() for block in _entry(path, target))]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(write(), "utf-8")
