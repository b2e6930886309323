"""What a reply is to do, in words that both the writing and the checking model are given. It names no price."""

from dataclasses import replace
from typing import Any

from chai_hf.chat.showing import shown_chat, shown_listing
from chai_hf.dialogue.moves import Move, is_slip, must_confirm, status_after
from chai_hf.dialogue.schema import Turn
from chai_hf.dialogue.state import PRICE, Act, Stage, State
from chai_hf.speaking.answers import closing_answers, handoff, open_answers
from chai_hf.speaking.candidates import holds
from chai_hf.speaking.telling import answer_wordings

_OBSTACLES = {
    "gone": "Say that it is no longer available.",
    "left": "The buyer is leaving. Say a friendly goodbye, with no sales pitch.",
    "reserved": "Say that it is reserved for another buyer at the moment, so you can take no offer.",
    "scam": "It may be a fraud. Accuse nobody, but say that you cannot go ahead so, and leave it to the owner.",
    "complaint": "Say that you are sorry to hear it, and will pass it to the owner. Admit and promise nothing.",
    "language": "Say that you will pass their message to the owner.",
    "person": "Say that you are an automated assistant, and will ask the owner to reply in person.",
    "terms": "Say that what they ask is for the owner to decide, and that you will ask. Neither accept nor refuse it.",
}
_MOVES = {
    Act.AGREE: f"Agree to sell at {PRICE}, which they are willing to pay.",
    Act.OFFER: f"Your message comes with a formal offer of {PRICE}, which the buyer can accept in the app. Say so.",
    Act.ACCEPT: f"You accept their formal offer of {PRICE}, so it is sold. Say so.",
    Act.REJECT: "You are too far apart on price. Decline their offer, and end the chat kindly.",
    Act.QUIT: "You are too far apart on price. End the chat kindly.",
}
_SALES = {
    "open": "No deal has been made.",
    "agreed": "With this reply the deal stands.",
    "sold": "It is sold to this buyer.",
    "closed": "There is no deal, and the haggling is over.",
}


def setting(state: State) -> dict[str, Any]:
    """The listing, with the extras and fees as the owner's turns have left them, and the chat."""
    listing = shown_listing(replace(state.listing, fees=state.fees), state.granted)
    turns = [
        Turn(turn.role, "decline" if turn.declines else turn.act.type, turn.content, turn.price, turn.by_owner)
        for turn in state.turns
    ]
    return {"listing": listing, "chat": shown_chat(turns)}


def order(state: State, move: Move, whole: bool = True) -> dict[str, Any]:
    """The order for a move. Unless the utterance is the `whole` reply, code adds what follows the move's words."""
    answers = (*open_answers(state), *(closing_answers(state, move) if whole else ()))
    return {
        "move": _instruction(state, move),
        "points": [choices[0] for answer in answers for choices in answer_wordings(answer, state)],
        "sale": _SALES[status_after(state, move)[0]],
        "owner_is_notified": handoff(state, move) is not None,
    }


def _instruction(state: State, move: Move) -> str:
    dealt = status_after(state, move)[1] is not None
    if move.act == Act.SAY:
        if state.obstacle:
            return _OBSTACLES[state.obstacle]
        return "The price is settled. " * dealt + "Respond to what they wrote, and name no price."
    if move.act == Act.OFFER and dealt:
        return f"Confirm the deal at {PRICE}. Say that you are sending it as a formal offer, to accept in the app."
    if move.act == Act.AGREE and state.stage == Stage.AGREED:
        return f"Confirm that the agreed price is {PRICE}."
    if move.act not in (Act.ASK, Act.OFFER):
        return _MOVES[move.act]
    return " ".join([_asking(state, move), *[_MOVES[Act.OFFER]] * (move.act == Act.OFFER)])


def _asking(state: State, move: Move) -> str:
    if state.asking < state.floor:
        return f"The price that was named earlier cannot stand. Apologise, and say that the price is {PRICE}."
    if is_slip(state):
        return f"Their offer is far above the price, and may be a typo. Ask whether they meant {PRICE}."
    if must_confirm(state):
        return f"It is not certain that they are taking it, as listed. Ask whether they want it at {PRICE}."
    if not holds(move, state):
        return f"Come down from your last price, and propose {PRICE}. It is above anything that they have bid."
    if state.bid is None and not state.asks("discount"):
        return f"Tell them that the price is {PRICE}."
    return f"Do not come down. Say kindly that you are staying at {PRICE}, the present asking price."
