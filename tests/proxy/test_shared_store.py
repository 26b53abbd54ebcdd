import sys

import httpx

from gpu_ci.processes import free_port, running
from streamkit.testing import Reply, ScriptedServer


def test_workers_share_a_private_store_that_goes_when_the_proxy_stops(tmp_path):
    port, temporary = free_port(), tmp_path / "tmp"
    temporary.mkdir()
    with ScriptedServer(lambda request: Reply(str(len(request["messages"])))).listen() as upstream:
        serve = [sys.executable, "-m", "streamkit", "serve", "--upstream", upstream, "--port", str(port), "--workers=2"]
        url = f"http://127.0.0.1:{port}"
        with running(serve, f"{url}/healthz", tmp_path / "log", environment={"TMPDIR": str(temporary)}):
            with httpx.Client(base_url=url, headers={"connection": "close"}) as client:
                response = {"id": None}
                for _ in range(10):
                    request = {"input": "Go on.", "previous_response_id": response["id"]}
                    response = client.post("/v1/responses", json=request).raise_for_status().json()
            assert response["output"][0]["content"][0]["text"] == "19"
            [store] = temporary.glob("*/responses.sqlite")
            assert (store.stat().st_mode & 0o777, store.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert not list(temporary.glob("streamkit-*"))
