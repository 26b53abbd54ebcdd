"""Decides which requests are guarded, and how."""

import inspect
import logging
import re
from typing import Unpack

from streamkit.drivers.archive import Archive
from streamkit.drivers.options import Options
from streamkit.errors import StreamError
from streamkit.events import Notice
from streamkit.limits import MIB, Limits
from streamkit.pipeline import Pipeline
from streamkit.stages import default_pipeline

log = logging.getLogger("streamkit")

_CHAT = re.compile(r"/chat/+completions/*\Z")
_UNGUARDED = re.compile(r"/(responses|messages)/*\Z")


class Monitor:
    """Told what happens to each guarded request. The proxy's metrics override it."""

    def began(self) -> None: ...

    def first_output(self, seconds: float) -> None: ...

    def notice(self, kind: str) -> None: ...

    def error(self, kind: str) -> None: ...

    def ended(self) -> None: ...


class Guard:
    def __init__(self, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            known = ", ".join(sorted(Options.__optional_keys__))
            raise TypeError(f"streamkit has no option {min(unknown)!r}. Its options are {known}.")
        stages, folder = options.get("pipeline"), options.get("save_to")
        self.pipeline = default_pipeline() if stages is None else Pipeline(stages)
        self.limits = options.get("limits") or Limits()
        if not isinstance(self.limits, Limits):
            raise TypeError(f"limits must be a streamkit.Limits, not {type(self.limits).__name__}.")
        self.observe_only = options.get("observe_only", False)
        self.applies_profiles = options.get("profiles", False) and not self.observe_only
        self.archive = Archive(folder, options.get("save_limit") or 64 * MIB) if folder else None
        self.monitor = Monitor()
        self._on_notice = options.get("on_notice")
        if self._on_notice is not None and (
            not callable(self._on_notice) or inspect.iscoroutinefunction(self._on_notice)
        ):
            raise TypeError("on_notice must be a plain function that takes a Notice.")
        self._warned_of: set[str] = set()

    def covers(self, method: str, path: str) -> bool:
        if method != "POST":
            return False
        if (route := _UNGUARDED.search(path)) and "/threads/" not in path and route[1] not in self._warned_of:
            self._warned_of.add(route[1])
            log.warning(
                "Requests to the %s API are not guarded: streamkit reads only /chat/completions. Switch the client to "
                "chat completions: OpenAIChatModel in pydantic-ai, use_responses_api=False in LangChain, "
                "OpenAIChatCompletionsModel in openai-agents, client.chat.completions in the openai SDK.",
                route[1].title(),
            )
        return bool(_CHAT.search(path))

    def notice(self, notice: Notice) -> None:
        self.monitor.notice(notice.kind)
        self._tell(notice)

    def fail(self, error: StreamError) -> None:
        self.monitor.error(error.kind)
        self._tell(Notice(error.kind, str(error), error.original))

    def _tell(self, notice: Notice) -> None:
        if self._on_notice:
            try:
                self._on_notice(notice)
            except Exception:  # a fault in reporting must not cost the caller its answer
                log.exception("The on_notice callback failed.")
