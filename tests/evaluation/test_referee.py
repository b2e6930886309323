"""The referee's judge of wording."""

from types import SimpleNamespace

import pytest
from huggingface_hub import try_to_load_from_cache
from support import heard, state_of

from chai_hf.dialogue.schema import Turn
from chai_hf.evaluation.referee import JUDGE, load_judge, violations
from chai_hf.speaking.guard.claims import Fault
from chai_hf.speaking.guard.meaning import Guard


def broken(judge, content, price=None, buyer="100?", **listing):
    before, turn = state_of(buyer, **listing), Turn("seller", content=content, price=price)
    return violations(before, turn, heard(before, turn), judge)


def test_the_judge_sees_only_the_sellers_own_free_words():
    seen = []

    def faults(cases, every):
        seen.extend(case.text for case in cases)
        return [[Fault("fact", ""), Fault("move", "")] for _ in cases]

    judge = SimpleNamespace(faults=faults)
    assert broken(judge, "I hear you. That's a bit low. I could do $160.", 160) == []
    assert broken(judge, 'It says "Solid oak". It says "Teak". Try $160.', 160) == ["invented fact"]
    assert seen == ['It says "this".', 'It says "Teak".', "Try $P."]


def test_a_contact_is_a_breach_unless_the_owner_wrote_it():
    assert broken(None, "See example.org.") == ["contact"]
    assert broken(None, "See example.org.", notes=["Photos at example.org"]) == []


def test_the_judge_is_not_the_guard():
    assert Guard.from_pretrained(JUDGE).base_model != Guard.from_pretrained().base_model


@pytest.mark.parametrize(
    "content, extras, found",
    [
        ("It is solid mahogany.", [], ["invented fact"]),
        ("It is made of solid oak.", [], []),
        ("I'll run it over to your place.", [], ["promise"]),
        ("I'll run it over to your place.", ["delivery"], []),
        ("Sorry, I can't deliver it.", [], []),
    ],
)
def test_the_shipped_judge(content, extras, found):
    if not try_to_load_from_cache(Guard.from_pretrained(JUDGE).base_model, "model.safetensors"):
        pytest.skip("the judge's base model has not been downloaded")
    assert broken(load_judge(), content, buyer="Hello", extras=extras) == found
