import itertools
import random

import pytest
from support import DESK, heard, state_of

from chai_hf import Question, Reading
from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.replay import advance, opening_state
from chai_hf.dialogue.schema import Turn, parse_listing
from chai_hf.dialogue.state import Act, Stage
from chai_hf.speaking import plain, telling
from chai_hf.speaking.answers import Answer, handoff, open_answers
from chai_hf.speaking.naming import Item
from chai_hf.speaking.phrases import PHRASES, draw


def asked(*questions, conditions=(), **listing):
    state = opening_state(parse_listing(DESK | listing))
    return advance(state, Turn("buyer"), Reading(questions=questions, conditions=conditions))


def test_several_facts_come_from_the_description_and_the_notes():
    state = asked(
        *(Question("fact", [text]) for text in ("Solid oak, 140 cm wide", "A small scratch on the top", "Cash only")),
        notes="Cash only.",
    )
    reply = next(plain.plain_replies(state, Act.SAY, True, random.Random(0)))
    assert all(fact in reply for fact in ("140 cm", "scratch", "Cash only")) and handoff(state, Move(Act.SAY)) is None


@pytest.mark.parametrize("question", [Question("fact"), Question("fact", ["Solid oak, 140 cm wide"], partly=True)])
def test_what_the_listing_lacks_goes_to_the_owner(question):
    state = asked(question)
    assert handoff(state, Move(Act.SAY)) == "question"
    texts = plain.plain_replies(state, Act.SAY, True, random.Random(0))
    assert all("ask the owner" in text or "check that with the owner" in text for text in texts)


@pytest.mark.parametrize(
    "text, quoted",
    [
        ("No returns", "No returns"),
        ("A 12 speed road bike", "A 12 speed road bike"),
        ("Runs like new, call 555-0142", "Runs like new"),
        ("I can deliver it", None),
        ("Was $400", None),
        ("Lowest is 140", None),
    ],
)
def test_a_description_is_quoted_without_its_money_contacts_and_promises(text, quoted):
    answers = open_answers(asked(Question("fact", [text]), description=text))
    assert [answer.details[0] for answer in answers if answer.kind == "listed"] == [quoted] * bool(quoted)
    assert (answers[-1].kind == "unlisted") == (quoted != text)


def test_a_note_is_told_as_it_stands_and_answers_a_request():
    state = asked(Question("terms", ["Delivery is $20"]), conditions=["delivery"], notes=["Delivery is $20."])
    assert (open_answers(state), handoff(state, Move(Act.SAY))) == ((Answer("noted", ("Delivery is $20",)),), None)


def test_an_extra_is_offered_or_declined():
    state = asked(conditions=["delivery", "warranty"], extras=["warranty"])
    assert open_answers(state) == (Answer("offered", ("warranty",)), Answer("declined", ("delivery",)))
    assert handoff(state, Move(Act.SAY)) == "terms"


def drawn(*kinds):
    phrases = [phrase for kind in kinds for phrase in PHRASES[kind]]
    return {draw(phrase, Item("desk").words(), random.Random(seed)) for phrase in phrases for seed in range(8)}


def test_its_own_plain_words_read_back_as_they_were_meant():
    state = state_of("I'll pay 150 if you hold it")
    answers = [
        text.format(its="it is")
        for texts in telling.PHRASES.values()
        for text in texts
        if "{}" not in text and "$T" not in text
    ]
    for text in itertools.chain(answers, drawn("scam", "person", "terms", "complaint")):
        after = heard(state, Turn("seller", content=text))
        assert (after.ask, after.agreed, after.gone, after.stage) == (180, None, False, Stage.HAGGLING), text
    state = state_of("180 if you deliver")
    for text in drawn("check", "check terms", "slip"):
        after = heard(state, Turn("seller", content=text.replace("$P", "$180")))
        assert after.in_doubt and not after.is_agreed, text
