"""From a batch of jobs to their replies: look up the other buyers, ask the seller, and log what it said."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chai_hf.app.service.assignment import Job
from chai_hf.app.service.limits import Reserve
from chai_hf.data.service_log.claims import Claim, ItemTaken
from chai_hf.data.service_log.log import Exchange, LogUnavailable, ServiceLog
from chai_hf.data.service_log.requests import chat_id, item_id
from chai_hf.dialogue.schema import ENDINGS, SYSTEM, parse_dialogue

_TRIES = 3


@dataclass
class Answerer:
    """Gives each job a reply, a dict with an `error`, or an exception. No reply leaves that the log does not hold."""

    sellers: Mapping[str, Any]
    log: ServiceLog | None
    reserve: Reserve | None

    def __call__(self, jobs: Sequence[Job]) -> list[Any]:
        """The jobs have one seller and the same options. A buyer whose item went meanwhile is answered again."""
        results: list[Any] = [None] * len(jobs)
        failure = LogUnavailable("the item keeps changing hands")
        try:
            for _ in range(_TRIES):
                if left := [at for at, result in enumerate(results) if result is None]:
                    for at, result in zip(left, self._attempt([jobs[at] for at in left]), strict=True):
                        results[at] = result
        except LogUnavailable as error:
            failure = error
        return [failure if result is None else result for result in results]

    def _attempt(self, jobs: list[Job]) -> list[Any]:
        filled = [self._other_buyers(job) for job in jobs]
        shown = [_shown(job.dialogue, added) for job, added in zip(jobs, filled, strict=True)]
        replies = self.sellers[jobs[0].seller](shown, batch_size=len(jobs), on_error="return", **jobs[0].options)
        if self.log is None:
            return list(replies)
        results, exchanges = list(replies), {}
        for at, (job, reply) in enumerate(zip(jobs, replies, strict=True)):
            if "error" in reply:
                try:
                    self._end_claim(job)
                except ItemTaken as error:
                    results[at] = error
            elif job.logged:
                origin = (job.seller, tuple(self.sellers), job.explored)
                exchanges[at] = Exchange(job.dialogue, reply, *origin, filled[at], self._claim(job, shown[at], reply))
        for at, stored in zip(exchanges, self.log.add_replies(exchanges.values()), strict=True):
            if not stored:
                holder = filled[at].get("reserved_for")  # if the seller knew of it, the buyer's own accept is the deal
                results[at] = None if holder in (None, chat_id(shown[at])) else ItemTaken(holder, item_id(shown[at]))
        return results

    def _reserves(self, job: Job) -> bool:
        return bool(self.reserve and item_id(job.dialogue))

    def _other_buyers(self, job: Job) -> dict[str, Any]:
        """What the log adds to the listing. A field that the request gives is left alone."""
        found = self.log.other_buyers(job.dialogue) if self.log and self._reserves(job) else {}
        return {name: value for name, value in found.items() if job.dialogue["listing"].get(name) in (None, "")}

    def _claim(self, job: Job, shown: Mapping[str, Any], reply: Mapping[str, Any]) -> Claim | None:
        if not (self.reserve and self._reserves(job)):
            return None
        bid = None
        if "read" not in reply.get("fallbacks", ()):  # else every reading is kept, and no model is asked again
            _, state = self.sellers[job.seller].preprocess(shown)
            bid = state.bid if state.firm and not state.obstacle and reply["status"] != "closed" else None
        return Claim(bid, self.reserve.hold_hours * 3600, self.reserve.bid_minutes * 60)

    def _end_claim(self, job: Job) -> None:
        """A dialogue that ends in a formal move gets no reply, but the move still takes or frees the item."""
        if self.log and self._reserves(job):
            moves = [turn.type for turn in parse_dialogue(job.dialogue).turns if turn.role != SYSTEM]
            if moves and moves[-1] in ENDINGS:
                self.log.end_claim(job.dialogue, "deal" if moves[-1] == "accept" else "no_deal")


def _shown(dialogue: Mapping[str, Any], filled: Mapping[str, Any]) -> dict[str, Any]:
    """The dialogue as the seller gets it: under the log's id, by which `reserved_for` and the readings know it."""
    name = chat_id(dialogue) if dialogue.get("id") in (None, "") else dialogue["id"]
    return {**dialogue, "id": name, "listing": {**dialogue["listing"], **filled}}
