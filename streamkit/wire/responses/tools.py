"""Namespaced and free-text tools as plain functions, and the way back."""

from typing import NamedTuple

from streamkit.jsontext import Json, as_str
from streamkit.wire.responses.shapes import AdditionalTools, ChosenTool, ResponsesRequest, ToolDefinition
from streamkit.wire.translation.requests import NeedsBuiltInTool, function, quoted, refusal, tool_fields

_FREE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The whole input of the tool, as plain text."}},
    "required": ["input"],
}


class ClientTool(NamedTuple):
    """A tool as the client knows it."""

    name: str
    namespace: str | None = None
    is_custom: bool = False


def flat_name(namespace: str | None, name: str) -> str:
    """The name that the model sees, which is the same on vLLM's own route."""
    return f"{namespace}__{name}" if namespace else name


class FlatTools:
    """A request's tools, each under the name that the model sees."""

    def __init__(self, request: ResponsesRequest) -> None:
        self.built_in: list[str] = []
        """The types of the tools that were left out."""
        self._tools: dict[str, ClientTool] = {}
        self._functions: dict[str, Json] = {}
        added = [tool for item in request.input or () if isinstance(item, AdditionalTools) for tool in item.tools]
        for tool in (*(request.tools or ()), *added):
            if tool.type != "namespace":
                self._add(tool)
                continue
            for index, member in enumerate(tool.tools):
                self._add(member, tool.name, preface=None if index else tool.description)

    def restore(self, name: str) -> ClientTool:
        """The tool that the model means. A name that was not declared stays as it is."""
        return self._tools.get(name) or ClientTool(name)

    def chat_fields(self, choice: str | ChosenTool | None, parallel: bool | None) -> Json:
        """`tools`, `tool_choice` and `parallel_tool_calls`."""
        functions = list(self._functions.values())
        if not isinstance(choice, ChosenTool):
            return tool_fields(functions, self.built_in, choice, None, parallel)
        if choice.type in self.built_in:
            raise NeedsBuiltInTool([choice.type])
        if choice.type != "allowed_tools":
            return tool_fields(functions, [], None, self._chosen(choice), parallel)
        # Open servers do not take the chat form of this choice, so they are shown only the allowed tools.
        names = {flat_name(tool.namespace, tool.name) for tool in choice.tools}
        allowed = [self._functions[name] for name, tool in self._tools.items() if names & {name, tool.namespace}]
        built_in = [tool.type for tool in choice.tools if tool.type in self.built_in]
        return tool_fields(allowed, built_in, choice.mode, None, parallel)

    def _chosen(self, choice: ChosenTool) -> str:
        """The openai SDK's choice has no namespace, so a bare name means the one tool that has it."""
        named = flat_name(choice.namespace, choice.name) or choice.type
        alike = [name for name, tool in self._tools.items() if tool.name == named]
        return alike[0] if named not in self._tools and len(alike) == 1 else named

    def _add(self, tool: ToolDefinition, namespace: str | None = None, preface: str | None = None) -> None:
        if tool.type not in ("function", "custom"):
            self.built_in.append(tool.type)
            return
        if not tool.name:
            raise refusal(f"A {tool.type} tool has no `name`.", "On this API it stands beside `type`.")
        name, own = flat_name(namespace, tool.name), ClientTool(tool.name, namespace, tool.type == "custom")
        if self._tools.setdefault(name, own) != own:
            raise refusal(f"Two tools would both be called {quoted(name)}.", "Rename one of them.")
        description = "\n\n".join(filter(None, (preface, tool.description, _grammar(tool.format or {}))))
        parameters = _FREE_TEXT if own.is_custom else tool.parameters
        self._functions[name] = function(name, description, parameters, tool.strict)


def _grammar(form: Json) -> str:
    definition = as_str(form.get("definition"))
    return definition and f"`input` must follow this {as_str(form.get('syntax'))} grammar:\n{definition}"
