"""Lessons in writing from a brief: people's own sentences where they keep the rules, and written rows for the rest.

People invent facts, promise delivery and name their floor, so most of what they wrote is left out. A sentence on the
price is kept if the strict guard passes it, and an answer if the listing holds its every word of substance.
"""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from chai_hf.data.transitions import Logged
from chai_hf.dialogue.schema import BUYER, SELLER
from chai_hf.dialogue.state import PRICE, Act, ReadTurn, State
from chai_hf.model.proposer.prompt import IGNORED, BriefPrompter, Tokens
from chai_hf.reading.text import sentences, words
from chai_hf.speaking import script
from chai_hf.speaking.brief import Brief, act_name, brief_of, stances
from chai_hf.speaking.guard.lexicon import FUNCTION_WORDS, fact_stems
from chai_hf.speaking.guard.promises import NEGATION
from chai_hf.speaking.guard.vocabulary import broken_sentence_rule, clashes_with_price
from chai_hf.training.proposer.mending import tidy
from chai_hf.training.proposer.written_replies import Example, Rows

Lesson = dict[str, list[int]]

_WRITTEN_SHARE, _BUYER_SHARE, _PASSES = 0.78, 0.06, 2
_UNWORDED = 0.3
"""Of the real briefs for which the person gave no usable words, the share that get written phrases."""
_STATEMENT = re.compile(
    r"(?:It|They|There|The(?: \w+){1,3}|Th(?:is|ese)(?: \w+){0,3})"
    r"(?:'s| (?:is|are|has|have|was|comes?|includes|features|works|runs))\b[^?:()$]*"
)
_PERSONAL = re.compile(r"\b(?:i|my|we|our|you|your|sale|selling|too|also)\b|(?-i:[A-Z]{4})", re.I)


def brief_lessons(
    dialogues: Sequence[Logged], prompter: BriefPrompter, tokens: int, seed: int = 0, folder: str | None = None
) -> list[Lesson]:
    """Lessons of about `tokens` tokens in all. A few are buyers' turns, for the arena's `lm` buyer."""
    rng = random.Random(seed)
    rows = Rows(folder, rng)
    turns = [pair for logged in dialogues for pair in zip(logged.states, logged.states[-1].turns, strict=False)]
    rng.shuffle(turns)
    written = (_lesson(example, prompter) for _ in range(_PASSES) for example in rows.examples())
    buyers = (_buyer_lesson(state, turn, prompter) for state, turn in turns if turn.role == BUYER)
    people = (_from_log(state, turn, rows) for state, turn in turns if turn.role == SELLER)
    taught = _take(written, _WRITTEN_SHARE * tokens) + _take(buyers, _BUYER_SHARE * tokens)
    left = tokens - sum(len(lesson["input_ids"]) for lesson in taught)
    return taught + _take((_lesson(example, prompter) for example in people if example), left)


def turns_as_logged(states: Sequence[State], prompter: BriefPrompter) -> Iterator[Lesson]:
    """Each of the seller's messages behind its brief, as `input_ids` and `labels`."""
    for state, turn in zip(states, states[-1].turns, strict=False):
        if turn.role == SELLER and (text := script.turn_text(turn)):
            act = act_name(state, turn.act, _holds(state, turn))
            lesson = _lesson(Example(brief_of(state), ((act, text),)), prompter)
            yield {name: lesson[name] for name in ("input_ids", "labels")}


def _from_log(state: State, turn: ReadTurn, rows: Rows) -> Example | None:
    """A real brief, with the person's reply for their act and written phrases for another."""
    brief, said, open_stances = brief_of(state), list(map(tidy, sentences(turn.masked))), stances(state)
    answer = _supported_answer(brief, said) if brief.facts else ""
    if answer is None or "unlisted" in brief.points or not open_stances:
        return None
    own = (turn.act, _holds(state, turn))
    kept = [part for part in said if turn.act.type == "message" and not broken_sentence_rule(part, turn.act, state)]
    text = " ".join(dict.fromkeys(kept[-2:]))
    whole = text.count(PRICE) == (turn.act != Act.SAY) and len(text.split()) > 3
    usable = own in open_stances and whole and not (turn.act == Act.ASK and clashes_with_price(text, bool(own[1])))
    if not (usable or answer or brief.points or _is_statement(brief.merit)) and rows.rng.random() > _UNWORDED:
        return None
    replies = []
    others = [stance for stance in open_stances if not (usable and stance == own)]
    for stance in [own] * usable + rows.rng.sample(others, min(len(others), 2 - usable)):
        act, opening = act_name(state, *stance), rows.with_points(brief.points, answer)
        if act == "answer":
            replies.append((act, opening))
        elif usable and stance == own:
            replies.append((act, f"{opening} {text}".strip()))
        elif stance[0] != Act.SAY:
            if act in ("hold", "counter") and not opening:
                refusal = rows.phrase("refusal") if state.fresh_bid else ""
                opening = tidy(brief.merit) if _is_statement(brief.merit) else refusal
            replies.append((act, f"{opening} {rows.phrase(act)}".strip()))
    brief = brief if _is_statement(brief.merit) and not usable else replace(brief, merit="")
    return Example(brief, tuple(replies)) if replies else None


def _supported_answer(brief: Brief, said: list[str]) -> str | None:
    """The person's sentence that gives the first fact and no more, or else the fact, if it is a sentence itself."""
    fact = brief.facts[0]
    for sentence in [*said, tidy(fact)]:
        known = FUNCTION_WORDS.union(words(f"{fact} {brief.item}"))
        supported = fact_stems(sentence) & fact_stems(fact) and known.issuperset(words(sentence))
        if supported and _is_statement(sentence) and bool(NEGATION.search(sentence)) == bool(NEGATION.search(fact)):
            return sentence
    return None


def _is_statement(text: str) -> bool:
    return bool(_STATEMENT.fullmatch(text)) and 4 <= len(text.split()) <= 18 and not _PERSONAL.search(text)


def _holds(state: State, turn: ReadTurn) -> bool | None:
    return (turn.price or state.ask) >= state.ask if turn.act == Act.ASK else None


def _lesson(example: Example, prompter: BriefPrompter) -> Lesson:
    replies = [(prompter.encode(script.brief_mark(act)), prompter.words(text)) for act, text in example.replies]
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
