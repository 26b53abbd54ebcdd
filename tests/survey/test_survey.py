import json
import pickle
import shlex

import pytest

from streamkit import ExtractToolCalls, Pipeline, default_pipeline
from streamkit.dialects import Call, Dialect
from streamkit.survey.counting import Survey
from streamkit.survey.samples import of_text
from streamkit.wire.recording import Recording
from tests.support import CALL, REQUEST, sse

AT_SIGNS = '@@run get_weather {"city": "Lyon"} @@end'


def log(*rows):
    return {"log.jsonl": "\n".join(json.dumps({"text": row} if isinstance(row, str) else row) for row in rows)}


def surveyed(streamkit, *rows, options=("--request", "request.json")):
    return json.loads(streamkit("survey", "log.jsonl", "--json", *options, files=log(*rows)).stdout)


def counts(tallies):
    return [(tally["name"], tally["outputs"]) for tally in tallies]


FATES = {
    "prose with HTML": ("It is <b>noon</b>.", "clean"),
    "an answer that its own history ends with": (
        {"text": "Hi.", "messages": [{"role": "assistant", "content": "Hi."}]},
        "clean",
    ),
    "a call as text": (CALL, "mended"),
    "broken arguments": (
        {"content": None, "tool_calls": [{"function": {"name": "get_time", "arguments": "{}}"}}]},
        "mended",
    ),
    "nothing": ("", "newly_failed"),
    "a call that the limit cut": ({"text": CALL[:-16], "finish_reason": "length"}, "newly_failed"),
    "a server's error": ({"response": {"error": {"message": "No."}}}, "already_failed"),
    "no output, and an error": ({"output": None, "error": "timeout"}, "already_failed"),
    "no output, and no error": ({"output": None, "error": None}, "newly_failed"),
    "a failed row of a batch": ({"response": None, "error": {"code": "batch_expired"}}, "already_failed"),
    "an error alone": ({"error": {"message": "No."}}, "already_failed"),
    "LangChain's calls": ({"content": "", "tool_calls": [{"name": "get_weather", "args": {"city": "Lyon"}}]}, "clean"),
    "tools beside a request without them": (
        {"text": CALL, "request": {"model": "m", "messages": []}, "tools": REQUEST["tools"]},
        "mended",
    ),
    "tools beside a request with its own": (
        {"text": CALL, "request": {"tools": REQUEST["tools"][-1:]}, "tools": REQUEST["tools"]},
        "left",
    ),
    "unknown markup": ("<|run|>get_time", "left"),
    "a tool that the row's own request lacks": ({"text": CALL, "tools": REQUEST["tools"][-1:]}, "left"),
}


@pytest.mark.parametrize(("row", "fate"), FATES.values(), ids=list(FATES))
def test_each_output_has_one_fate(streamkit, row, fate):
    [model] = surveyed(streamkit, row)["models"]
    assert (model["outputs"], model[fate]) == (1, 1)


def test_a_repeated_step_is_kept_as_in_the_proxy_and_replays_alike(streamkit):
    messages = [{"role": "assistant", "content": "I will look."}, {"role": "tool", "content": "Sunny."}]
    [model] = surveyed(streamkit, {"text": "I will look.", "messages": messages})["models"]
    assert (model["left"], counts(model["notices"])) == (1, [("repeated_step", 1)])
    command = shlex.split(model["notices"][0]["replay"])[1:]
    replays = (json.loads(streamkit(*words, "--json").stdout) for words in (command, command[:2]))
    assert [report["streamkit"]["choices"][0]["text"] for report in replays] == ["I will look.", ""]


def test_excels_separator_line_is_read_on_standard_input(streamkit):
    assert json.loads(streamkit("survey", "-", "--json", stdin="sep=;\nOutput\nWell, yes\n").stdout)["outputs"] == 1


def test_markup_is_ranked_by_model_and_its_shortest_example_replays(streamkit):
    texts = ["<|plan|>So.", "At some length: <|run|>x <|run|>y", "<|run|>x"]
    report = surveyed(streamkit, *({"model": "new", "text": text} for text in texts), CALL)
    new, other = report["models"]
    assert (report["version"], new["model"], other["model"]) == (1, "new", REQUEST["model"])
    assert counts(new["unknown_markup"]) == [("<|run|>", 2), ("<|plan|>", 1)]
    assert new["unknown_markup"][0]["source"] == "log.jsonl:3"
    replayed = json.loads(streamkit(*shlex.split(new["unknown_markup"][0]["replay"])[1:], "--json").stdout)
    assert replayed["streamkit"]["choices"][0]["text"] == "<|run|>x"


