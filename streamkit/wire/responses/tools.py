"""Namespaced, free-text and search tools as plain functions, and the way back."""

from typing import Literal, NamedTuple

from streamkit.jsontext import Json, as_str
from streamkit.wire.responses.shapes import (
    AdditionalTools,
    ChosenTool,
    ConfigurationUpdate,
    ResponsesRequest,
    ToolDefinition,
    ToolSearchOutput,
    ToolUpdate,
)
from streamkit.wire.translation.requests import NeedsBuiltInTool, function, quoted, refusal, tool_fields

SEARCH = "tool_search"
"""The type of the tool that finds deferred tools, and the name under which the model sees it."""

_FREE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The whole input of the tool, as plain text."}},
    "required": ["input"],
}
_SEARCH_DESCRIPTION = "Finds more tools, which can then be called."
_QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}


class ClientTool(NamedTuple):
    """A tool as the client knows it."""

    name: str
    namespace: str | None = None
    kind: Literal["function", "custom", "tool_search"] = "function"


def flat_name(namespace: str | None, name: str) -> str:
    """The name that the model sees, which is the same on vLLM's own route."""
    return f"{namespace}__{name}" if namespace else name


def names_in(tools: list[ToolDefinition]) -> list[str]:
    """The names under which the model sees these tools."""
    names = []
    for tool in tools:
        if tool.type == "namespace":
            names += [flat_name(tool.name, member.name) for member in tool.tools]
        elif tool.type in ("function", "custom"):
            names.append(tool.name)
    return names


class FlatTools:
    """A request's tools, each under the name that the model sees."""

    def __init__(self, request: ResponsesRequest) -> None:
        self.built_in: list[str] = []
        """The types of the tools that were left out."""
        self._tools: dict[str, ClientTool] = {}
        self._functions: dict[str, Json] = {}
        self._hidden: set[str] = set()
        self._deferred: set[str] = set()
        self._declare(request.tools or [])
        for item in request.input or ():
            match item:
                case AdditionalTools(tools):
                    self._declare(tools)
                case ToolSearchOutput(tools):
                    self._declare(tools)
                    self._deferred.difference_update(names_in(tools))
                case ConfigurationUpdate(tools=ToolUpdate() as update):
                    self._update(update)
        # Only the client can run a search. Where the server was meant to, the model sees every tool at once.
        if self.restore(SEARCH).kind == SEARCH:
            self._hidden |= self._deferred

    def restore(self, name: str) -> ClientTool:
        """The tool that the model means. A name that was not declared stays as it is."""
        return self._tools.get(name) or ClientTool(name)

    def chat_fields(self, choice: str | ChosenTool | None, parallel: bool | None) -> Json:
        """`tools`, `tool_choice` and `parallel_tool_calls`."""
        if not isinstance(choice, ChosenTool):
            return tool_fields(self._shown(), self.built_in, choice, None, parallel)
        if choice.type in self.built_in:
            raise NeedsBuiltInTool([choice.type])
        if choice.type != "allowed_tools":
            chosen = self._chosen(choice)
            self._hidden.discard(chosen)
            return tool_fields(self._shown(), [], None, chosen, parallel)
        # Open servers do not take the chat form of this choice, so they are shown only the allowed tools.
        self._hidden |= self._tools.keys() - self._meant_by(choice.tools)
        built_in = [tool.type for tool in choice.tools if tool.type in self.built_in]
        return tool_fields(self._shown(), built_in, choice.mode, None, parallel)

    def _shown(self) -> list[Json]:
        return [declared for name, declared in self._functions.items() if name not in self._hidden]

    def _chosen(self, choice: ChosenTool) -> str:
        """The openai SDK's choice has no namespace, so a bare name means the one tool that has it."""
        named = flat_name(choice.namespace, choice.name) or choice.type
        alike = [name for name, tool in self._tools.items() if tool.name == named]
        return alike[0] if named not in self._tools and len(alike) == 1 else named

    def _meant_by(self, references: list[ChosenTool]) -> set[str]:
        """A reference names one tool, or a whole namespace."""
        names = {flat_name(reference.namespace, reference.name) or reference.type for reference in references}
        return {name for name, tool in self._tools.items() if name in names or tool.namespace in names}

    def _update(self, update: ToolUpdate) -> None:
        self._hidden |= self._meant_by(update.remove) if update.replace is None else self._tools.keys()
        entries = update.replace or update.add
        self._declare([entry.definition for entry in entries if entry.definition])
        self._hidden -= self._meant_by([entry.reference for entry in entries if entry.reference])

    def _declare(self, tools: list[ToolDefinition]) -> None:
        for tool in tools:
            if tool.type != "namespace":
                self._add(tool)
                continue
            for index, member in enumerate(tool.tools):
                self._add(member, tool.name, preface=None if index else tool.description)

    def _add(self, tool: ToolDefinition, namespace: str | None = None, preface: str | None = None) -> None:
        description, parameters = tool.description, tool.parameters
        if tool.type == "function":
            own = ClientTool(tool.name, namespace)
        elif tool.type == "custom":
            own, parameters = ClientTool(tool.name, namespace, "custom"), _FREE_TEXT
        elif tool.type == SEARCH and tool.execution == "client":
            own = ClientTool(SEARCH, None, "tool_search")
            description, parameters = description or _SEARCH_DESCRIPTION, parameters or _QUERY
        else:
            if tool.type != SEARCH:
                self.built_in.append(tool.type)
            return
        if not own.name:
            raise refusal(f"A {tool.type} tool has no `name`.", "On this API it stands beside `type`.")
        name = flat_name(own.namespace, own.name)
        if tool.defer_loading and name not in self._tools:
            self._deferred.add(name)
        if self._tools.setdefault(name, own) != own:
            raise refusal(f"Two tools would both be called {quoted(name)}.", "Rename one of them.")
        description = "\n\n".join(filter(None, (preface, description, _grammar(tool.format or {}))))
        self._functions[name] = function(name, description, parameters, tool.strict)
        self._hidden.discard(name)


def _grammar(form: Json) -> str:
    definition = as_str(form.get("definition"))
    if not definition:
        return ""
    return f"`input` must follow this {as_str(form.get('syntax'))} grammar:\n{definition}"
