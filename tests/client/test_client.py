import base64
import io
import subprocess
import sys
import time
from dataclasses import dataclass
from email.utils import formatdate

import anyio
import msgspec
import pydantic
import pypdfium2
import pytest
from PIL import Image

import streamkit
from streamkit import Attachment, StreamError
from streamkit.testing import Reply, ScriptedServer


@pytest.fixture
def waits(monkeypatch):
    seconds = []

    async def sleep(delay):
        seconds.extend([delay] if delay else [])

    monkeypatch.setattr(anyio, "sleep", sleep)
    return seconds


@pytest.mark.parametrize(
    ("header", "value", "least", "most"),
    [
        ("retry-after", "2", 2, 2),
        ("retry-after", "1.5", 1.5, 1.5),
        ("retry-after-ms", "1500", 1.5, 1.5),
        ("retry-after", lambda: formatdate(time.time() + 60, usegmt=True), 30, 60),
        ("retry-after", "soon", 0.375, 0.5),
        ("retry-after", "nan", 0.375, 0.5),
    ],
)
def test_retry_after_is_respected_in_each_form(client, waits, header, value, least, most):
    refusal = Reply(status=429, headers=[(header, value() if callable(value) else value)])
    assert client("m", refusal, "Hi.").complete("Go.").text == "Hi."
    assert least <= waits[0] <= most


TRIES = {
    "a 503": (Reply(status=503), 3),
    "an error in a 200 before any output": (Reply(ending="error"), 3),
    "a lost connection": (Reply(ending="drop"), 3),
    "not after output": (Reply("It is", ending="error"), 1),
    "not a 400": (Reply(status=400), 1),
    "not against the server's word": (Reply(status=500, headers=[("x-should-retry", "false")]), 1),
    "not after an hour": (Reply(status=429, headers=[("retry-after", "3600")]), 1),
}


@pytest.mark.parametrize(("reply", "tries"), TRIES.values(), ids=list(TRIES))
def test_what_is_retried(client, waits, reply, tries):
    with pytest.raises(StreamError):
        list((asked := client("m", reply)).stream("Go."))
    assert len(asked.server.requests) == tries


def test_a_server_that_is_down_is_named():
    with ScriptedServer("Hi.").listen() as url:
        pass
    with streamkit.SyncClient(base_url=url, retries=0) as client:
        with pytest.raises(StreamError, match=f"{url.removesuffix('/v1')} cannot be reached"):
            client.complete("Go.")


def test_leaving_a_stream_early_closes_it(client):
    with (asked := client("m", "one two three")).stream("Go.") as answer:
        assert (next(answer), asked.server.open_responses) == (streamkit.Text("one"), 1)
    assert asked.server.open_responses == 0


@pytest.mark.anyio
async def test_the_async_client_on_each_loop():
    async with streamkit.Client(transport=ScriptedServer("one two")) as client:
        assert [piece async for piece in client.stream("Go.").text()] == ["one", " two"]


class Struct(msgspec.Struct):
    town: str
    days: list[int]


@dataclass
class Data:
    town: str
    days: list[int]


class Model(pydantic.BaseModel):
    town: str
    days: list[int]


@pytest.mark.parametrize("kind", [Struct, Data, Model])
def test_extract_gives_a_validated_value_and_asks_again_once(client, kind):
    asked = client("m", '{"town": "Lyon", "days": ["many"]}', '```json\n{"town": "Lyon", "days": [2],}\n```')
    assert asked.extract("Plan.", kind) == kind(town="Lyon", days=[2])
    first, second = asked.server.requests
    assert list(first["response_format"]["json_schema"]["schema"]["properties"]) == ["town", "days"]
    assert first["messages"][0]["content"].startswith("Plan.\n\nAnswer with JSON")
    assert "days" in second["messages"][-1]["content"].partition("Answer with JSON")[0]