def test_without_a_request_the_tools_that_are_called_are_assumed(streamkit):
    tags = "<tool_call>\n<function=tide>\n<parameter=port>\nBrest\n</parameter>\n</function>\n</tool_call>"
    bare = '{"name": "sun", "arguments": {}}'
    report = surveyed(streamkit, CALL, tags, bare, f"Write `{CALL.replace('get_', 'set_')}`.", options=())
    assert (report["without_request"], report["models"][0]["mended"]) == (4, 3)
    assert {"get_weather", "sun", "tide"} <= set(report["assumed_tools"])
    assert "--request FILE" in streamkit("survey", "log.jsonl").stderr


def test_only_the_first_of_many_assumed_tools_are_named(streamkit):
    surveyed(streamkit, *(CALL.replace("get_weather", f"tool_{letter}") for letter in "abcdefghijk"), options=())
    assert "tool_j and others." in " ".join(streamkit("survey", "log.jsonl").stderr.split())


def test_an_example_replays_through_the_users_own_pipeline(streamkit):
    [model] = surveyed(streamkit, AT_SIGNS, options=("--pipeline", "examples.dialect:pipeline"))["models"]
    replayed = json.loads(streamkit(*shlex.split(model["notices"][0]["replay"])[1:], "--json").stdout)
    assert replayed["streamkit"]["choices"][0]["calls"] == [{"name": "get_weather", "arguments": {"city": "Lyon"}}]


def test_a_saved_exchange_keeps_its_own_request_and_examples_are_not_surveyed(streamkit):
    files = {"saved/a.sse": Recording(body=b"".join(sse(CALL, "<|x|>")), request={"model": "own"}).to_bytes()}
    command = ("survey", "saved", "--json", "--request", "request.json", "--save-to", "saved/examples")
    for _ in range(2):
        [model] = json.loads(streamkit(*command, files=files).stdout)["models"]
        assert (model["model"], model["outputs"], model["mended"]) == ("own", 1, 0)


def test_a_bad_row_is_reported_and_the_others_count(streamkit):
    result = streamkit("survey", "-", stdin='{"text": "One."}\n{"text": "Two."}\n{"text": "Thr')
    assert (result.exit_code, "│       2 │" in result.stdout) == (1, True)
    assert "standard input:3: it is not JSON" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.jsonl"], "There is no missing.jsonl"),
        (["log.jsonl", "--html", "report.html"], "save it with `> report.html`"),
        (["log.jsonl", "--field", "answer"], "it has no field 'answer', only text"),
        (["log.jsonl", "--json", "--html"], "not both"),
    ],
)
def test_unusable_input_names_its_cause(streamkit, words, message):
    result = streamkit("survey", *words, files=log("Hi."))
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_the_report_is_not_lost_when_examples_cannot_be_saved(streamkit):
    result = streamkit("survey", "log.jsonl", "--save-to", "request.json", files=log(CALL))
    assert (result.exit_code, "text_call" in result.stdout, "--save-to" in result.stderr) == (0, True, True)


def test_a_logs_text_stays_text(streamkit):
    files = log({"model": "<script>[red]\x1b[2J", "text": "<|\x1b[2J&|>"})
    terminal, page = (streamkit("survey", "log.jsonl", *flag, files=files).stdout for flag in ([], ["--html"]))
    assert r"<script>[red]\x1b[2J" in terminal
    assert r"&lt;|\x1b[2J&amp;|&gt;" in page
    assert "\x1b" not in terminal + page
    assert "<script" not in page


def test_the_page_leaves_out_the_middle_of_a_long_text_but_not_its_change(streamkit):
    files = log("Some words. " * 10_000 + f"\n{CALL}")
    page = streamkit("survey", "log.jsonl", "--request", "request.json", "--html", files=files).stdout
    assert (len(page) < 20_000, "characters are not shown" in page, "<ins>get_weather" in page) == (True, True, True)


def test_the_page_shows_a_stage_that_raises(streamkit):
    page = streamkit("survey", "log.jsonl", "--stage", f"{__name__}:raises", "--html", files=log("Hello.")).stdout
    assert "<mark>A stage raised" in page


