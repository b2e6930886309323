"""The script as tokens, cut to the context. Fine-tuning and sampling share it, so both see the same tokens."""

import random
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from chai_hf.dialogue.moves import acts_to_propose
from chai_hf.dialogue.schema import SELLER, Listing
from chai_hf.dialogue.state import Act, ReadTurn, State
from chai_hf.speaking import script
from chai_hf.speaking.answers import open_answers
from chai_hf.speaking.brief import Brief, act_name, brief_of, buyers_words, stances
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.occasions import SAMPLED, occasion
from chai_hf.speaking.plain import courtesies, phrase_kind
from chai_hf.speaking.reasons import unused_reason
from chai_hf.speaking.tactics import tactics_in_order
from chai_hf.speaking.telling import lead

Tokens = tuple[int, ...]

IGNORED = -100
_TITLE_TOKENS, _DESCRIPTION_TOKENS, _TURN_TOKENS = 32, 64, 72
_ITEM_TOKENS, _LINE_TOKENS = 26, 48
_FEWEST_TURNS, _WINDOW_STEP = 4, 12


class Aim(NamedTuple):
    """What a sample is to do. With no `act` the language model chooses one, and with no `holding` any price suits."""

    act: Act | None
    holding: bool | None = None
    tactic: str | None = None


class Prompter:
    """Script 1 as lines of tokens. Each line is encoded alone, so later states extend earlier ones."""

    version, reads_lead = script.DIALOGUE_SCRIPT, True

    def __init__(self, tokenizer: Any, max_context: int) -> None:
        self.tokenizer = tokenizer
        self.max_context = max_context
        self._lock = threading.Lock()
        self.encode = lru_cache(maxsize=4096)(self._encode)
        self.ends_line = lru_cache(maxsize=None)(self._ends_line)
        self.newline = self.encode("\n")[-1:]
        self._start = () if tokenizer.bos_token_id is None else (tokenizer.bos_token_id,)

    def decode(self, tokens: Sequence[int]) -> str:
        """The first line that `tokens` spell."""
        with self._lock:
            return self.tokenizer.decode(list(tokens), skip_special_tokens=True).split("\n")[0].strip()

    def lines(self, state: State, role: str = SELLER) -> list[Tokens]:
        """What the language model reads before it speaks for `role`."""
        return self.context(state.listing, state.turns)

    def plan(self, state: State, count: int, rules: bool, rng: random.Random) -> list[Aim]:
        """What each of at most `count` samples is to do."""
        return [Aim(act) for act in acts_to_propose(state, count, rules)]

    def lead(self, state: State, seed: int) -> str:
        """What code writes before the language model's words."""
        return lead(state, seed)

    def mark(self, state: State, role: str, aim: Aim) -> Tokens:
        """What opens a turn. With no act, the language model goes on to choose one."""
        return self.opening(role, aim.act)

    def words(self, text: str, most: int = _TURN_TOKENS) -> Tokens:
        """What follows a mark. A long text keeps its end, where the question or the bid stands."""
        return self.encode(f" {text}")[-self._limit(most) :] if text else ()

    def prompt(self, state: State) -> list[int]:
        """The context and the first of the seller's marks, for sampling by other means."""
        aim = next(iter(self.plan(state, 1, True, random.Random(0))), Aim(Act.SAY))
        return list(sum(self.lines(state), ()) + self.mark(state, SELLER, aim))

    def opening(self, role: str, act: Act | None, text: str = "") -> Tokens:
        """A turn's mark and text, with no line end."""
        return self.encode(script.mark(role, act)) + self.words(text)

    def context(self, listing: Listing, turns: Sequence[ReadTurn]) -> list[Tokens]:
        """The listing and the latest turns. Old turns leave a dozen at a time, so most turns find a cached context."""
        head = self._head(listing)
        start = max(0, (len(turns) - _FEWEST_TURNS) // _WINDOW_STEP * _WINDOW_STEP)
        lines = [sum(self._turn(turn, listing), ()) for turn in turns[start:]]
        while lines and len(head) + sum(map(len, lines)) > self.max_context:
            del lines[: _FEWEST_TURNS if len(lines) > 2 * _FEWEST_TURNS else 1]
        return [head, *lines]

    def lesson(self, listing: Listing, turns: Sequence[ReadTurn]) -> dict[str, list[int]]:
        """A dialogue's `input_ids` and `labels`: the loss falls on both sides' turns, not the listing or notes."""
        tokens = list(self._head(listing))
        labels = [IGNORED] * len(tokens)
        for turn in turns:
            said, notes = self._turn(turn, listing)
            tokens += said + notes
            labels += [*said, *[IGNORED] * len(notes)]
        return {"input_ids": tokens[: self.max_context], "labels": labels[: self.max_context]}

    def _head(self, listing: Listing) -> Tokens:
        title, description = map(self.encode, script.listing_lines(listing))
        title, description = title[: self._limit(_TITLE_TOKENS)], description[: self._limit(_DESCRIPTION_TOKENS)]
        return self._start + title + self.newline + description + self.newline

    def _turn(self, turn: ReadTurn, listing: Listing) -> tuple[Tokens, Tokens]:
        notes = script.turn_notes(turn, listing)
        said = self.opening(turn.role, turn.act, script.turn_text(turn)) + self.newline
        return said, self.encode(notes)[: self._limit(_TURN_TOKENS)] + self.newline if notes else ()

    def _limit(self, tokens: int) -> int:
        return min(tokens, self.max_context // 6)

    def _encode(self, text: str) -> Tokens:
        with self._lock:
            return tuple(
                self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
            )

    def _ends_line(self, token: int) -> bool:
        with self._lock:
            return token in self.tokenizer.all_special_ids or "\n" in self.tokenizer.decode([token])


class BriefPrompter(Prompter):
    """Script 2 as tokens. A prompt's length does not grow with the dialogue."""

    version = script.BRIEF_SCRIPT

    def lines(self, state: State, role: str = SELLER) -> list[Tokens]:
        """The brief or, for the arena's buyer, the item and the seller's last turn."""
        if role == SELLER:
            return self.brief(self.brief_of(state))
        heard = [turn for turn in state.turns if turn.role == SELLER][-1:]
        turns = [self.opening(SELLER, turn.act, script.turn_text(turn)) + self.newline for turn in heard]
        return [*self.brief(Brief(state.listing.title)), *turns]

    def plan(self, state: State, count: int, rules: bool, rng: random.Random) -> list[Aim]:
        """Each stance in turn."""
        return [Aim(*stance) for stance in (stances(state, rules) * count)[:count]]

    def mark(self, state: State, role: str, aim: Aim) -> Tokens:
        """See `Prompter.mark`."""
        if role != SELLER or aim.act is None:
            return self.opening(role, aim.act)
        return self.encode(self._mark(state, aim.act, aim))

    def brief(self, brief: Brief) -> list[Tokens]:
        """The item's line, then the others as one. Of the buyer's words the end is kept, and of a fact the start."""
        item = self._start + self.encode(script.item_line(brief.item))[: self._limit(_ITEM_TOKENS) - 2] + self.newline
        most = self._limit(_LINE_TOKENS) - 1
        rest: list[int] = []
        for line in script.brief_lines(brief):
            name, text = line.split(":", 1)
            label, words = self.encode(f"{name}:"), self.encode(text)
            rest += (label + (words[len(label) - most :] if name == "Buyer" else words))[:most] + self.newline
        return [item, tuple(rest)] if rest else [item]

    def brief_of(self, state: State) -> Brief:
        """What this script shows of a state."""
        return brief_of(state)

    def _mark(self, state: State, act: Act, aim: Aim) -> str:
        return script.brief_mark(act_name(state, act, aim.holding))


class TacticPrompter(BriefPrompter):
    """Script 3 as tokens. Code greets and answers, and the language model, which sees none of that, words the move."""

    version, reads_lead = script.TACTIC_SCRIPT, False

    def plan(self, state: State, count: int, rules: bool, rng: random.Random) -> list[Aim]:
        """Each stance once, and then the first, which concedes if any does, in its other tactics."""
        worded = [stance for stance in stances(state, rules) if not rules or occasion(state, *stance) in SAMPLED]
        aims = [[Aim(*stance, tactic) for tactic in tactics_in_order(state, *stance, rng)] for stance in worded]
        ordered = [own[0] for own in aims] + [aim for own in aims for aim in own[1:]]
        return (ordered * count)[:count]

    def lead(self, state: State, seed: int) -> str:
        """See `Prompter.lead`."""
        return lead(state, seed, courtesies(state))

    def brief_of(self, state: State) -> Brief:
        """A question that code answers is not shown, so the language model is never tempted to answer it."""
        item = item_of(state.listing.title, state.listing.category).words()["item"]
        return Brief(item, "" if open_answers(state) else buyers_words(state))

    def _mark(self, state: State, act: Act, aim: Aim) -> str:
        reason = unused_reason(state) if aim.tactic == "reason" else None
        kind = phrase_kind(state, act, aim.holding, aim.tactic) or "answer"
        return script.brief_mark(kind, reason.clause if reason else "")


def prompter_for(version: int, tokenizer: Any, max_context: int) -> Prompter:
    """The prompter of a version of the script."""
    kinds = {kind.version: kind for kind in (Prompter, BriefPrompter, TacticPrompter)}
    return kinds[version](tokenizer, max_context)
