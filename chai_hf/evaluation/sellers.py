"""The sellers that ours is measured against."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.replay import replay
from chai_hf.dialogue.schema import parse_dialogue
from chai_hf.dialogue.state import Act, State
from chai_hf.evaluation.players import buyer_limit, read
from chai_hf.model.critic.scoring import best_plain
from chai_hf.reading.transcript import read_turns
from chai_hf.speaking.candidates import CandidateMaker


def plain_reply(state: State, move: Move, rng: random.Random) -> dict[str, Any]:
    """A move in plain wording."""
    return CandidateMaker(state, [], rng).pair([move])[0].as_reply(state)


@dataclass(frozen=True)
class ScriptedSeller:
    """Comes down by `concession` of the list price for each bid, and accepts any formal offer that the floor allows."""

    concession: float

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        state, rng = read(dialogue)
        floor = state.listing.floor
        if state.buyer_offer is not None and state.buyer_offer >= floor:
            return plain_reply(state, Move(Act.ACCEPT, state.buyer_offer), rng)
        ask = max(floor, 0.01, round(state.ask - state.fresh_bid * self.concession * state.listing.price, 2))
        if state.bid is not None and state.bid >= ask:
            return plain_reply(state, Move(Act.AGREE, min(state.bid, state.ask)), rng)
        return plain_reply(state, Move(Act.ASK, ask), rng)


class Ceiling:
    """Is told the buyer's target, and makes a formal offer at a scripted buyer's limit."""

    knows_target = True

    def __call__(self, dialogue: Mapping[str, Any]) -> dict[str, Any]:
        state, rng = read(dialogue)
        limit = int(100 * buyer_limit(state.listing.price, dialogue["buyer_target"])) / 100
        price = max(state.listing.floor, limit, min(state.ask, state.bid or 0.0))
        if state.buyer_offer is not None and state.buyer_offer >= price:
            return plain_reply(state, Move(Act.ACCEPT, state.buyer_offer), rng)
        return plain_reply(state, Move(Act.OFFER, price), rng)


@dataclass(frozen=True)
class PipelineSeller:
    """A trained seller. `pick` is `"critic"`, or for the same candidates without it, `"random"` or `"highest"`."""

    pipeline: Any
    pick: str = "critic"
    options: Mapping[str, Any] = field(default_factory=dict)
    pace: str | float = "fast"
    batched = True

    def __call__(self, dialogues: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        replies = self.pipeline(
            _at_pace(dialogues, self.pace),
            batch_size=len(dialogues),
            return_candidates=self.pick != "critic",
            **self.options,
        )
        if self.pick == "critic":
            return replies
        return [
            self._without_critic(reply["candidates"], read(dialogue)[1])
            for reply, dialogue in zip(replies, dialogues, strict=True)
        ]

    def _without_critic(self, candidates: list[dict[str, Any]], rng: random.Random) -> dict[str, Any]:
        candidates = sorted(candidates, key=lambda candidate: (candidate["content"], candidate["type"]))
        rng.shuffle(candidates)
        return (
            max(candidates, key=lambda candidate: candidate["price"] or 0) if self.pick == "highest" else candidates[0]
        )


@dataclass(frozen=True)
class PlainSeller:
    """A trained seller's reader and critic, in plain wording. No language model runs, so it plays many times faster."""

    model: Any
    pace: str | float = "fast"
    reader: Any = None
    batched = True

    def __call__(self, dialogues: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        reader = self.reader or self.model.reader
        parsed = [parse_dialogue(dialogue) for dialogue in _at_pace(dialogues, self.pace)]
        states = [
            (replay(dialogue, readings)[-1], random.Random(f"{raw.get('seed')}/{len(readings)}"))
            for raw, dialogue, readings in zip(dialogues, parsed, read_turns(parsed, reader), strict=True)
        ]
        return [item.as_reply(state) for (state, _), item in zip(states, best_plain(self.model, states), strict=True)]


def _at_pace(dialogues: Sequence[Mapping[str, Any]], pace: str | float) -> list[dict[str, Any]]:
    return [{**dialogue, "listing": {**dialogue["listing"], "pace": pace}} for dialogue in dialogues]


PICKS = {"chai": "critic", "proposer": "random", "highest": "highest"}
SCRIPTED_SELLERS = {
    "hold_firm": ScriptedSeller(0.0),
    **{f"concede_{percent}": ScriptedSeller(percent / 100) for percent in (1, 2, 5, 10)},
    "ceiling": Ceiling(),
}
