"""The same two outputs, however they were logged."""

import csv
import io
import json

import pytest

from streamkit.survey.logs import Logs
from streamkit.wire.chat.plain import read_plainly
from streamkit.wire.recording import Recording
from tests.support import CALL, REQUEST, payloads, sse

TEXTS = ['Très "bien",\nmerci; à plus.', CALL]


def lines(row):
    return "".join(json.dumps(row(text), ensure_ascii=False) + "\n" for text in TEXTS)


def table(headings=("id", "output"), delimiter=","):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([headings, *enumerate(TEXTS)])
    return file.getvalue()


def whole(text):
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


STREAMS = [b"".join(sse(text)) for text in TEXTS]
SAVED = [Recording(body=body, request=REQUEST).to_bytes() for body in STREAMS]
CHUNKS = [chunk | {"id": f"c{n}"} for n, body in enumerate(STREAMS) for chunk in payloads(body)]

LOGGED_AS = {
    "JSON lines": {"a.jsonl": lines(lambda text: {"text": text})},
    "another of the fields, in capitals": {"a.jsonl": lines(lambda text: {"Completion": text, "text": None})},
    "strings": {"a.jsonl": lines(str)},
    "JSON lines under any name": {"a.txt": lines(lambda text: {"content": text})},
    "JSON lines in UTF-16": {"a.jsonl": lines(lambda text: {"text": text}).encode("utf-16")},
    "JSON lines with a BOM and CRLF": {"a.jsonl": "\ufeff" + lines(lambda t: {"text": t}).replace("\n", "\r\n\r\n")},
    "JSON lines as PowerShell's Set-Content writes them": {"a.jsonl": lines(lambda t: {"text": t}).encode("cp1252")},
    "JSON lines with NaN": {"a.log": lines(lambda text: {"text": text, "output": float("nan")})},
    "a quiz's choices beside the output": {"a.jsonl": lines(lambda text: {"choices": ["3", "4"], "output": text})},
    "a quiz's choices as objects": {"a.jsonl": lines(lambda text: {"choices": [{"text": "3"}], "output": text})},
    "no error beside the content": {"a.jsonl": lines(lambda text: {"response": {"content": text, "error": None}})},
    "a grader's error beside the output": {"a.jsonl": lines(lambda text: {"output": text, "error": "wrong"})},
    "an array with objects on lines of their own": {
        "a.json": "[" + ",".join(f'{{"output":\n {json.dumps({"content": text})}\n}}' for text in TEXTS) + "]"
    },
    "a JSON array": {"a.json": json.dumps([{"text": text} for text in TEXTS], indent=1)},
    "objects as jq prints them": {"a.json": "\n".join(json.dumps(whole(text), indent=2) for text in TEXTS)},
    "whole responses": {"a.jsonl": lines(whole)},
    "whole responses in a field": {"a.jsonl": lines(lambda text: {"response": json.dumps(whole(text))})},
    "the Batch API's results": {"a.jsonl": lines(lambda text: {"response": {"status_code": 200, "body": whole(text)}})},
    "text completions": {"a.jsonl": lines(lambda text: {"choices": [{"text": text, "finish_reason": "stop"}]})},
    "a text completion with n=2": {"a.jsonl": json.dumps({"choices": [{"text": text} for text in TEXTS]})},
    "messages": {"a.jsonl": lines(lambda text: {"output": {"role": "assistant", "content": text}})},
    "chunks": {"a.jsonl": "\n".join(map(json.dumps, CHUNKS))},
    "CSV": {"a.csv": table()},
    "Excel's CSV": {"a.csv": f"Outputs of May\r\n\r\n{table(('Id', ' Output'), ';')};\r\n".encode("cp1252")},
    "a title that could be a heading": {"a.csv": f"Output,\n\n{table()}"},
    "Excel's Unicode text": {"a.txt": table(delimiter="\t").encode("utf-16")},
    "tabs": {"a.tsv": table(delimiter="\t")},
    "text files, and no hidden one": {"1.txt": TEXTS[0].replace("\n", "\r\n"), "in/2": TEXTS[1], ".hidden": "No."},
    "saved exchanges": {"1.sse": SAVED[0], "2.sse": SAVED[1]},
    "saved exchanges in one file": {"a.sse": b"".join(SAVED)},
    "streams in one file": {"a.sse": b"".join(STREAMS)},
}