def test_memory_stays_flat_when_every_output_has_markup_of_its_own(caplog):
    survey = Survey(Pipeline())
    caplog.set_level("ERROR", "streamkit")
    for number in range(800):
        text = f"<|t{number}|><|late|>" if number > 500 else f"<|t{number}|>"
        survey.add(of_text("log", text)._replace(knows_tools=True))
    assert 0 < pickle.dumps(survey).count(b'"content":"<|t') <= 200
    [first, *_] = survey.report(lambda _: None).models[0].unknown_markup
    assert (first.name, first.outputs) == ("<|late|>", 299)


def test_a_users_dialect_is_fuzzed_from_a_log(streamkit):
    command = ("fuzz", "log.jsonl", "--examples", "120", "--seed", "1", "--pipeline")
    assert streamkit(*command, "examples.dialect:pipeline", files=log(f"So. {AT_SIGNS}")).exit_code == 0
    result = streamkit(*command, f"{__name__}:careless", "--request", "request.json")
    assert (result.exit_code, "it raised JSONDecodeError" in result.stdout) == (1, True)


def read_carelessly(markup):
    return [Call(markup.name(), json.loads(markup.until("@@end")))]


careless = default_pipeline(ExtractToolCalls([Dialect("careless", ("@@run",), read_carelessly)]))


@pytest.mark.parametrize("name", ["a.sse", "a.jsonl", "a.csv", "a.pdf"])
def test_fuzz_fails_on_a_file_that_it_cannot_read(streamkit, name):
    result = streamkit("fuzz", name, files={name: "Not what it seems."})
    assert (result.exit_code, name in result.stderr, result.stdout) == (2, True, "")


def raises(event):
    if "Hello" in getattr(event, "text", ""):
        raise KeyError("x")
    return event


def test_fuzz_names_and_saves_a_seed_that_a_stage_raises_on(streamkit):
    result = streamkit("fuzz", "log.jsonl", "--stage", f"{__name__}:raises", files=log("Hi.", "Hello."))
    assert (result.exit_code, "raised KeyError('x') on log.jsonl:2" in result.stdout) == (1, True)
    with pytest.raises(KeyError):
        streamkit(*shlex.split(result.stdout.splitlines()[-1])[1:])


def interrupts(event):
    raise KeyboardInterrupt


def test_an_interrupted_fuzz_is_no_success(streamkit):
    result = streamkit("fuzz", "--stage", f"{__name__}:interrupts")
    assert (result.exit_code, "interrupted" in result.stdout, "no law" in result.stdout) == (1, True, False)


@pytest.mark.parametrize(("files", "warning"), [([], "they are ignored"), (["a.csv"], "a.csv:2 is the first")])
def test_fuzz_warns_of_what_it_ignored_or_assumed(streamkit, files, warning):
    command = ("fuzz", *files, "--examples", "1", "--seed", "1", "--request", "request.json")
    result = streamkit(*command, files={"a.csv": "text\ncafé".encode("cp1252")})
    assert (result.exit_code, warning in result.stderr, result.stderr.count("\n")) == (0, True, 1)


WHOLE = json.dumps({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]})
CHUNK = json.dumps({"usage": {}, "choices": [{"delta": {"content": "Hi."}}]})
REPLAYED = {
    # 2 points to `survey`, and 1 shows the response's error.
    "responses around a bad line": ("a.jsonl", f'{WHOLE}\n{{"cut\n{WHOLE}', 2),
    "responses around an error": ("a.jsonl", f'{WHOLE}\n{{"error": "No."}}\n{WHOLE}', 2),
    "a log with a field of its own": ("a.jsonl", '{"generation": "Hi."}\n' * 2, 2),
    "a log of one row": ("a.jsonl", '{"text": "Hi."}', 2),
    "a raw output": ("a.txt", "<|act|>x", 2),
    "chunks around a bad line": ("a.jsonl", f'{CHUNK}\n{{"cut\n{CHUNK}', 1),
    "chunks and an error": ("a.jsonl", f'{CHUNK}\n{{"error": "No."}}', 1),
    "a cut response": ("a.txt", WHOLE[:30], 1),
    "a login page": ("a.txt", "<!DOCTYPE html>", 1),
    "another service's answer": ("a.json", '{"detail": "Not Found"}', 1),
    "a whole response": ("a.txt", WHOLE, 0),
}


@pytest.mark.parametrize(("name", "content", "status"), REPLAYED.values(), ids=list(REPLAYED))
def test_replay_points_to_survey_for_what_is_not_one_response(streamkit, name, content, status):
    words = (name, "--request", "request.json", "--stage", f"{__name__}:raises")
    result = streamkit("replay", *words, files={name: content})
    assert (result.exit_code, shlex.join(["streamkit", "survey", *words]) in result.stderr) == (status, status == 2)
