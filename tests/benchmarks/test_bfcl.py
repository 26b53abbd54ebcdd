"""The benchmark's own rules. tests/real_servers runs it with BFCL and vLLM."""

import json
from xml.etree import ElementTree

import httpx
import pytest

from benchmarks.bfcl import answers, comparisons, report
from benchmarks.bfcl.__main__ import main
from benchmarks.bfcl.answers import Generation, SavedAnswer, fingerprint
from benchmarks.bfcl.hard import HARD
from benchmarks.bfcl.models import SavedModel
from benchmarks.bfcl.plot import plot
from benchmarks.bfcl.question import CannotRun, Question
from benchmarks.bfcl.values import altered
from streamkit.testing import Reply, ScriptedServer
from tests.support import CALL, TOOLS

VALUES = {
    # rule: the model writes, the caller gets, whether that is an alteration
    "escapes of valid JSON are read": (r'{"v": "a\"\\\n\u00e9\ud83d\ude00\/"}', 'a"\\\né😀/', False),
    "a backspace in valid JSON is what JSON says": (r'{"v": "\bTODO"}', "\bTODO", False),
    "an illegal escape may stay": (r'{"v": "\d+"}', r"\d+", False),
    "single quotes are quotes": (r"{'v': 'it\'s'}", "it's", False),
    "a number may lose its quotes": ('{"v": "5"}', 5, False),
    "a number may gain quotes": ('{"v": 5}', "5", False),
    "Python's words are values": ("{'v': [True, None]}", [True, None], False),
    "a backslash may not go": (r'{"v": "\d+"}', "d+", True),
    "a backslash may not come": (r'{"v": "\d+"}', r"\\d+", True),
    "a backspace beside an illegal escape was not meant": (r'{"v": "\bx\s"}', "\bx\\s", True),
    "a value may not be closed early": ('{"v": "Paris"}', "Par", True),
    "a value may not end at an inner quote": ('{"v": "say "hi" now"}', "say ", True),
    "white space counts": ('{"v": "a "}', "a", True),
    "a number may not change": ('{"v": 15}', 5, True),
    "a truth may not be invented": ('{"v": false}', True, True),
    "nested values count": ('{"v": [{"w": "a"}]}', [{"w": "b"}], True),
}


@pytest.mark.parametrize(("written", "value", "changed"), VALUES.values(), ids=list(VALUES))
def test_altered_values(written, value, changed):
    assert bool(altered([{"tool": {"v": value}}], written)) == changed


def first_request(answer, question):
    return SavedModel(None).settings(answer) | {"messages": question.messages, "tools": question.tools}


def test_the_saved_answers_to_our_tasks_are_for_the_tasks_as_they_stand():
    ours = [answer for answer in answers.load() if answer.id in HARD]
    assert {answer.id for answer in ours} == HARD.keys()
    assert all(fingerprint(first_request(answer, HARD[answer.id]), 0) in answer.generations for answer in ours)


MESSAGES = [{"role": "user", "content": "Weather?"}]
WANTS_LYON = Question(MESSAGES, [TOOLS["get_weather"]], [{"get_weather": {"city": "Lyon"}}].__eq__)
WANTS_NO_CALL = Question(MESSAGES, [TOOLS["get_weather"]], [].__eq__)
UNFINISHED = '<tool_call>{"name": "get_weather", "arguments": {"city": "Ly</tool_call>'


def saved(text, question=WANTS_LYON):
    answer = SavedAnswer("hard", "q", 1)
    answer.generations[fingerprint(first_request(answer, question), 0)] = Generation(text)
    return answer


def play(answer, question=WANTS_LYON, weights=None):
    """Behind a server that leaks every call. Gives the comparison, and the scripts that the server got."""
    scripts = []

    def leak(request):
        scripts.append(request["vllm_xargs"]["script"])
        return Reply(scripts[-1])

    def serve(request):
        if request.url.path == "/tokenize":
            return httpx.Response(200, json={"tokens": [1, 2]})
        return ScriptedServer(leak).handle_request(request)

    with httpx.Client(base_url="http://127.0.0.1/v1", transport=httpx.MockTransport(serve)) as server:
        return comparisons.run(SavedModel(server, weights), [answer], {"q": question}, 1)[0], scripts


