"""Two `chai-hf serve` processes and a PostgreSQL, behind the nginx of docs/serving.md."""

import re
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest
from support import ROOT, dialogue, says

from benchmarks.postgresql import free_port
from chai_hf.data.service_log.histories import read_histories

YES = dialogue(says("It is $170.", 170), {"role": "buyer", "price": 170}, id="desk")
STALLED = b"POST /v1/replies HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"


@pytest.fixture
def start():
    def process(*command):
        started = stack.enter_context(subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True))
        stack.callback(started.terminate)
        return started

    with ExitStack() as stack:
        yield process


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_an_item_is_sold_once_and_a_killed_replica_loses_nothing(start, postgres, sellers, tmp_path, monkeypatch):
    def status(body):
        return client.post("/v1/replies", json=body).raise_for_status().json()["status"]

    monkeypatch.delenv("CHAI_HF_API_KEY", raising=False)
    log, models = postgres.new_address(), list(sellers.values())
    serve = [sys.executable, "-m", "chai_hf", "serve", "--port", "0", "--reserve", "--num_utterances", "1"]
    replicas = [start(*serve, "--log", log, "--model", *order) for order in (models, models[::-1])]
    ports = [re.search(r"127\.0\.0\.1:(\d+)", replica.stdout.readline())[1] for replica in replicas]

    front = free_port()
    config = re.search(r"^```nginx\n(.*?)^```", (ROOT / "docs/serving.md").read_text(encoding="utf-8"), re.S | re.M)[1]
    own = dict(zip(("8001", "8002", "8080"), (*ports, str(front)), strict=True))
    files = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = re.sub("|".join(own), lambda port: own[port[0]], config).replace(
        "http {", f"http {{ access_log off; {files}"
    )
    (tmp_path / "nginx.conf").write_text(config)
    start("nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "errors", "-g", "daemon off; master_process off; pid pid;")
    assert any((tmp_path / "pid").exists() or time.sleep(0.02) for _ in range(1000))

    with httpx2.Client(base_url=f"http://127.0.0.1:{front}", timeout=120, trust_env=False) as client:
        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(status, [YES | {"id": name} for name in range(8)])) == ["agreed"] + ["open"] * 7
            for port in ports:
                assert "chai_hf_replies_total{" in client.get(f"http://127.0.0.1:{port}/metrics").text
            sent = pool.map(status, [dialogue("Would you take 120?") | {"id": name} for name in range(8, 32)])
            next(sent)
            replicas[0].kill()
            assert len(list(sent)) == 23
        with socket.create_connection(("127.0.0.1", int(ports[1]))) as stalled:
            stalled.sendall(STALLED)
            assert client.get("/health").is_success
            replicas[1].terminate()
            replicas[1].wait(45)

    histories = read_histories(log)
    assert sorted(int(each.id) for each in histories) == list(range(32))
    assert {each.seller for each in histories} == set(models)
