"""Requests that arrive together, answered together."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from chai_hf.app.service.assignment import Job

_LULL = 0.005
"""A batch that is not full starts once no request has come for this many seconds."""
_USUAL_UTTERANCES = 5

Answer = Callable[[list[Job]], list[Any]]
"""Takes jobs that have one seller and the same options, and gives a result for each."""


@dataclass(eq=False)
class _Request:
    job: Job
    result: asyncio.Future[Any]


class Batcher:
    """A bounded queue before `answer`. The oldest request goes first, with those of its seller and options.

    Each of `threads` answers one batch at a time.
    """

    def __init__(self, answer: Answer, batch_size: int, max_queue: int, threads: int = 1) -> None:
        self._answer, self._batch_size, self._max_queue, self._threads = answer, batch_size, max_queue, threads
        self.waiting: list[_Request] = []
        self.last_batch_seconds = 0.0
        self._started: list[float] = []

    @property
    def busy_seconds(self) -> float:
        """How long the oldest batch that is being answered has taken so far."""
        return time.monotonic() - self._started[0] if self._started else 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Answer requests for as long as this is open."""
        self._arrived = asyncio.Event()
        pool = ThreadPoolExecutor(self._threads, "seller")
        workers = [asyncio.create_task(self._work(pool)) for _ in range(self._threads)]
        try:
            yield
        finally:
            for worker in workers:
                worker.cancel()
            pool.shutdown(wait=False)  # nobody is left to hear the reply to a batch that is still running

    async def submit(self, job: Job) -> Any:
        """The result for one job. Raises `asyncio.QueueFull`, or whatever answering it alone raised.

        Cancelled, it leaves the queue.
        """
        if len(self.waiting) >= self._max_queue:
            raise asyncio.QueueFull
        request = _Request(job, asyncio.get_running_loop().create_future())
        self.waiting.append(request)
        self._arrived.set()
        try:
            result = await request.result
        finally:
            if request in self.waiting:
                self.waiting.remove(request)
        if isinstance(result, Exception):
            raise result
        return result

    async def _work(self, pool: ThreadPoolExecutor) -> None:
        while True:
            batch = await self._next_batch()
            self._started.append(start := time.monotonic())
            results = await asyncio.get_running_loop().run_in_executor(pool, self._attempt, batch)
            self._started.remove(start)
            self.last_batch_seconds = time.monotonic() - start
            for request, result in zip(batch, results, strict=True):
                if not request.result.cancelled():
                    request.result.set_result(result)

    async def _next_batch(self) -> list[_Request]:
        seen = 0
        while not self.waiting or seen < len(self.waiting) < self._batch_size:
            seen = len(self.waiting)
            self._arrived.clear()
            await (asyncio.sleep(_LULL) if seen else self._arrived.wait())
        seller, options = self.waiting[0].job.seller, self.waiting[0].job.options
        # Memory grows with the utterances of a batch, so requests that ask for more go in smaller ones.
        size = self._batch_size * _USUAL_UTTERANCES // max(_USUAL_UTTERANCES, options.get("num_utterances", 0))
        batch = [r for r in self.waiting if (r.job.seller, r.job.options) == (seller, options)][: max(1, size)]
        self.waiting = [request for request in self.waiting if request not in batch]
        return batch

    def _attempt(self, batch: list[_Request]) -> list[Any]:
        """Each request's result or exception. A batch that raises is tried one by one: a culprit fails alone."""
        try:
            return self._answer([request.job for request in batch])
        except Exception as error:
            if len(batch) == 1:
                return [error]
        return [self._attempt([request])[0] for request in batch]
