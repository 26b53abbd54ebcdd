"""A server that goes away: requests wait for it, and an answer that broke off is continued."""

import json

import anyio
import httpx
import pytest

import streamkit
from streamkit import Limits, StreamError
from streamkit.drivers.replay import replay
from streamkit.exchange import pauses, retry, server
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.replies import event
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import CALL, LYON, REQUEST, URL, calls_of, kinds_of, native, sse

DOWN = object()
LOADING = Reply(status=503)
MARKS = {
    "vllm": b'"system_fingerprint":"vllm-0.36.0",',
    "llamacpp": b'"system_fingerprint":"b9222-3c585b3",',
    "ollama": b'"system_fingerprint":"fp_ollama",',
}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "pause_for_restart", lambda _: 0.001)


class Restarting(ScriptedServer):
    """`DOWN` among the replies refuses a connection. The last reply stays."""

    def __init__(self, *replies, owner=None):
        super().__init__(lambda _: self.script.pop(0) if self.script[1:] else self.script[0])
        self.script = [Reply(reply) if isinstance(reply, str) else reply for reply in replies]
        self.refused = 0
        if owner:
            self._models = Reply(body=json.dumps({"data": [{"id": "some-model", "owned_by": owner}]}).encode())

    def _answer(self, path, headers, content):
        if self.script[0] is DOWN:
            if self.script[1:] and path.endswith("/completions"):
                self.script.pop(0)
            self.refused += 1
            raise httpx.ConnectError("Connection refused")
        return super()._answer(path, headers, content)


def dies_after(*deltas, software="vllm"):
    parts = sse(*deltas, finish=None)
    return Reply(body=[part.replace(b"{", b"{" + MARKS[software], 1) for part in parts], ending="drop")


def ask(upstream, *requests, timeout=5, **options):
    """The last response, and the kinds of all notices."""
    notices = []
    transport = streamkit.Transport(upstream, on_notice=notices.append, **options)
    with httpx.Client(transport=transport, timeout=timeout) as client:
        responses = [client.post(URL, json=REQUEST | request) for request in requests or [{}]]
    return responses[-1], [notice.kind for notice in notices]


def seen(response):
    plain = read_plainly(Recording(body=response.content))
    choice = plain.choices[0]
    return choice.text, [call.name for call in choice.calls.values()], "error" if plain.error else choice.finish_reason


class TestWaiting:
    @pytest.mark.parametrize("outage", [[DOWN] * 3, [DOWN, LOADING, LOADING]], ids=["refusing", "and then loading"])
    def test_a_request_outlasts_a_restart(self, outage):
        response, kinds = ask(Restarting("Hi.", *outage, "Back."), {}, {})
        assert (seen(response), kinds) == (("Back.", [], "stop"), ["waited"])

    def test_a_503_that_follows_no_outage_is_overload(self):
        assert ask(Restarting("Hi.", LOADING, "Back."), {}, {})[0].status_code == 503

    def test_so_is_one_that_says_how_long_to_wait(self):
        busy = Reply(status=503, headers=[("retry-after", "7")])
        assert ask(Restarting("Hi.", DOWN, busy, "Back."), {}, {})[0].headers["retry-after"] == "7"

    @pytest.mark.parametrize(
        "bound", [{"limits": Limits(restart_wait=0.02)}, {"timeout": 0.02}], ids=["ours", "theirs"]
    )
    def test_the_wait_ends_in_a_503_at_the_shorter_limit(self, bound):
        response, _ = ask(Restarting("Hi.", DOWN), {}, {}, **bound)
        assert (response.status_code, response.json()["error"]["type"]) == (503, "unreachable")
        assert response.headers["retry-after"] == "10"

    @pytest.mark.parametrize(
        ("replies", "options"),
        [([DOWN], {}), (["Hi.", DOWN], {"limits": Limits(restart_wait=0)}), (["Hi.", DOWN], {"observe_only": True})],
        ids=["an address that never answered", "with the wait turned off", "while only observing"],
    )
    def test_no_wait(self, replies, options):
        upstream = Restarting(*replies)
        with pytest.raises(httpx.ConnectError):
            ask(upstream, *[{"tools": None}] * len(replies), **options)
        assert upstream.refused == 1

    def test_a_certificate_that_is_not_trusted_is_no_restart(self):
        def answer(request):
            if request.headers.get("x-second"):
                raise httpx.ConnectError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired")
            return httpx.Response(404)

        with httpx.Client(transport=streamkit.Transport(httpx.MockTransport(answer))) as client:
            client.post(URL, json=REQUEST)
            with pytest.raises(httpx.ConnectError):
                client.post(URL, json=REQUEST, headers={"x-second": "yes"})

    def test_the_number_that_wait_is_bounded(self, monkeypatch):
        monkeypatch.setattr(server, "MOST_WAITING", 2)
        facts = server.ServerFacts()
        assert [facts.may_wait(seconds, has_waited=False) for seconds in (0, 60, 60, 60)] == [True, True, True, False]
        assert facts.may_wait(60, has_waited=True)

    def test_one_too_many_gets_its_503_at_once(self, monkeypatch):
        monkeypatch.setattr(server, "MOST_WAITING", 0)
        response, _ = ask(Restarting("Hi.", DOWN, "Back."), {}, {})
        assert (response.status_code, "too many" in response.text) == (503, True)

    def test_they_do_not_return_in_the_same_instant(self):
        delays = [pauses.pause_for_restart(earlier_pauses=1000) for _ in range(200)]
        assert 0.9 < min(delays) < 1.5 < 3.5 < max(delays) <= 4

    @pytest.mark.anyio
    async def test_a_client_that_leaves_ends_its_wait(self, monkeypatch):
        monkeypatch.setattr(retry, "pause_for_restart", lambda _: 60)
        upstream = Restarting("Hi.", DOWN, "Back.")
        async with streamkit.Client("vllm:m", transport=upstream) as client:
            await client.complete("Go.")
            with anyio.move_on_after(0.3) as patience:
                await client.complete("Go.")
        assert (patience.cancelled_caught, len(upstream.requests)) == (True, 1)

    def test_the_client_waits_too(self):
        with streamkit.SyncClient("vllm:m", transport=Restarting("Hi.", *[DOWN] * 5, "Back.")) as client:
            assert [client.complete("Go.").text for _ in range(2)] == ["Hi.", "Back."]


