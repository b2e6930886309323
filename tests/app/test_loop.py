"""The commands of docs/loop.md, over a tiny proposer: from an export to a running service, and back to training."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from fastapi.testclient import TestClient
from support import ROOT, TINY_RECIPE, offer

from chai_hf import load_dialogues
from chai_hf.app.cli import main
from chai_hf.app.service import server

COPIES = [ROOT.parent / "shared/cases/exports/marketplace.csv", ROOT / "tests/data/exports/marketplace.csv"]
EXPORTS = list({path.read_bytes(): path for path in COPIES if path.exists()}.values())  # equal ones run once
QUICK = ["--config", "sample", *TINY_RECIPE]


def commands_of_the_page():
    blocks = re.findall(
        r"^```bash\n((?:chai-hf|curl) .*?)^```", (ROOT / "docs/loop.md").read_text(encoding="utf-8"), re.S | re.M
    )
    lines = re.split(r"^(?:chai-hf|curl) ", "".join(blocks).replace("\\\n", " "), flags=re.M)[1:]
    return [shlex.split(line.replace("$CHAI_HF_API_KEY", "sesame")) for line in lines]


@contextmanager
def service(arguments):
    """A client of `chai-hf serve`, which ends by kill -9."""
    command = [sys.executable, "-m", "chai_hf", *arguments, "--port", "0"]
    settings = os.environ | {"CHAI_HF_API_KEY": "sesame", "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with httpx2.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield client
        finally:
            process.kill()


def curl(client, arguments, **changes):
    route = next(urlsplit(word).path for word in arguments if word.startswith("http"))
    headers = dict(arguments[at + 1].split(": ") for at, word in enumerate(arguments) if word == "-H")
    return client.post(route, json=json.loads(arguments[-1]) | changes, headers=headers).raise_for_status().json()


def learned_from(seller):
    data = json.loads(Path(seller, "config.json").read_text())["training"]["data"]
    return data["name"], data["dialogues"]


@pytest.mark.parametrize("export", EXPORTS)
def test_check_train_serve_and_train_again(export, sellers, tmp_path, monkeypatch, capsys):
    def eight_buyers(app, *_):
        with TestClient(app) as client:
            for name in range(8):
                curl(client, reply, id=name)

    check, train, serve, reply, outcome, check_log, train_again, serve_both, report = commands_of_the_page()
    monkeypatch.chdir(Path(shutil.copy(export, tmp_path)).parent)

    assert main(check) == 0 and "kept 60 of 60" in capsys.readouterr().out
    assert main([*train, *QUICK, "--proposer", sellers["llama"]]) == 0
    assert learned_from("my-seller") == ("marketplace.csv", 20)

    with service(serve) as client:
        assert client.get("/health").is_success and client.post("/v1/replies", json={}).status_code == 401
        counter = curl(client, reply)
        assert (counter["price"] or 140) >= 140 and curl(client, outcome)["sold_price"] == 165
        messages = [*json.loads(reply[-1])["messages"], counter, offer(180)]
        assert curl(client, reply, id="a2") == counter
        assert curl(client, reply, id="a2", messages=messages)["status"] == "sold"
        curl(client, reply, id="a2")  # a late repeat
        assert main(check_log) == 0 and "kept 2 of 2" in capsys.readouterr().out
        assert main([*train_again, *QUICK]) == 0 and learned_from("my-seller-2") == ("chats.db", 2)
        curl(client, reply, id="a3", messages=messages)
        curl(client, outcome, id="a3", outcome="no_deal", sold_price=None)

    logged = [
        (row["id"], len(row["messages"]), row["outcome"], row["sold_price"]) for row in load_dialogues("chats.db")
    ]
    assert logged == [("a1", 2, "deal", 165), ("a2", 4, "deal", 180), ("a3", 4, "no_deal", None)]
    monkeypatch.setattr(server, "run", eight_buyers)
    assert main([*serve_both, "--port", "0"]) == main(report) == 0
    assert re.search("my-seller-2 against my-seller, .* too few to tell", capsys.readouterr().out)
    assert main(["eval", "--dataset", "chats.db", "--sellers", "ceiling", "--buyers", "rule", "--episodes", "1"]) == 0