@pytest.mark.parametrize(
    ("reply", "cause", "tries"),
    [
        (Reply('{"town": "Ly'), "does not fit", 2),
        (Reply('{"town": "a", "days": []}', finish_reason="length"), "token limit", 1),
    ],
)
def test_extract_never_guesses(client, reply, cause, tries):
    with pytest.raises(StreamError, match=cause) as raised:
        (asked := client("m", reply)).extract("Plan.", Struct)
    assert (raised.value.kind, raised.value.original, len(asked.server.requests)) == (
        "invalid_output",
        reply.text,
        tries,
    )


def pdf(pages, size=(595, 842)):
    document = pypdfium2.PdfDocument.new()
    for _ in range(pages):
        document.new_page(*size).close()
    document.save(data := io.BytesIO())
    document.close()
    return data.getvalue()


def sizes(parts):
    return [Image.open(io.BytesIO(base64.b64decode(p["image_url"]["url"].partition(",")[2]))).size for p in parts]


def test_an_image_is_sent_as_it_is_whatever_its_name(client, tmp_path):
    Image.new("RGB", (3, 2)).save(path := tmp_path / "photo.png", "JPEG")
    (asked := client("m")).complete(["What is this?", Attachment(path)])
    text, image = asked.server.requests[0]["messages"][0]["content"]
    assert text == {"type": "text", "text": "What is this?"}
    assert image["image_url"]["url"] == f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"


@pytest.mark.parametrize("name", ["gemma4:31b", "Qwen/Qwen3.8-27B"])
@pytest.mark.parametrize("size", [(595, 842), (14400, 14400), (14400, 3)])
def test_a_pdf_goes_as_page_images_within_the_limit(client, name, size):
    (asked := client(name)).complete([Attachment(pdf(2, size), max_pixels=20_000)])
    pages = sizes(asked.server.requests[0]["messages"][0]["content"])
    assert len(pages) == 2
    assert all(5000 < width * height <= 20_000 for width, height in pages)


REFUSED = {
    "Mistral takes none for structured output": ("mistral-small3.2", pdf(1), "does not take for structured output"),
    "a damaged file": ("gemma4", b"%PDF-1.7 and no more", "cannot be read as a PDF"),
    "another kind of file": ("gemma4", b"name,town", "is not a PNG"),
}


@pytest.mark.parametrize(("name", "data", "message"), REFUSED.values(), ids=list(REFUSED))
def test_an_attachment_is_refused_before_any_request(client, name, data, message):
    asked = client(name)
    with pytest.raises(ValueError, match=message):
        asked.extract(["Read.", Attachment(data)], Struct)
    assert asked.server.requests == []


def test_a_pdf_is_sent_whole_or_not_at_all(client):
    asked, three_pages = client("gemma4"), pdf(3, (9, 9))
    with pytest.raises(ValueError, match="has 3 pages, and max_pages is 2"):
        asked.complete([Attachment(three_pages, max_pages=2)])
    asked.complete([Attachment(three_pages, max_pages=3)])
    assert [len(request["messages"][0]["content"]) for request in asked.server.requests] == [3]


def test_extract_keeps_a_control_token_in_a_value_and_reads_a_fenced_array(client):
    assert client("m", '```json\n["<|im_end|>"]\n```').extract("List.", list[str]) == ["<|im_end|>"]


def test_a_sync_client_that_is_left_open_does_not_hang_the_exit():
    code = "import streamkit, streamkit.testing as t; c = streamkit.SyncClient(transport=t.ScriptedServer('a'))"
    assert subprocess.check_output([sys.executable, "-c", f"{code}; print(c.complete('x').text)"], timeout=60) == b"a\n"


def test_a_field_that_is_no_json_is_not_called_a_failed_connection():
    with streamkit.SyncClient("vllm:scripted", transport=ScriptedServer("Hi.")) as client:
        with pytest.raises(TypeError, match="not JSON serializable"):
            client.complete("Go.", answer_typ=int)
