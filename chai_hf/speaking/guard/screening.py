"""The guard on meaning, asked only about candidates that could be sent: best first, until one passes."""

from collections.abc import Iterator, Sequence
from typing import Any

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.state import Act, State
from chai_hf.speaking.candidates import Candidate, CandidateMaker, Utterance, holds
from chai_hf.speaking.guard.fluency import own_words

Case = tuple[str, Act, State, bool]
_Key = tuple[int, bool]


class Slate:
    """One dialogue's scored candidates. A plain one stands by, and counts only if its move has no other left.

    `whole` has every candidate judged. The best is the same either way.
    """

    def __init__(
        self, maker: CandidateMaker, candidates: Sequence[Candidate], scores: Sequence[float], whole: bool
    ) -> None:
        self.maker, self.whole = maker, whole
        self.ranked = sorted(zip(candidates, scores, strict=True), key=lambda pair: -pair[1])
        self.verdicts: dict[_Key, str | None] = {}
        self.fallbacks: list[str] = []
        """Of `read`, `write` and `check`, the jobs for which the local part stood in."""

    def wanted(self) -> list[_Key]:
        """The wordings to judge next; none once the reply is settled."""
        if self.whole:
            return list(self.unjudged())
        for candidate, _ in self.ranked:
            keys_left = self._left(candidate)
            if candidate.utterance is None and any(key in self.verdicts for key in keys_left):
                continue
            if keys_left or candidate.utterance is None:
                return [key for key in keys_left[:1] if key not in self.verdicts]
        return []

    def unjudged(self) -> dict[_Key, tuple[Utterance, Move]]:
        """Every wording that has no verdict yet, best first, with the best of its moves."""
        found: dict[_Key, tuple[Utterance, Move]] = {}
        for item, _ in self.ranked:
            if item.utterance is not None and self._key(item) not in self.verdicts:
                found.setdefault(self._key(item), (self.maker.passed[item.utterance], item.move))
        return found

    def case(self, key: _Key) -> Case:
        """What the guard is to judge."""
        utterance, state = self.maker.passed[key[0]], self.maker.state.public()
        return own_words(utterance.text, state), utterance.act, state, key[1] and utterance.act == Act.ASK

    def judge(self, key: _Key, reason: str | None) -> None:
        """Take the guard's verdict."""
        self.verdicts[key] = reason
        if reason:
            removed = next(item for item, _ in self.ranked if item.utterance is not None and self._key(item) == key)
            self.maker.filtered.append({"content": removed.content, "reason": reason})

    def sendable(self) -> Iterator[tuple[Candidate, float]]:
        """The candidates that are known to be fit, best first."""
        for candidate, score in self.ranked:
            left = self._left(candidate)
            if not left if candidate.utterance is None else left and left[0] in self.verdicts:
                yield candidate, score

    def _left(self, candidate: Candidate) -> list[_Key]:
        """Of a candidate's wording, or for a plain one those of its move, the ones that have not been stopped."""
        worded = (item for item, _ in self.ranked if item.utterance is not None and item.move == candidate.move)
        rivals = (item for item in worded if self.maker.replaces(item, candidate.tactic))
        keys = map(self._key, rivals if candidate.utterance is None else [candidate])
        return [key for key in keys if not self.verdicts.get(key)]

    def _key(self, candidate: Candidate) -> _Key:
        assert candidate.utterance is not None
        return candidate.utterance, holds(candidate.move, self.maker.state)


def screen(slates: Sequence[Slate], guard: Any) -> None:
    """Settle each slate. A round is one call of the guard, for all that are still open."""
    while asked := [(slate, key) for slate in slates for key in slate.wanted()]:
        cases = [slate.case(key) for slate, key in asked]
        reasons = iter(guard.reasons([case for case in cases if case[0]]))
        for (slate, key), case in zip(asked, cases, strict=True):
            slate.judge(key, next(reasons) if case[0] else None)
