"""`ChatReader`: has a chat model read each turn once, and keeps that reading, so that a deal cannot change."""

import hashlib
import json
import warnings
from collections.abc import MutableMapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from chai_hf.chat.client import ChatClient, together
from chai_hf.chat.read import read, seconded
from chai_hf.dialogue.reading import Amount, Context, Question, Reading
from chai_hf.dialogue.schema import BUYER, SELLER, SYSTEM, Dialogue, Turn
from chai_hf.reading.text import own_words
from chai_hf.reading.transcript import read_turns

READING_FORMAT = 1
_MOST_AT_ONCE = 30
"""The turns that one request reads. Older ones that are still unread are left to the local reader."""
_KEPT_IN_MEMORY = 200_000


class RecentReadings(dict[str, str]):
    """The latest readings, in memory."""

    def setdefault(self, key: str, value: str, /) -> str:
        if len(self) >= _KEPT_IN_MEMORY:
            for old in list(self)[: _KEPT_IN_MEMORY // 10]:
                self.pop(old, None)
        return super().setdefault(key, value)


@dataclass
class _Reading:
    """One dialogue on its way through the reader. `kept` and `unread` go by the places of its turns."""

    dialogue: Dialogue
    keys: list[str]
    local: list[Reading]
    kept: dict[int, str]
    unread: list[int]


@dataclass(frozen=True)
class ChatReader:
    """Reads a dialogue's new turns in one request. `local` gives the critic its embeddings, and stands in on a fault.

    `readings` maps `<dialogue id>/<digest>` to JSON, and the first value that is written under a key stands.
    """

    client: ChatClient
    local: Any
    readings: MutableMapping[str, str]

    def __call__(self, turn: Turn, context: Context) -> Reading:
        """Read one turn."""
        return self.read_dialogues([Dialogue(context.listing, (*context.earlier, turn))])[0][-1]

    def read_dialogues(self, dialogues: Sequence[Dialogue]) -> list[list[Reading]]:
        """A reading for each turn of each dialogue."""
        items = list(map(self._recalled, dialogues, read_turns(dialogues, self.local)))
        asked = [item for item in items if item.unread]
        answers = together(partial(read, self.client), [i.dialogue for i in asked], [i.unread for i in asked])
        for item, answer in zip(asked, answers, strict=True):
            if isinstance(answer, Exception):
                warnings.warn(f"{answer}; the local reader is used", RuntimeWarning, stacklevel=2)
                self.readings.setdefault(_failed(item.keys[-1]), json.dumps({"format_version": READING_FORMAT}))
                continue
            for at, (reading, english) in zip(item.unread, answer, strict=True):
                self._keep(item, at, self._seconded(item, at, reading), english)
        return [[self._final(item, at) for at in range(len(item.keys))] for item in items]

    def _recalled(self, given: Dialogue, local: list[Reading]) -> _Reading:
        """Where the seller has answered on the local reader's word, that reading is the one to keep."""
        turns = tuple(replace(turn, content=own_words(turn.content)) for turn in given.turns)
        dialogue = replace(given, listing=given.listing.public(), turns=turns)
        keys, spoken = _keys(dialogue), [at for at, turn in enumerate(turns) if turn.content.strip()]
        kept = {at: value for at in spoken if (value := self.readings.get(keys[at])) is not None}
        # The seller's latest replies can wait, and be read with the buyer's answer.
        last = max((at for at, turn in enumerate(turns) if turn.role == BUYER or turn.by_owner), default=-1)
        item = _Reading(dialogue, keys, local, kept, [at for at in spoken if at not in kept and at <= last])
        answered = range(min(item.unread, default=len(turns)), len(turns) - 1)
        failed = (at for at in answered if turns[at + 1].role == SELLER and _failed(keys[at]) in self.readings)
        settled = max([*failed, len(turns) - _MOST_AT_ONCE - 1])
        for at in item.unread:
            if at <= settled:
                self._keep(item, at, local[at], "")
        return replace(item, unread=[at for at in item.unread if at > settled])

    def _seconded(self, item: _Reading, at: int, reading: Reading) -> Reading:
        turn = item.dialogue.turns[at]
        if not turn.by_owner:
            return reading
        foreign = self._local(item, Turn(BUYER, content=turn.content)).alert == "language"
        return seconded(reading, None if foreign else item.local[at])

    def _keep(self, item: _Reading, at: int, reading: Reading, english: str) -> None:
        fields = {name: value for name, value in asdict(reading).items() if name not in ("embedding", "fallback")}
        record = {"format_version": READING_FORMAT, "reading": fields, "english": english}
        self.readings.setdefault(item.keys[at], json.dumps(record, default=float))
        item.kept[at] = self.readings[item.keys[at]]

    def _final(self, item: _Reading, at: int) -> Reading:
        if at not in item.kept:
            return replace(item.local[at], fallback=at in item.unread)
        reading, english = _loaded(item.kept[at])
        embedded = self._local(item, Turn(item.dialogue.turns[at].role, content=english)) if english else item.local[at]
        return replace(reading, embedding=embedded.embedding)

    def _local(self, item: _Reading, turn: Turn) -> Reading:
        return read_turns([Dialogue(item.dialogue.listing, (turn,))], self.local)[0][0]


def _keys(dialogue: Dialogue) -> list[str]:
    """A turn is known by all the turns up to it. Without an id, the listing's words tell dialogues apart too."""
    listing, keys = dialogue.listing, []
    known_by = None if dialogue.id else [listing.title, listing.description, listing.notes, listing.currency]
    digest = hashlib.sha256(json.dumps(known_by).encode())
    for turn in dialogue.turns:
        if turn.role != SYSTEM:
            digest.update(json.dumps([turn.role, turn.by_owner, turn.content]).encode())
        keys.append(f"{dialogue.id}/{digest.hexdigest()[:32]}")
    return keys


def _failed(key: str) -> str:
    """The key that notes a fault of the chat model's, on the dialogue that ended with this key's turn."""
    return f"{key}-failed"


def _loaded(stored: str) -> tuple[Reading, str]:
    try:
        record = json.loads(stored)
        if record["format_version"] > READING_FORMAT:
            raise ValueError(f"it is in a newer format ({record['format_version']}); upgrade chai-hf")
        fields = record["reading"]
        fields["amounts"] = [Amount(**amount) for amount in fields["amounts"]]
        fields["questions"] = [Question(**question) for question in fields["questions"]]
        return Reading(**fields), record["english"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"readings: a kept reading cannot be used ({error})") from None
