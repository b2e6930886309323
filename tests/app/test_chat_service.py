"""The service with a chat model behind a mock server."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from chat_server import KEY, PassAll, Scripted, job
from fastapi.testclient import TestClient
from support import dialogue

from chai_hf import ChaiNegotiationPipeline, ChatModel
from chai_hf.app.service import Reserve, build_service
from chai_hf.data.service_log import ServiceLog

DEAL = dialogue("Deal", id="desk") | {"id": "shop/7"}


@pytest.fixture
def replica(seller, server, location, monkeypatch):
    def start():
        chatty = ChaiNegotiationPipeline(seller.model, chat_model=ChatModel("m", server.url, KEY))
        return TestClient(build_service(chatty, ServiceLog(location), reserve=Reserve()))

    monkeypatch.setattr(ChaiNegotiationPipeline, "guard", PassAll())
    return start


def test_a_turn_keeps_its_reading_on_another_replica_until_it_is_deleted(replica, server, location):
    for meanings in ({"Deal": {"intent": "take"}}, {}):
        server.answer = Scripted(meanings)
        with replica() as client:
            assert client.post("/v1/replies", json=DEAL).json()["status"] == "agreed"
    assert list(map(job, server.seen)).count("read") == 1
    with replica() as client, closing(ServiceLog(location)) as log:
        assert len(log.readings) == 1 and client.delete("/v1/dialogues/shop%2F7").is_success and not log.readings


@pytest.mark.filterwarnings("ignore:.*is used:RuntimeWarning")
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_slow_answer_holds_up_no_other_and_a_fault_is_counted(replica, server):
    scripted, busy, go = Scripted(), threading.Event(), threading.Event()

    def answer(request):
        if "Slowly" not in str(request):
            return scripted(request)
        busy.set()
        go.wait(60)
        return 500, {"error": "down"}

    server.answer = answer
    with replica() as client, ThreadPoolExecutor(1) as thread:
        slow = thread.submit(client.post, "/v1/replies", json=dialogue("Slowly, hello"))
        assert busy.wait(60) and client.post("/v1/replies", json=DEAL).json()["fallbacks"] == [] and not slow.done()
        go.set()
        assert slow.result().json()["fallbacks"][:2] == ["read", "write"]
        assert 'chai_hf_fallbacks_total{job="read",seller="seller"} 1.0' in client.get("/metrics").text
