"""`Writer`: what the pipeline asks of any proposer, be it the seller's own, a user's function or a chat model."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.schema import SYSTEM, parse_dialogue
from chai_hf.dialogue.state import State
from chai_hf.speaking.brief import Stance, public_brief, stances
from chai_hf.speaking.candidates import Utterance
from chai_hf.speaking.guard.fluency import completed

AnyProposer = Callable[[dict[str, Any], dict[str, Any]], list[str]]

_MOST_TEXTS, _MOST_CHARACTERS = 100, 2_000


class ProposerUnavailable(RuntimeError):
    """A proposer has no wording this time. The pipeline warns, and words the reply with its own language model."""


@dataclass(frozen=True)
class Task:
    """One reply to be worded. It holds the private fields, so a writer shows a model or a user's code only a part.

    Args:
        count: How many utterances are wanted.
        wording: `natural` or `strict`; `None` where the rules are off.
        ranked_moves: Gives the legal moves, best first, as the critic ranks them before any wording.
    """

    dialogue: Mapping[str, Any]
    state: State
    count: int
    banned_words: tuple[str, ...]
    wording: str | None
    ranked_moves: Callable[[], list[Move]]


@dataclass(frozen=True)
class Draft:
    """A writer's answer to a task.

    Args:
        utterances: With `None`, the seller's own language model samples them.
        moves: The only moves that may be sent, where not all were worded.
        fault: Why the writer left it to the seller's own language model.
    """

    utterances: Sequence[Utterance] | None = None
    moves: Collection[Move] | None = None
    fault: str | None = None


class Writer(Protocol):
    """Words replies."""

    def drafts(self, tasks: Sequence[Task]) -> list[Draft]:
        """A draft for each task."""


class LocalWriter:
    """Leaves every reply to the seller's own language model."""

    def drafts(self, tasks: Sequence[Task]) -> list[Draft]:
        """A draft for each task."""
        return [Draft() for _ in tasks]


@dataclass(frozen=True)
class FunctionWriter:
    """Has a user's function word each stance that could be open at any floor."""

    function: AnyProposer

    def drafts(self, tasks: Sequence[Task]) -> list[Draft]:
        """A draft for each task."""
        return [ask(self.function, task, stances(task.state.public(), task.wording is not None)) for task in tasks]


def as_draft(answer: Draft | ProposerUnavailable) -> Draft:
    """A draft as it is, and for a fault the draft that leaves the words to the seller's own language model."""
    return answer if isinstance(answer, Draft) else Draft(fault=str(answer) or "the proposer is unavailable")


def as_writer(proposer: Any) -> Writer:
    """The pipeline's `proposer` as a writer."""
    return LocalWriter() if proposer is None else proposer if hasattr(proposer, "drafts") else FunctionWriter(proposer)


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


def ask(proposer: AnyProposer, task: Task, worded: Sequence[Stance]) -> Draft:
    """A function's utterances for each stance. Where the rules are off, they stay as written."""
    shown, state, utterances = public_dialogue(task.dialogue), task.state.public(), []
    for act, holding in worded:
        try:
            texts = proposer(copy.deepcopy(shown), public_brief(state, (act, holding), task.count, task.banned_words))
        except ProposerUnavailable as fault:
            return as_draft(fault)
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"proposer: must return a list of strings, not {texts!r:.60}")
        for text in texts[:_MOST_TEXTS]:
            text = text[:_MOST_CHARACTERS].encode("utf-8", "replace").decode()
            text = completed(text, state, task.wording == "strict") if task.wording else text
            utterances.append(Utterance(act, text, holding))
    return Draft(list(dict.fromkeys(utterances)))
