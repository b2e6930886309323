"""What `/metrics` tells Prometheus about one replica."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_WAITS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)


class Metrics:
    """Counts since the replica started. No label holds anything that a caller wrote."""

    def __init__(self, waiting: Callable[[], int]) -> None:
        self.registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "chai_hf", "registry": self.registry}
        self._requests = Counter("requests", "Requests, by HTTP status.", ["route", "code"], **own)
        self._waits = Histogram("wait_seconds", "From a request to its response.", ["route"], buckets=_WAITS, **own)
        self._replies = Counter("replies", "Replies, by the sale's status.", ["seller", "status"], **own)
        self._handoffs = Counter("handoffs", "Replies that need the owner.", ["seller", "reason"], **own)
        self._fallbacks = Counter("fallbacks", "Jobs that a chat model failed to do.", ["seller", "job"], **own)
        Gauge("waiting", "Requests in the queues.", **own).set_function(waiting)

    def count_reply(self, seller: str, reply: Mapping[str, Any]) -> None:
        """Count a reply that is being sent."""
        self._replies.labels(seller, reply.get("status")).inc()
        if reply.get("handoff"):
            self._handoffs.labels(seller, reply["handoff"]).inc()
        for job in reply.get("fallbacks", ()):
            self._fallbacks.labels(seller, job).inc()

    def middleware(self, app: ASGIApp) -> ASGIApp:
        """Count and time every request to `app`."""

        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            start, code = time.monotonic(), 500

            async def watched(message: Message) -> None:
                nonlocal code
                code = message.get("status", code)
                await send(message)

            try:
                await app(scope, receive, watched)
            finally:
                if scope["type"] == "http":
                    route = getattr(scope.get("route"), "name", "other")
                    self._requests.labels(route, code).inc()
                    self._waits.labels(route).observe(time.monotonic() - start)

        return measured
