import random
import re
from collections import Counter

import pytest
from scripted import COUNTERED, after, buyer, replies, seller

from chai_hf.dialogue.moves import Move
from chai_hf.dialogue.state import Act
from chai_hf.speaking.candidates import CandidateMaker, Utterance
from chai_hf.speaking.naming import Item
from chai_hf.speaking.phrases import PHRASES, draw
from chai_hf.speaking.reasons import reasons
from chai_hf.speaking.tactics import TACTICS, shows, tactics_in_order


def counters(*turns, **listing):
    offered = replies(*turns, **listing)
    return {item["tactic"]: item["content"] for item in offered if (item["type"], item["price"]) == ("message", 160)}


def test_a_lower_price_is_put_in_every_tactic():
    worded = counters(buyer(150))
    assert worded.keys() == TACTICS.keys() and len(set(worded.values())) == len(TACTICS)
    assert all("$160" in text for text in worded.values())
    assert all(shows(tactic, text.replace("$160", "$P"), after(buyer(150))) for tactic, text in worded.items())


def test_only_a_counter_has_a_tactic():
    others = [item for item in replies(buyer(150)) if item["status"] == "agreed"] + replies(buyer(text="Hello"))
    assert {item["tactic"] for item in others} == {None}


@pytest.mark.parametrize(
    "turns, listing, closed",
    [
        ([buyer(150)], {"title": "Studio apartment"}, "pickup"),
        ([buyer(conditions=["delivery"]), seller(), buyer(150)], {}, "pickup"),
        ([buyer(140), seller(175, text="For a quick pickup, $175."), buyer(150)], {}, "pickup"),
        ([buyer(150)], {"description": "140 cm wide."}, "reason"),
        ([buyer(140), seller(175, text="It's solid oak."), buyer(150)], {}, "reason"),
    ],
)
def test_a_tactic_that_does_not_suit_is_not_offered(turns, listing, closed):
    assert counters(*turns, **listing).keys() == TACTICS.keys() - {closed}


@pytest.mark.parametrize(
    "text, tactic",
    [
        ("I can pick it up today", "pickup"),
        ("I have had a lot of bills this month and can't pay more", "understanding"),
    ],
)
def test_the_first_tactic_mostly_takes_up_what_the_buyer_said(text, tactic):
    state = after(buyer(150, text=text))
    firsts = Counter(tactics_in_order(state, Act.ASK, False, random.Random(seed))[0] for seed in range(100))
    assert firsts[tactic] > 50 and len(firsts) > 1


def test_the_sellers_own_words_must_keep_to_their_tactic_and_plain_wording_fills_in():
    texts = {"reason": "It's solid teak, so $P.", "question": "How about $P?"}
    utterances = [Utterance(Act.ASK, text, False, tactic) for tactic, text in texts.items()]
    maker = CandidateMaker(after(buyer(150)), utterances, random.Random(0), wording="natural", own=True)
    worded = {item.tactic: item.utterance for item in maker.pair([Move(Act.ASK, 160)])}
    assert worded == dict.fromkeys(TACTICS) | {"question": 1}
    assert [item["reason"] for item in maker.filtered] == ["does not keep to its tactic"]


@pytest.mark.parametrize(
    "description, clauses",
    [
        ("In great condition. Made of solid oak.", ["it's in great condition", "it's solid oak"]),
        ("Barely used, with the original box", ["it has barely been used", "it comes with the original box"]),
        ("It still looks brand new.", ["it looks brand new"]),
        ("Not in great condition.", []),
        ("Would be like new with a polish.", []),
        ("The drawer is like new.", []),
        ("Works great. One leg is cracked. Solid oak.", ["it's solid oak"]),
    ],
)
def test_a_reason_is_outright_praise_of_the_whole_item(description, clauses):
    assert [item.clause for item in reasons(after(description=description).listing) if not item.quoted] == clauses


@pytest.mark.parametrize("kind", PHRASES)
def test_every_phrase_is_whole_and_claims_no_lowest_price(kind):
    words = Item("chairs", plural=True).words() | {"reason": "they're solid oak"}
    for text in {draw(phrase, words, random.Random(seed)) for phrase in PHRASES[kind] for seed in range(30)}:
        assert re.fullmatch(r"[A-Z$][^(){}|]*[.!?]", text), text
        assert not re.search(r"  | [.,]|final|lowest|too low", text), text


def test_a_formal_offer_responds_to_the_buyers_yes():
    (formal,) = [item for item in replies(*COUNTERED, buyer(intent="take")) if item["type"] == "offer"]
    assert formal["content"].count("$170") == 1 and re.match("Great|Wonderful|Perfect|Excellent", formal["content"])


def test_understanding_is_of_what_the_buyer_said():
    text = "I understand you're comparing it with other places. I could do $P."
    assert shows("understanding", text, after(buyer(150, text="Other places have it for less")))
    assert not shows("understanding", text, after(buyer(150, text="That should fit nicely")))


@pytest.mark.parametrize(
    "tactic, said, fit, unfit",
    [
        ("plain", "150?", "I can do $P.", "I'm happy to do $P."),
        ("pickup", "I can pick it up today", "As you can pick it up, I can do $P.", "If you pick it up, I can do $P."),
        ("understanding", "Nice car, but I'm a student", "I know you're a student.", "I know you're comparing cars."),
    ],
)
def test_words_must_keep_to_their_tactic(tactic, said, fit, unfit):
    state = after(buyer(150, text=said))
    assert shows(tactic, fit, state) and not shows(tactic, unfit, state)
