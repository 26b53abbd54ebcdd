"""Runs in LiteLLM's environment, and answers the pickled commands of `litellm_peer`."""

import asyncio
import os
import pickle
import sys
import time
from importlib.metadata import version

from benchmarks.playback import BASE_URL, finish_reason, playing, seen


def stay_offline(event: str, _: tuple) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("The benchmarks use no network.")


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # LiteLLM prints advice
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or it fetches prices as it is imported
    os.environ["HF_HUB_OFFLINE"] = "1"  # or it fetches a tokenizer for a Llama model
    sys.addaudithook(stay_offline)
    import litellm
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

    with asyncio.Runner() as runner:
        while sys.stdin.buffer.peek():
            command, *arguments = pickle.load(sys.stdin.buffer)
            start, answer = time.process_time(), None
            if command == "version":
                answer = version("litellm")
            elif command == "load":
                request, *response = arguments
                client = AsyncHTTPHandler(transport=playing(*response))
                options = request | {"model": f"hosted_vllm/{request['model']}", "api_base": BASE_URL, "client": client}
            else:
                read = {"finish_reason": finish_reason, "seen": seen}[command]
                answer = runner.run(read(litellm.acompletion(**options, api_key="none", drop_params=True)))
            pickle.dump((answer, time.process_time() - start), answers)
            answers.flush()


if __name__ == "__main__":
    main()