def test_both_sides_read_one_generation():
    comparison, scripts = play(saved(CALL))
    assert (comparison.right_without, comparison.right_with, comparison.altered, scripts) == (False, True, [], [CALL])


def test_a_needless_call_that_the_server_hid_counts_as_made_worse():
    done = {"leaking": [play(saved(CALL), WANTS_NO_CALL)[0]]}
    assert report.scores(done) == [report.Score("hard", "leaking", 1, 1, 0, 1, 0, 0)]
    assert list(report.remarks(done)) == ["Made worse: leaking, hard, q (1): [{'get_weather': {'city': 'Lyon'}}]"]


def test_a_further_request_with_no_saved_answer_is_refused_and_reported():
    comparison, scripts = play(saved(UNFINISHED))
    assert (comparison.right_with, comparison.unanswered, scripts) == (False, 1, [UNFINISHED])
    assert "no saved answer" in list(report.remarks({"leaking": [comparison]}))[-1]


def test_a_changed_question_gets_no_old_answer():
    with pytest.raises(CannotRun, match="No answer is saved"):
        play(saved(CALL), Question([{"role": "user", "content": "Rain?"}], WANTS_LYON.tools, bool))


def test_the_same_request_sent_again_is_another_generation():
    assert fingerprint({"a": 1}, 0) == fingerprint({"a": 1, "stream": True}, 0) != fingerprint({"a": 1}, 1)


def test_a_second_try_is_recorded_from_vllms_prompt_and_played_again():
    prompts = []

    def complete(request):
        prompts.append(json.loads(request.content)["prompt"])
        return httpx.Response(200, json={"choices": [{"text": CALL + "<|im_end|>", "finish_reason": "stop"}]})

    answer = saved(UNFINISHED)
    with httpx.Client(base_url="http://127.0.0.1/v1", transport=httpx.MockTransport(complete)) as weights:
        play(answer, weights=weights)
    comparison, scripts = play(answer)
    assert (prompts, comparison.right_with, comparison.altered, scripts) == ([[1, 2]], True, [], [UNFINISHED, CALL])
    remark = "Second tries: leaking, Hard arguments: 1 right, 0 wrong, 0 ended in an error."
    assert list(report.remarks({"leaking": [comparison]})) == [remark]


def live(reply, *options):
    with ScriptedServer(lambda request: reply).listen() as url:
        return main(["--url", url, "--model", "m", "--set", "fresh", "--limit", "2", *options])


def test_a_live_model_is_scored(tmp_path, capsys):
    call = r'<tool_call>{"name": "replace", "arguments": {"pattern": "\s+$", "replacement": "END"}}</tool_call>'
    assert live(Reply(call), "--json", str(tmp_path / "rows.json")) == 0
    assert "| Fresh hard arguments | m | 2 | 0 | 1 | 0 | 0 | 0 |" in capsys.readouterr().out
    assert json.loads((tmp_path / "rows.json").read_bytes())[0]["right_with"] == 1


def test_a_server_that_refuses_everything_gives_no_table(capsys):
    assert live(Reply(body=[b'{"error": {"message": "No such model."}}'], status=404)) == 2
    out, err = capsys.readouterr()
    assert (out, "No such model." in err) == ("", True)


def test_a_bar_is_as_long_as_its_share():
    boxes = ElementTree.fromstring(plot([report.Score("bfcl", "right", 8, 2, 6, 0, 0, 0)])).findall("{*}rect")
    track, without, _, mended = (float(box.get("width")) for box in boxes[-4:])
    assert (without / track, mended / track) == (0.25, 0.75)
