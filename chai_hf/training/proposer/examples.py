"""Lessons in wording a move: written rows, and real buyers' turns with a reply in each of several tactics.

People invent facts, promise delivery and name their floor, so of what the logged sellers wrote only the sentence with
the price is learned, and only if the strict guard passes it.
"""

import random
from collections.abc import Iterable, Iterator, Sequence

from chai_hf.data.transitions import Logged
from chai_hf.dialogue.schema import BUYER, SELLER
from chai_hf.dialogue.state import PRICE, Act, ReadTurn, State
from chai_hf.model.proposer.prompt import IGNORED, Aim, BriefPrompter, Tokens
from chai_hf.reading.text import sentences, words
from chai_hf.speaking import script
from chai_hf.speaking.answers import open_answers
from chai_hf.speaking.brief import stances
from chai_hf.speaking.guard.vocabulary import broken_sentence_rule, clashes_with_price
from chai_hf.speaking.naming import item_of
from chai_hf.speaking.occasions import COUNTERS, TALK, occasion
from chai_hf.speaking.plain import phrase_kind
from chai_hf.speaking.reasons import unused_reason
from chai_hf.speaking.tactics import open_tactics, simplest_tactic
from chai_hf.training.proposer.mending import tidy
from chai_hf.training.proposer.written_replies import Example, Reply, Rows, as_written

Lesson = dict[str, list[int]]

_WRITTEN_SHARE, _BUYER_SHARE = 0.55, 0.05
_REPLIES = 3
_TERSE = 8
"""To a buyer of more words, a stock phrase would teach that understanding need not respond to what was said."""


def brief_lessons(
    dialogues: Sequence[Logged], prompter: BriefPrompter, tokens: int, seed: int = 0, folder: str | None = None
) -> list[Lesson]:
    """Lessons of about `tokens` tokens in all. A few are buyers' turns, for the arena's `lm` buyer."""
    rng = random.Random(seed)
    rows = Rows(folder, rng)
    turns = [pair for logged in dialogues for pair in zip(logged.states, logged.states[-1].turns, strict=False)]
    rng.shuffle(turns)
    written = (_lesson(example, prompter) for example in rows.examples())
    buyers = (_buyer_lesson(state, turn, prompter) for state, turn in turns if turn.role == BUYER)
    people = (_from_log(state, turn, rows, prompter) for state, turn in turns if turn.role == SELLER)
    taught = _take(written, _WRITTEN_SHARE * tokens) + _take(buyers, _BUYER_SHARE * tokens)
    left = tokens - sum(len(lesson["input_ids"]) for lesson in taught)
    return taught + _take((_lesson(example, prompter) for example in people if example.replies), left)


def turns_as_logged(states: Sequence[State], prompter: BriefPrompter) -> Iterator[Lesson]:
    """Each of the seller's messages behind its brief, as `input_ids` and `labels`."""
    for state, turn in zip(states, states[-1].turns, strict=False):
        if turn.role == SELLER and (text := script.turn_text(turn)):
            holding = _holds(state, turn)
            mark = prompter.mark(state, SELLER, Aim(turn.act, holding, simplest_tactic(state, turn.act, holding)))
            lesson = _branched(prompter.lines(state), [(mark, prompter.words(text))], prompter)
            yield {name: lesson[name] for name in ("input_ids", "labels")}


def _from_log(state: State, turn: ReadTurn, rows: Rows, prompter: BriefPrompter) -> Example:
    """A real brief, with the person's own sentence if it is usable, and phrases for other tactics and stances.

    Small talk is left to the written rows, which respond to what the buyer said.
    """
    brief, reason = prompter.brief_of(state), unused_reason(state)
    named = item_of(state.listing.title, state.listing.category).words() | {"reason": reason.clause if reason else ""}
    aims = [
        (*stance, tactic)
        for stance in stances(state)
        if occasion(state, *stance) in TALK and (stance[0] != Act.SAY or open_answers(state))
        for tactic in open_tactics(state, *stance)
        if tactic != "understanding" or len(brief.buyer.split()) <= _TERSE
    ]
    rows.rng.shuffle(aims)
    aims.sort(key=lambda aim: aim[2] != "reason")  # few listings give one, so each is used
    replies = _own_sentence(state, turn)
    for aim in aims[: _REPLIES - len(replies)]:
        kind = str(phrase_kind(state, *aim))
        replies.append(Reply(kind, rows.phrase(kind, named), named["reason"] if aim[2] == "reason" else ""))
    return Example(brief, tuple(replies))


def _own_sentence(state: State, turn: ReadTurn) -> list[Reply]:
    holding = _holds(state, turn)
    name = occasion(state, turn.act, holding)
    if name not in (*COUNTERS, "agree") or (turn.act, holding) not in stances(state):
        return []
    said = (part for part in map(tidy, sentences(turn.masked)) if part.count(PRICE) == 1 and len(part.split()) > 3)
    sound = (part for part in said if not (broken_sentence_rule(part, turn.act, state) or "if" in words(part)))
    return [as_written(str(name), part) for part in sound if not clashes_with_price(part, bool(holding))][:1]


def _holds(state: State, turn: ReadTurn) -> bool | None:
    return (turn.price or state.ask) >= state.ask if turn.act == Act.ASK else None


def _lesson(example: Example, prompter: BriefPrompter) -> Lesson:
    replies = [
        (prompter.encode(script.brief_mark(reply.kind, reply.reason)), prompter.words(reply.text))
        for reply in example.replies
    ]
    return _branched(prompter.brief(example.brief), replies, prompter)


def _buyer_lesson(state: State, turn: ReadTurn, prompter: BriefPrompter) -> Lesson:
    speaker, whole = prompter.opening(BUYER, None), prompter.opening(BUYER, turn.act, script.turn_text(turn))
    return _branched(prompter.lines(state, BUYER), [(speaker, whole[len(speaker) :])], prompter)


def _branched(prompt: list[Tokens], replies: list[tuple[Tokens, Tokens]], prompter: BriefPrompter) -> Lesson:
    """A prompt, and each reply's mark and words. The loss falls on the words and the line's end."""
    tokens = list(sum(prompt, ()))
    labels, branches = [IGNORED] * len(tokens), [0] * len(tokens)
    for number, (mark, said) in enumerate(replies, 1):
        tokens += mark + said + prompter.newline
        labels += [*[IGNORED] * len(mark), *said, *prompter.newline]
        branches += [number] * (len(tokens) - len(branches))
    return {"input_ids": tokens, "labels": labels, "branches": branches}


def _take(lessons: Iterable[Lesson], tokens: float) -> list[Lesson]:
    taken = []
    for lesson in lessons:
        if tokens <= 0:
            break
        taken.append(lesson)
        tokens -= len(lesson["input_ids"])
    return taken