def read(folder, files, field=None):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Logs([folder], field=field))


def texts_of(samples):
    return [read_plainly(sample.recording).choices[0].text for sample in samples]


@pytest.mark.parametrize("files", LOGGED_AS.values(), ids=list(LOGGED_AS))
def test_outputs_read_the_same_however_they_were_logged(tmp_path, files):
    assert texts_of(read(tmp_path, files)) == TEXTS


NAMED = {
    "Raw answer": {"a.csv": table(("text", "raw_answer"))},
    "outputs.0.text": {"a.jsonl": lines(lambda text: {"text": "The prompt.", "outputs": [{"text": text}]})},
    "outputs.*.text": {"a.jsonl": json.dumps({"outputs": [{"text": text} for text in TEXTS]})},
    "messages.-1": {"a.jsonl": lines(lambda text: {"messages": [{"content": "Why?"}, {"content": text}]})},
    "answer": {"a.txt": "Of May\n" + table(("id", "answer"))},
    "generation": {"1.txt": json.dumps({"generation": TEXTS[0]}), "2.log": json.dumps({"generation": TEXTS[1]})},
    "by_id.*": {"a.jsonl": lines(lambda text: {"by_id": {str(len(text)): text}})},
}


@pytest.mark.parametrize("field", NAMED)
def test_a_field_can_be_named(tmp_path, field):
    assert texts_of(read(tmp_path, NAMED[field], field)) == TEXTS


def test_a_nested_output_has_the_finish_reason_that_stands_nearest(tmp_path):
    row = {"finish_reason": "stop", "outputs": [{"text": "It is", "finish_reason": "length"}, {"text": "Hi."}]}
    samples = read(tmp_path, {"a.jsonl": json.dumps(row)}, "outputs.*.text")
    assert [payloads(s.recording.body)[-1]["choices"][0]["finish_reason"] for s in samples] == ["length", "stop"]


@pytest.mark.parametrize("outputs", [[], "Hi.", [{"text": "Hi."}, {}]])
def test_a_star_skips_nothing_in_silence(tmp_path, outputs):
    [row] = read(tmp_path, {"a.jsonl": json.dumps({"outputs": outputs})}, "outputs.*.text")
    assert "it has no field 'outputs.*.text'" in row.cause


RAW = {
    "one object": '{"text": "Hi."}',
    "a quiz": '{"choices": ["a", "b"]}',
    "calls in JSON": '{"name": "get_time", "arguments": {}}\n' * 3,
    "JSON lines in a code block": "```\n" + '{"text": "Hi."}\n' * 5 + "```",
    "a table with commas": "text,size\na,1",
    "a line of an event stream": "data: none",
    "nothing": "",
}


@pytest.mark.parametrize("text", RAW.values(), ids=list(RAW))
def test_a_text_file_that_looks_like_a_log_is_one_output(tmp_path, text):
    assert texts_of(read(tmp_path, {"a.txt": text})) == [text]


@pytest.mark.parametrize("first", ['"Size, text, colour"', "Output"])
def test_a_table_of_one_column_keeps_its_heading(tmp_path, first):
    assert texts_of(read(tmp_path, {"a.csv": f"Text\n{first}\nHi.\n"})) == [first.strip('"'), "Hi."]


BAD_LINES = {
    "cut inside a character": b'{"text": "caf\xc3',
    "a banner": b"[2026-12-01 10:00:00] INFO started",
    "a lone brace": b"{",
    "a cut array": b'[{"text"',
    "zeros after a crash": b"\0\0\0\0",
}