SEAMS = {
    # rule: the software, what had been written, what the continuation brings, and the whole text
    "in a word": ("vllm", "the har", ["bour."], "the harbour."),
    "after a space, which the model writes again": ("vllm", "leave ", [" the", " bay."], "leave the bay."),
    "or does not": ("vllm", "leave ", ["the bay."], "leave the bay."),
    "in an indent": ("vllm", "def f():\n  ", ["\n", "    return"], "def f():\n    return"),
    "other white space is kept": ("vllm", "End. ", ["\n", " Next."], "End. \n Next."),
    "llama.cpp may say it all again": ("llamacpp", "the har", ["the ", "harb", "our."], "the harbour."),
    "or only seem to": ("llamacpp", "that is ", [" that"], "that is that"),
    "on vLLM a repeat is the model's": ("vllm", "ha", ["ha"], "haha"),
}

NOT_CONTINUED = {
    "an unknown server": ([dies_after("It is", software="ollama")], {}),
    "a structured answer": ([dies_after("It is")], {"response_format": {"type": "json_object"}}),
    "a guided one": ([dies_after("It is")], {"guided_regex": ".*"}),
    "a forced call": ([dies_after("It is")], {"tool_choice": "required"}),
    "several choices": ([dies_after("It is")], {"n": 2}),
    "a history that ends with the model": (
        [dies_after("It is")],
        {"messages": [{"role": "assistant", "content": "A"}]},
    ),
    "the request's own fault": ([Reply(body=[*dies_after("It is").body, event({"error": {"code": 400}})])], {}),
    "a stall": ([Reply(body=dies_after("It is").body, ending="hang")], {}),
    "a continuation that begins to reason": ([dies_after("It is"), Reply("Hello!", reasoning="Hm.")], {}),
    "also in its text": ([dies_after("It is"), Reply(body=sse("\n<th", "ink>Hm.</think>Hello!"))], {}),
    "one that is refused": ([dies_after("It is"), Reply(status=400)], {}),
}


