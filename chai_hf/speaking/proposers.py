"""Proposers other than the seller's own language model: any function of a dialogue and a brief."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from chai_hf.dialogue.schema import SYSTEM, parse_dialogue
from chai_hf.dialogue.state import State
from chai_hf.speaking.brief import Stance, public_brief
from chai_hf.speaking.candidates import Utterance
from chai_hf.speaking.guard.fluency import completed

AnyProposer = Callable[[dict[str, Any], dict[str, Any]], list[str]]

_MOST_TEXTS, _MOST_CHARACTERS = 100, 2_000


def public_dialogue(raw: Mapping[str, Any]) -> dict[str, Any]:
    """A dialogue built anew from its public fields, so that no floor, pace or key of the user's own comes along."""
    dialogue = parse_dialogue({"listing": raw["listing"], "messages": raw.get("messages")})
    listing = {name: getattr(dialogue.listing, name) for name in ("title", "price", "description", "category")}
    listing |= {"currency": dialogue.listing.currency, "available": dialogue.listing.available}
    listing |= {"extras": list(dialogue.listing.extras), "notes": list(dialogue.listing.notes)}
    messages = [turn.as_message() for turn in dialogue.turns if turn.role != SYSTEM]
    return {"listing": listing, "messages": messages} | (
        {"id": raw["id"]} if isinstance(raw.get("id"), str | int) else {}
    )


def ask(
    proposer: AnyProposer,
    dialogue: Mapping[str, Any],
    state: State,
    stances: Sequence[Stance],
    count: int,
    banned_words: Sequence[str],
    wording: str | None,
) -> list[Utterance]:
    """A proposer's utterances for each stance. With no `wording`, as when the rules are off, they stay as written."""
    shown, state, utterances = public_dialogue(dialogue), state.public(), []
    for act, holding in stances:
        texts = proposer(copy.deepcopy(shown), public_brief(state, (act, holding), count, tuple(banned_words)))
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"proposer: must return a list of strings, not {texts!r:.60}")
        for text in texts[:_MOST_TEXTS]:
            text = text[:_MOST_CHARACTERS].encode("utf-8", "replace").decode()
            utterances.append(Utterance(act, completed(text, state, wording == "strict") if wording else text, holding))
    return list(dict.fromkeys(utterances))
