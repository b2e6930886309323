"""Which of the owner's statements answer a question, if any do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import torch

from chai_hf.dialogue.keys import fold
from chai_hf.dialogue.reading import Question
from chai_hf.dialogue.schema import Listing
from chai_hf.reading.network import FLAGS, KINDS, Encoded, ReaderNetwork, fact_tokens
from chai_hf.reading.statements import MAX_STATEMENTS, statements
from chai_hf.reading.text import normalise, words

ANSWERED = 0.7
"""A passage is told from this chance that the listing answers. Below it, most were wrong on real listings."""
ON_CONDITION = 0.15
"""A question about faults shares few words with its answer, so a statement on condition answers it from this chance."""
_DEFECT, _NOISE = 0.4, 0.8
_TITLE = 1.5
"""Taken off the title's log odds. The buyer has read it, so it seldom holds what they ask."""
_MOST_DEFECTS, _BRIEF = 6, 15
_HANDOVER = re.compile(r"where|add(?:ress|y)|locat|post ?code|\b(?:pay|send|account|details|number|handle|user)", re.I)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|e)$")
_OVERVIEW = "What is it, and what condition is it in?"


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word) for word in words(text) if len(word) > 2 and "'" not in word}


_OF_ANY_ITEM = _stems(
    """about actually all alright also and any anything are aware bad been broken but can chips clean condition
    cosmetic could cracks currently damage decent defects dents describe did does else everything excellent faults
    fine flaws for from fully functional good got great guess had has have holes honestly how hows imperfections
    issues item its just kind know like look major marks mean mechanical minor much need nice not now okay one order
    other overall perfect please pretty problems properly quite really repairs ripped rips run runs say scratched
    scratches scuffs see shape should sign signs sort stains state still such tear tears tell that the them there
    these they thing this too torn type used very visible was way wear well were what whats whether with wondering
    work works worn would wrong yet you your"""
)
"""A question about faults that has any other word asks about a part, which only a passage on that part settles."""


@dataclass(frozen=True)
class Asked:
    """A question to look up.

    Args:
        faults: Its turn asks about condition. `alone` says that the turn asks nothing else.
        before: The earlier question that a follow-up leans on.
        arranging: Its turn also arranges something.
        terms: Its turn's flags for conditions and for the total. The question may be no more than one of those.
    """

    kind: str
    words: str
    faults: bool = False
    alone: bool = True
    before: str = ""
    arranging: bool = False
    terms: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sources:
    """Where answers are found.

    Args:
        told: The statements of the seller's earlier turns, a short one after the words that it answered.
        said: The seller's latest answer. A buyer who asks on does not want it again.
    """

    listing: Listing
    told: tuple[tuple[str, str], ...] = ()
    said: str = ""


