import pytest
from support import dialogue, says, state_of

from chai_hf import Reading
from chai_hf.reading.text import own_words
from chai_hf.reading.transcript import read_states

INTRO = "On Tue, 3 Mar 2026, Shop wrote:"


@pytest.mark.parametrize(
    "mail, own",
    [
        (f"150?\n\n{INTRO}\n> I could do 170.\n>> 120?", "150?"),
        (f"150?\r\n\r\n{INTRO}\r\n\r\n>170", "150?"),
        (f"150? {INTRO} > I could do 170.", "150?"),
        (f"150?\n{INTRO}\nI could do 170.", "150?"),
        (f"{INTRO}\n> I could do 170.\n\n150?", "150?"),
        (f"{INTRO}\n> I could do 170.\n150?\n> Can you collect?\nYes.", "150?\nYes."),
        (f"{INTRO}\n> I could do 170.", ""),
        ("150?\n\nOn Tue, 3 Mar 2026 at 10:03, Shop <\nshop@example.com> wrote:\n> 170", "150?"),
        ("150?\n\nAm 03.03.2026 um 10:03 schrieb Shop:\n> 170", "150?"),
        ("150?\n\nFrom: Shop\nSent: Tuesday\nTo: Sam\nSubject: Desk\n\nI could do 170.", "150?"),
        ("150?\n-----Original Message-----\nI could do 170.", "150?"),
        ("> I could do 170.\n150?", "150?"),
    ],
)
def test_quoted_lines_are_not_the_writers(mail, own):
    assert own_words(mail) == own


@pytest.mark.parametrize(
    "text",
    [
        ">150 is too much",
        "Too much\n>:(",
        "Hi,\n\n150?\n\nThanks,\nSam\n",
        "Deal.\nFrom: 5pm\nTo: 7pm\nif you deliver",
        "Deal.\nOn the ad you wrote:\nfree delivery",
    ],
)
def test_the_writers_lines_stay(text):
    assert own_words(text) == text


def test_a_quoted_ask_is_no_bid():
    assert state_of("120?", says("I could do $170."), f"I can pay 150.\n\n{INTRO}\n> I could do $170.").bid == 150


def test_no_reader_sees_a_quote():
    seen = []

    def reader(turn, context):
        seen.append(turn.content)
        return Reading()

    state = read_states(dialogue(f"Hello\n{INTRO}\n> 170", "> 170"), reader)[-1]
    assert seen == ["Hello"] and [turn.text for turn in state.turns] == ["Hello", ""]