@pytest.mark.parametrize("bad", BAD_LINES.values(), ids=list(BAD_LINES))
@pytest.mark.parametrize(("name", "place"), [("a.jsonl", 0), ("a.log", 0), ("a.jsonl", 1), ("a.jsonl", 2)])
def test_a_bad_line_spoils_no_other(tmp_path, name, place, bad):
    rows = lines(lambda text: {"text": text, "prompt": "x" * 9000}).encode().splitlines()
    entries = read(tmp_path, {name: b"\n".join([*rows[:place], bad, *rows[place:]])})
    assert entries.pop(place).source.endswith(f"{name}:{place + 1}")
    assert texts_of(entries) == TEXTS


def test_a_bad_line_among_chunks_is_named(tmp_path):
    first, *others = map(json.dumps, CHUNKS)
    bad, *samples = read(tmp_path, {"a.jsonl": "\n".join([first, '{"cho', *others])})
    assert ("a.jsonl:2: it is not JSON" in str(bad), texts_of(samples)) == (True, TEXTS)


RUNS = {
    # Each chunk's id, in capitals if it has a role.
    "a new id and a role begin a response": ("AaBb", ["Aa", "Bb"]),
    "also where every chunk has a role": ("AABB", ["AA", "BB"]),
    "a new id alone does not": ("Aabb", ["Aabb"]),
    "nor a new id and a role in every chunk": ("ABCD", ["ABCD"]),
}


@pytest.mark.parametrize(("ids", "texts"), RUNS.values(), ids=list(RUNS))
def test_a_cut_stream_is_not_joined_to_the_next(tmp_path, ids, texts):
    deltas = [{"content": letter, "role": "assistant" if letter.isupper() else None} for letter in ids]
    chunks = [json.dumps({"id": delta["content"].lower(), "choices": [{"delta": delta}]}) for delta in deltas]
    assert texts_of(read(tmp_path, {"a.sse": "".join(f"data: {chunk}\n\n" for chunk in chunks)})) == texts


UNREADABLE = {
    "a.log:2: it has none of the fields": '{"generation": "a"}\n{"generation": "b"}',
    "e.jsonl:1: one of its tool_calls has neither": '{"content": "", "tool_calls": [{"tool": "a"}]}',
    "a.jsonl:2: it is not JSON": '{"text": "a"}\n{"text": "b',
    "b.jsonl:1: it has none of the fields text, output, content, completion. Name one of answer": '{"answer": "a"}',
    "c.jsonl:1: any of text, output could be the output": '{"text": "Why?", "output": "So."}',
    "d.jsonl:1: its output is neither text nor a chat completion": '{"output": 7}',
    "a.csv: it has no row of headings": "question,answer\na,b",
    "b.csv:2: a cell has no heading": "id,text\n1,Well, yes",
    "d.csv:3: it has none of the fields": "id,text\n1,a\nTotal: 1",
    "c.csv:3: its quotes do not pair up": 'text\na\n"b\nc',
    "a.sse: it is no response": "<html>502</html>",
    "b.sse: it holds no chunk": 'data: {"type": "message_start"}\n\n',
    "c.sse: its first line is not a recording's header": ': streamkit-recording {"version": 99}\n\n',
    "a.gz: it is not text": b"\x1f\x8b\x08\0\0",
}


@pytest.mark.parametrize("message", UNREADABLE)
def test_what_cannot_be_read_is_named_with_its_cause(tmp_path, message):
    assert message in str(read(tmp_path, {message.partition(":")[0]: UNREADABLE[message]})[-1])


def test_a_long_file_is_utf_8_wherever_its_first_bytes_end(tmp_path):
    files = {"a.csv": "text\n" + ("é" * 100_000 + "\n") * 6}
    assert set(texts_of(read(tmp_path, files))) == {"é" * 100_000}