class FactFinder:
    """Matches questions to statements. A listing is encoded when it is first asked about, and the latest are kept."""

    def __init__(self, network: ReaderNetwork, tokenizer: Any) -> None:
        self.network, self.tokenizer = network, tokenizer
        self._listed, self._told = (lru_cache(maxsize=size)(self._encode) for size in (32, 256))

    def clear(self) -> None:
        """Forget what it has encoded."""
        self._listed.cache_clear()
        self._told.cache_clear()

    def answer(self, asked: Sequence[tuple[Asked, Sources]]) -> list[Question]:
        """A `Question` for each."""
        texts = [fact_tokens(self.tokenizer, [_wording(item)], sources.listing.title)[0] for item, sources in asked]
        if not texts:
            return []
        encoded = self.network.encode(texts)
        questions = []
        for at, ((item, sources), chances) in enumerate(zip(asked, self.network.meaning(encoded)[1], strict=True)):
            flags = dict(zip(FLAGS, chances.sigmoid().tolist(), strict=True))
            item = replace(item, kind="terms") if _is_on_terms(item, flags, sources.listing) else item
            faults = item.faults and (item.alone or flags["faults"] > 0.3)
            question = self._answer(item, encoded[at : at + 1], sources, faults)
            questions.append(_beside_arranging(question, item.words) if item.arranging else question)
        return questions

    def _answer(self, asked: Asked, question: Encoded, sources: Sources, faults: bool) -> Question:
        listing = sources.listing
        noted = tuple(text for note in listing.notes for text in statements(note))
        listed = (normalise(listing.title), *noted, *statements(listing.description))[:MAX_STATEMENTS]
        groups = [self._listed(listed, listing.title)]
        if told := [self._told((" ".join(each),), listing.title) for each in sources.told]:  # each turn adds only a few
            groups.append((Encoded.joined([one for one, _ in told]), torch.cat([kinds for _, kinds in told])))
        texts = [*listed, *(text for _, text in sources.told)]
        logits = torch.cat([self.network.match(question, encoded)[0] for encoded, _ in groups])
        kinds = dict(zip(KINDS, torch.cat([kinds for _, kinds in groups]).T, strict=True))
        noise = kinds["noise"].sigmoid() > _NOISE
        noise[: 1 + len(noted)] = False
        noise |= torch.tensor([text.endswith("?") for text in texts])
        logits[0] -= _TITLE
        told_before = torch.tensor([fold(text) in fold(sources.said) for text in texts])
        old = told_before & bool(asked.before)
        if asked.kind == "describe":  # the title would only repeat the question
            wordy = torch.tensor([max(0, len(text.split()) - _BRIEF) for text in texts])
            ranked = (kinds["best"] + 0.1 * logits - 0.15 * wordy)[: len(listed)].argsort(descending=True).tolist()
            return Question("describe", tuple(texts[at] for at in ranked if at and not noise[at] and not old[at])[:4])
        chances = torch.nn.functional.pad(logits.masked_fill(noise | old, -1e4), (0, 1)).softmax(0)[:-1]
        answered, best = float(chances.sum()) >= ANSWERED, int(chances.argmax())
        if asked.kind == "fact" and told_before[best]:
            answered, chances = False, 0 * chances
        if not faults or asked.kind != "fact":
            return Question(asked.kind, (texts[best],) if answered else ())
        flawed = (kinds["defect"].sigmoid() > _DEFECT) & ~told_before
        on_condition = chances * (flawed | (kinds["condition"] > 0))
        if not answered and float(on_condition.sum()) >= ON_CONDITION:
            answered, best = True, int(on_condition.argmax())
        defects = [texts[at] for at in flawed.nonzero()[:_MOST_DEFECTS, 0].tolist() if at]
        passages = tuple(dict.fromkeys([texts[best]] * answered + defects))
        parts = _stems(asked.words) - _OF_ANY_ITEM - _stems(listing.title)
        said = words(" ".join(passages))
        compounds = map("".join, pairwise(said))  # "ice maker" answers "icemaker"
        settled = not parts or (answered and bool(parts & _stems(" ".join([*said, *compounds]))))
        return Question("fact", passages, partly=bool(passages) and not settled)

    def _encode(self, texts: tuple[str, ...], title: str) -> tuple[Encoded, torch.Tensor]:
        encoded = self.network.encode(fact_tokens(self.tokenizer, texts, title))
        return encoded, self.network.kind_of(encoded)


def _is_on_terms(asked: Asked, flags: dict[str, float], listing: Listing) -> bool:
    """Whether a question of fact, read alone, asks for its turn's condition or for a total that the fees answer."""
    terms = asked.terms if listing.fees or asked.terms != ("total",) else ()
    return asked.kind == "fact" and any(flags[flag] > 0.5 for flag in terms)


def _beside_arranging(question: Question, asked: str) -> Question:
    """Only `after_deal` settles the place or the payment. Any other unknown fact is a matter of its own."""
    if question.kind != "fact":
        return question
    if _HANDOVER.search(asked):
        return replace(question, partly=bool(question.answers))
    return question if question.answers else Question("other")


def _wording(asked: Asked) -> str:
    return _OVERVIEW if asked.kind == "describe" else f"{asked.before} {asked.words}".strip()
