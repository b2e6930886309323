"""Logged seller turns, mended until they obey the owner's rules, so that each is a move that the seller could make.

A refusal with no price becomes a counter at the ask. A turn keeps the sentences that pass the strict guard, and is put
in plain wording if they make no whole reply.
"""

import random
import re
from dataclasses import replace

from chai_hf.dialogue.moves import legal_moves, must_confirm
from chai_hf.dialogue.schema import SELLER
from chai_hf.dialogue.state import PRICE, Act, ReadTurn, Stage, State
from chai_hf.reading.text import sentences
from chai_hf.speaking.guard.fluency import own_words
from chai_hf.speaking.guard.literals import broken_literal
from chai_hf.speaking.guard.vocabulary import broken_rule, broken_sentence_rule
from chai_hf.speaking.plain import plain_replies
from chai_hf.speaking.telling import answer_places

_SPELLINGS = {"i": "I", "im": "I'm", "ill": "I'll", "id": "I'd", "cant": "can't", "dont": "don't", "thats": "that's"}
_SPELLINGS |= {"u": "you", "lets": "let's", "ok": "okay", "its": "it's"}


def mended_turns(states: list[State], rng: random.Random) -> tuple[ReadTurn, ...]:
    """The turns of a replayed dialogue, with the seller's messages mended."""
    turns: tuple[ReadTurn, ...] = ()
    for state, turn in zip(states, states[-1].turns, strict=False):
        if turn.role == SELLER and turn.act.type == "message":
            turn = _mend(turn, replace(state, turns=turns), rng)
        turns += (turn,)
    return turns


def _mend(turn: ReadTurn, state: State, rng: random.Random) -> ReadTurn:
    legal = {move.act for move in legal_moves(state)}
    act = turn.act
    if act == Act.SAY and act not in legal:
        act = Act.ASK if Act.ASK in legal else Act.AGREE
    if state.obstacle or must_confirm(state):  # the proposer never words these, so it learns the move as it was made
        state = replace(state, turns=(), buyer_offer=None, suspect=False, stage=Stage.HAGGLING, gone=False)
        act = turn.act
    holding = turn.price is None or turn.price >= state.ask
    kept = [part for part in map(tidy, sentences(turn.masked)) if not broken_sentence_rule(part, act, state)]
    kept = kept[-2:]
    answers = [rng.choice(choices) for choices in answer_places(state)]
    text = " ".join([*answers, *(part for part in kept if not answers or PRICE in part)])
    if broken_literal(own_words(text, state), act, state.listing) or broken_rule(text, act, state):
        text = next(plain_replies(state, act, holding, rng))
    return replace(turn, act=act, text=text, masked=text)


def tidy(sentence: str) -> str:
    """Capitals, apostrophes and one closing mark."""
    text = re.sub(r"\b[A-Za-z]+\b(?!')", lambda word: _SPELLINGS.get(word[0].lower(), word[0]), sentence)
    text = re.sub(r"\bi'", "I'", re.sub(r"\s+([,.!?])", r"\1", text)).strip(" ,")
    asking = "?" in text or re.match(r"(?:how|what|are|do|can|could|would|will|is)\b", text, re.I)
    end = "?" if asking else "!" if text.endswith("!") else "."
    return text[:1].upper() + text[1:].rstrip(".!?") + end
