"""Turns with their readings given, so that no model runs."""

import random

from support import DESK

from chai_hf import Amount, Question, Reading
from chai_hf.dialogue.moves import legal_moves, status_after
from chai_hf.dialogue.replay import advance, opening_state
from chai_hf.dialogue.schema import Turn, parse_listing
from chai_hf.speaking.candidates import CandidateMaker


def buyer(price=None, *, asks=(), kind="message", text="", **meaning):
    amounts = [Amount(price)] if price and kind == "message" else []
    questions = [item if isinstance(item, Question) else Question(item) for item in asks]
    reading = Reading(amounts=amounts, questions=questions, **meaning)
    return Turn("buyer", kind, text, None if kind == "message" else price), reading


def seller(price=None, kind="message", text="", **meaning):
    return Turn("seller", kind, text, price), Reading(**meaning)


def owner(price=None, text="", **meaning):
    return Turn("seller", "message", text, price, by_owner=True), Reading(**meaning)


def after(*turns, **listing):
    state = opening_state(parse_listing(DESK | {"floor": 140} | listing, "mine"))
    for turn in turns:
        state = advance(state, *turn)
    return state


def outcomes(*turns, **listing):
    state = after(*turns, **listing)
    return {(move.price, status_after(state, move)[0]) for move in legal_moves(state, [160])}


def replies(*turns, **listing):
    state = after(*turns, **listing)
    maker = CandidateMaker(state, [], random.Random(0))
    return [item.as_reply(state) for item in maker.pair(legal_moves(state, [160, 145]))]


COUNTERED = (buyer(150), seller(170))
DEALT = (*COUNTERED, buyer(intent="take"), seller(170))
