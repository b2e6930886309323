"""The script as tokens, cut to the context. Fine-tuning and sampling share it, so both see the same tokens."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from chai_hf.dialogue.schema import SELLER, Listing
from chai_hf.dialogue.state import Act, ReadTurn, State
from chai_hf.speaking import script
from chai_hf.speaking.brief import Brief, act_name, brief_of, stances

Tokens = tuple[int, ...]

IGNORED = -100
_TITLE_TOKENS, _DESCRIPTION_TOKENS, _TURN_TOKENS = 32, 64, 72
_ITEM_TOKENS, _LINE_TOKENS = 26, 48
_FEWEST_TURNS, _WINDOW_STEP = 4, 12


class Prompter:
    """Script 1 as lines of tokens. Each line is encoded alone, so later states extend earlier ones."""

    version = script.DIALOGUE_SCRIPT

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

    def mark(self, state: State, role: str, act: Act | None, holding: bool | None = None) -> Tokens:
        """What opens a turn. With no act, the language model goes on to choose one."""
        return self.opening(role, act)

    def words(self, text: str, most: int = _TURN_TOKENS) -> Tokens:
        """What follows a mark. A long text keeps its end, where the question or the bid stands."""
        return self.encode(f" {text}")[-self._limit(most) :] if text else ()

    def prompt(self, state: State) -> list[int]:
        """The context and the first of the seller's marks, for sampling by other means."""
        act, holding = next(iter(stances(state)), (Act.SAY, None))
        return list(sum(self.lines(state), ()) + self.mark(state, SELLER, act, holding))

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
            return self.brief(brief_of(state))
        heard = [turn for turn in state.turns if turn.role == SELLER][-1:]
        turns = [self.opening(SELLER, turn.act, script.turn_text(turn)) + self.newline for turn in heard]
        return [*self.brief(Brief(state.listing.title)), *turns]

    def mark(self, state: State, role: str, act: Act | None, holding: bool | None = None) -> Tokens:
        """See `Prompter.mark`."""
        if role != SELLER or act is None:
            return self.opening(role, act)
        return self.encode(script.brief_mark(act_name(state, act, holding)))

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


def prompter_for(version: int, tokenizer: Any, max_context: int) -> Prompter:
    """The prompter of a version of the script."""
    return (BriefPrompter if version == script.BRIEF_SCRIPT else Prompter)(tokenizer, max_context)
