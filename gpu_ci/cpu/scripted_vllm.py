"""vLLM's own command line, with its engine replaced by a script. Run it with vLLM's Python.

    python -m gpu_ci.cpu.scripted_vllm serve TOKENIZER_FOLDER --disable-log-stats [vLLM's flags]

Routes, validation, templates, the detokeniser and the parsers stay real. The engine writes what `scripted_model`
answers to the rendered prompt, or else the request's `vllm_xargs.script`. A second try has the next seed, so it can be
given other words as `script_for_seed_N`. A grammar is built and checked as usual, but only logged.
The seam is private, so vLLM is pinned.
"""

import asyncio
import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

os.environ.update(VLLM_TARGET_DEVICE="cpu", VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1", VLLM_HOST_IP="127.0.0.1")

from vllm.entrypoints.cli.main import main
from vllm.platforms.cpu import CpuPlatform
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, FinishReason
from vllm.v1.engine.core_client import EngineCoreClient

from gpu_ci.cpu.scripted_model import answer

PAUSE = 0.002  # without one, the front end merges waiting tokens into one chunk


class ScriptedCore:
    def __init__(self, *, renderer: Any, **_: object) -> None:
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)
        self._tokenizer, self._family = renderer.tokenizer, Path(sys.argv[2]).name
        self._outputs: asyncio.Queue[Any] = asyncio.Queue()
        self._running: dict[str, asyncio.Task[None]] = {}

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        return ("generate",)

    async def reset_mm_cache_async(self) -> None:
        pass

    def shutdown(self, timeout: float | None = None) -> None:
        pass

    async def add_request_async(self, request: Any) -> None:
        self._running[request.request_id] = asyncio.create_task(self._play(request))

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        for request_id in request_ids:
            if task := self._running.pop(request_id, None):
                task.cancel()
                print("The scripted engine aborted", request_id, flush=True)

    async def get_output_async(self) -> Any:
        return EngineCoreOutputs(outputs=[await self._outputs.get()])

    async def _play(self, request: Any) -> None:
        sampling = request.sampling_params
        if sampling.structured_outputs:
            print("The scripted engine ignores the grammar", sampling.structured_outputs, flush=True)
        prompt = self._tokenizer.decode([int(token) for token in request.prompt_token_ids], skip_special_tokens=False)
        scripts = sampling.extra_args or {}
        script = scripts.get(f"script_for_seed_{sampling.seed}", scripts.get("script"))
        text = answer(prompt, self._family) if script is None else script
        tokens = [*self._encode(text), sampling.eos_token_id][: sampling.max_tokens]
        for count, token in enumerate(tokens, 1):
            await asyncio.sleep(PAUSE)
            reason = FinishReason.STOP if token == sampling.eos_token_id else FinishReason.LENGTH
            finish = reason if count == len(tokens) else None
            self._outputs.put_nowait(EngineCoreOutput(request.request_id, [token], finish_reason=finish))
        del self._running[request.request_id]

    def _encode(self, text: str) -> list[int]:
        # Mistral's own tokenizer never turns text into a control token.
        pieces = re.split(r"(\[(?:TOOL_CALLS|CALL_ID|ARGS)\])", text)
        tokens = self._tokenizer.encode(pieces[0], add_special_tokens=False)
        for marker, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            tokens += [self._tokenizer.get_vocab()[marker], *self._tokenizer.encode(piece, add_special_tokens=False)]
        return list(tokens)


if __name__ == "__main__":
    EngineCoreClient.make_async_mp_client = ScriptedCore
    CpuPlatform.check_and_update_config = classmethod(lambda cls, config: None)  # it sets up kernels, and none run
    main()