class TestContinuing:
    @pytest.mark.parametrize(("software", "written", "rest", "whole"), SEAMS.values(), ids=list(SEAMS))
    def test_the_client_gets_the_whole_text_once(self, software, written, rest, whole):
        upstream = Restarting(dies_after(written, software=software), DOWN, Reply(body=sse(*rest)))
        response, kinds = ask(upstream)
        assert (seen(response), kinds) == ((whole, [], "stop"), ["waited", "continued"])
        assert response.content.count(b'"role"') == 1

    def test_the_request(self):
        upstream = Restarting(dies_after("It is a long way ", "to "), "go.")
        ask(upstream, {"max_tokens": 100})
        prefill = {"role": "assistant", "content": "It is a long way to"}
        fields = {"continue_final_message": True, "add_generation_prompt": False, "max_tokens": 95}
        assert upstream.requests[1] == REQUEST | fields | {"messages": [*REQUEST["messages"], prefill]}

    def test_blank_reasoning_is_no_new_answer(self):
        upstream = Restarting(dies_after("It is"), Reply(body=sse({"reasoning": "\n"}, " wet.")))
        assert seen(ask(upstream)[0]) == ("It is wet.", [], "stop")

    def test_a_saved_exchange_holds_both_parts(self, tmp_path):
        ask(Restarting(dies_after("It is"), " wet."), save_to=tmp_path)
        [path] = tmp_path.iterdir()
        assert (
            replay(Recording.from_bytes(path.read_bytes()), streamkit.default_pipeline()).steps[0].text == "It is wet."
        )

    def test_the_clients_own_prefill_grows(self):
        upstream = Restarting(dies_after(" is"), " wet.")
        ask(upstream, {"messages": [{"role": "assistant", "content": "It"}], "continue_final_message": True})
        assert upstream.requests[1]["messages"] == [{"role": "assistant", "content": "It is"}]

    @pytest.mark.parametrize(("replies", "fields"), NOT_CONTINUED.values(), ids=list(NOT_CONTINUED))
    def test_the_error_stays_and_no_new_answer_is_glued_on(self, replies, fields):
        upstream = Restarting(*replies, "A new answer.")
        response, kinds = ask(upstream, fields)
        assert (seen(response), len(upstream.requests)) == (("It is", [], "error"), len(replies))
        assert kinds in (["incomplete"], ["upstream"], ["stalled"])

    def test_a_gateway_that_lists_the_model_as_its_own_is_not_trusted(self):
        assert seen(ask(Restarting(dies_after("It is"), " wet.", owner="openai"))[0]) == ("It is", [], "error")

    def test_the_list_may_name_a_server_that_bears_no_marks(self):
        upstream = Restarting(dies_after("It is", software="ollama"), " wet.", owner="sglang")
        assert seen(ask(upstream)[0]) == ("It is wet.", [], "stop")

    def test_half_an_echo_does_not_leave_before_an_error(self):
        dies, echoes = (dies_after(text, software="llamacpp") for text in ("One two three", "One two"))
        assert seen(ask(Restarting(dies, Reply(body=echoes.body, ending="hang")))[0]) == ("One two three", [], "error")

    def test_at_most_three_times(self):
        upstream = Restarting(dies_after("a"))
        assert (seen(ask(upstream)[0]), len(upstream.requests)) == (("aaaa", [], "error"), 4)

    def test_the_stages_see_one_text(self):
        cut_marker = Restarting(dies_after(f"Wait.\n{CALL[:20]}"), CALL[20:])
        assert seen(ask(cut_marker)[0])[1:] == (["get_weather"], "tool_calls")
        open_fence = Restarting(dies_after("Like this:\n```\n"), f"\n{CALL}\n```\nSee?")
        assert seen(ask(open_fence)[0]) == (f"Like this:\n```\n{CALL}\n```\nSee?", [], "stop")

    def test_the_model_goes_on_from_its_own_words_and_not_from_a_stages(self):
        def shout(event):
            return event.replace(text=event.text.upper()) if isinstance(event, streamkit.Text) else event

        upstream = Restarting(dies_after("It is"), " wet.")
        assert seen(ask(upstream, stages=[shout])[0])[0] == "IT IS WET."
        assert upstream.requests[1]["messages"][-1]["content"] == "It is"

    def test_a_call_that_had_begun_is_asked_for_again_instead(self):
        upstream = Restarting(dies_after("Wait.", native("get_weather", '{"ci')), Reply("Wait.", calls=[LYON]))
        assert seen(ask(upstream)[0]) == ("Wait.", ["get_weather"], "tool_calls")
        assert upstream.requests[1]["messages"] == REQUEST["messages"]

    def test_wrap_continues_too(self):
        with httpx.Client(transport=Restarting(dies_after("Wait"), DOWN, f".\n{CALL}")) as client:
            with client.stream("POST", URL, json=REQUEST) as response:
                step = streamkit.wrap_sync(response, client=client).result()
        assert (step.text.strip(), calls_of(step), "continued" in kinds_of(step)) == ("Wait.", [LYON], True)

    def test_a_server_that_stays_away_leaves_the_first_error(self):
        with httpx.Client(transport=Restarting(dies_after("It is"), DOWN)) as client:
            with client.stream("POST", URL, json=REQUEST) as response, pytest.raises(StreamError) as raised:
                streamkit.wrap_sync(response, client=client, limits=Limits(restart_wait=0.01)).result()
        assert (raised.value.kind, raised.value.partial.text) == ("incomplete", "It is")
