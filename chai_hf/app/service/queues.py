"""Two queues, each with threads of its own, so that a long dialogue holds up only other long ones."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from chai_hf.app.service.assignment import Job
from chai_hf.app.service.batching import Answer, Batcher
from chai_hf.app.service.bodies import EXAMPLE
from chai_hf.app.service.limits import Limits
from chai_hf.data.service_log.claims import ItemTaken
from chai_hf.data.service_log.log import LogUnavailable
from chai_hf.dialogue.schema import Dialogue

LONG_TURNS, LONG_CHARACTERS = 40, 6_000
"""Above either of these, reading a dialogue for the first time takes several times as long as a reply."""
STUCK_SECONDS = 120.0


class Queues:
    """The usual dialogues are answered in batches, and the long ones one at a time."""

    def __init__(self, answer: Answer, limits: Limits, threads: int) -> None:
        self._usual = Batcher(answer, limits.batch_size, limits.max_queue, threads)
        self._long = Batcher(answer, 1, limits.max_queue)
        self._raised: set[str] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Answer requests for as long as this is open."""
        async with self._usual.running(), self._long.running():
            yield

    def for_dialogue(self, dialogue: Dialogue) -> Batcher:
        """The queue that a dialogue is to wait in."""
        texts = (dialogue.listing.description, *dialogue.listing.notes, *(turn.content for turn in dialogue.turns))
        return self._long if len(dialogue.turns) > LONG_TURNS or sum(map(len, texts)) > LONG_CHARACTERS else self._usual

    async def submit(self, job: Job, queue: Batcher) -> Any:
        """See `Batcher.submit`."""
        try:
            result = await queue.submit(job)
        except (asyncio.QueueFull, LogUnavailable, ItemTaken):
            raise
        except Exception:
            self._raised.add(job.seller)
            raise
        self._raised.discard(job.seller)
        return result

    def waiting(self) -> int:
        """The requests that are not yet being answered."""
        return len(self._usual.waiting) + len(self._long.waiting)

    async def fault(self) -> str | None:
        """Why no reply can be expected. A seller whose last request raised is tried on an easy one."""
        if self._usual.busy_seconds > STUCK_SECONDS:
            return f"the seller has been on one batch for {self._usual.busy_seconds:.0f} s; restart the service"
        for seller in list(self._raised):
            with suppress(Exception):
                await self.submit(Job(EXAMPLE | {"id": "health"}, seller, {}, logged=False), self._usual)
        return "the seller fails on every request; the service's own output says why" if self._raised else None
