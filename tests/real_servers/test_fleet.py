"""Two scripted models behind the real vllm-router and the proxy, watched by a real Prometheus."""

import json
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from gpu_ci.cpu import HOME
from gpu_ci.processes import free_port, running
from streamkit.testing import Reply, ScriptedServer
from streamkit.testing.server import listening
from tests.support import CALL, REQUEST, ROOT

FAULTS = {
    "leak": Reply(CALL),
    "markup": Reply("<|run|>Lyon"),
    "cut": Reply(calls=[("get_weather", '{"city": "Ly')], finish_reason="length"),
    "empty": Reply(),
    "invalid": Reply(status=400),
}
# One round of requests to each model. Only `shaky` shows the faults.
ROUND = ["leak"] * 3 + ["markup", "cut", "empty", "empty"] + ["invalid"] * 3


def shaky(body):
    """It goes by the first message, so that a second try fails in the same way."""
    return FAULTS.get(body["messages"][0]["content"], Reply("Hello."))


def start_router(stack, folder):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [HOME / "router/bin/vllm-router", "--enable-igw", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())]
    stack.enter_context(running(command, f"{url}/liveness", folder / "router.log"))
    for model, reply in {"steady": "Hello.", "shaky": shaky}.items():
        worker = stack.enter_context(listening(ScriptedServer(reply)))
        httpx.post(f"{url}/workers", json={"url": worker, "model_id": model}).raise_for_status()
    return url


def start_prometheus(stack, folder, target):
    job = {"job_name": "streamkit", "static_configs": [{"targets": [target]}]}
    config = {"global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"}, "scrape_configs": [job]}
    (folder / "prometheus.yaml").write_text(json.dumps(config | {"rule_files": [str(ROOT / "deploy/alerts.yaml")]}))
    address = f"127.0.0.1:{free_port()}"
    command = [HOME / "prometheus/bin/prometheus", f"--config.file={folder}/prometheus.yaml"]
    command += [f"--storage.tsdb.path={folder}/data", f"--web.listen-address={address}"]
    stack.enter_context(running(command, f"http://{address}/-/ready", folder / "prometheus.log"))
    return stack.enter_context(httpx.Client(base_url=f"http://{address}/api/v1"))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("fleet"), free_port()
    with ExitStack() as stack:
        prometheus = start_prometheus(stack, folder, f"127.0.0.1:{port}")
        command = [sys.executable, "-m", "streamkit", "serve", "--upstream", f"{start_router(stack, folder)}/v1"]
        command += ["--port", str(port), "--workers", "2", "--log-format", "json"]
        stack.enter_context(running(command, f"http://127.0.0.1:{port}/healthz", folder / "proxy.log"))
        proxy = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", timeout=30))

        def query(expression):
            return prometheus.get("/query", params={"query": expression}).raise_for_status().json()["data"]["result"]

        ids = {}
        for number in range(1, 5):
            for model in ("steady", "shaky"):
                for words in ROUND:
                    body = REQUEST | {"model": model, "messages": [{"role": "user", "content": words}]}
                    ids[model, words] = proxy.post("/chat/completions", json=body).headers["x-request-id"]
            until(lambda: query(f"sum(streamkit_responses_total) == {2 * len(ROUND) * number}"))  # noqa: B023
        yield SimpleNamespace(query=query, prometheus=prometheus, ids=ids, log=folder / "proxy.log")


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


def test_each_models_fault_rates_are_in_the_metrics(fleet):
    shares = "sum by (model, outcome) (streamkit_responses_total) / on (model) group_left"
    rows = fleet.query(f"{shares} sum by (model) (streamkit_responses_total) > 0")
    assert {(row["metric"]["model"], row["metric"]["outcome"]): float(row["value"][1]) for row in rows} == {
        ("steady", "clean"): 1,
        ("shaky", "clean"): 0.1,
        ("shaky", "mended"): 0.3,
        ("shaky", "failed"): 0.3,
        ("shaky", "refused"): 0.3,
    }


def test_one_request_is_found_in_the_log_by_the_id_that_its_client_got(fleet):
    lines = [json.loads(line) for line in fleet.log.read_text().splitlines()]
    [line] = [line for line in lines if line.get("request_id") == fleet.ids["shaky", "leak"]]
    assert (line["model"], line["kind"], line["outcome"]) == ("shaky", "text_call", "mended")


def test_each_of_the_dashboards_queries_has_data(fleet):
    panels = json.loads((ROOT / "deploy/grafana.json").read_text())["panels"]
    for target in (target for panel in panels for target in panel["targets"]):
        rows = fleet.query(target["expr"].replace("$model", ".*").replace("$__rate_interval", "1m"))
        assert rows, target["expr"]


def test_the_alerts_name_the_shaky_model_only(fleet):
    [group] = fleet.prometheus.get("/rules").json()["data"]["groups"]
    queries = {rule["name"]: rule["query"] for rule in group["rules"]}
    slow = queries.pop("StreamkitSlowFirstToken")
    assert (len(fleet.query(slow)), len(fleet.query(slow.replace("> 30", "> 0")))) == (0, 2)
    for name, query in queries.items():
        assert [row["metric"]["model"] for row in fleet.query(query)] == ["shaky"], name
    until(lambda: len(fleet.query("ALERTS")) == len(queries))
    assert all("shaky" in a["annotations"]["summary"] for a in fleet.prometheus.get("/alerts").json()["data"]["alerts"])
