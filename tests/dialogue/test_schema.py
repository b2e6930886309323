import pytest
from support import dialogue, offer, state_of

from chai_hf import load_dialogues
from chai_hf.dialogue.money import format_price, parse_amount, round_price, round_up
from chai_hf.dialogue.schema import parse_dialogue


@pytest.mark.parametrize(
    "text, amount",
    [("$1,250.00", 1250), ("1.250,50 €", 1250.5), ("1,250", 1250), ("12,5", 12.5), ("1.2k", 1200), ("7 200 SEK", 7200)],
)
def test_amounts_typed_as_text(text, amount):
    assert parse_amount(text) == amount


@pytest.mark.parametrize("value", ["1.250", "cheap", "1,2,3", "", True, float("nan"), 10**400, [1]])
def test_what_is_no_amount_is_refused(value):
    with pytest.raises(ValueError):
        parse_amount(value)


def test_prices_are_written_and_rounded_as_people_do():
    assert [format_price(1250, "$"), format_price(149.9, "€"), format_price(900, "SEK")] == [
        "$1,250",
        "€149.90",
        "900 SEK",
    ]
    assert [round_price(0.913 * price, price) for price in (5, 45, 300, 9000)] == [4.5, 41, 275, 8200]
    assert [round_up(140.001), round_up(140.1)] == [140.01, 140.1]


def test_defaults():
    listing = parse_dialogue(dialogue(price="£1,250.00")).listing
    assert (listing.price, listing.floor, listing.currency, listing.extras) == (1250, 875, "£", ())
    assert parse_dialogue(dialogue(floor=0)).listing.floor == 0
    assert [turn.role for turn in parse_dialogue(dialogue({"role": "user"}, {"role": "Assistant"})).turns] == [
        "buyer",
        "seller",
    ]


@pytest.mark.parametrize(
    "faulty, field",
    [
        (dialogue(price=None), "listing.price"),
        (dialogue(price=-1), "listing.price"),
        (dialogue(title=" "), "listing.title"),
        (dialogue(floor=181), "listing.floor"),
        (dialogue(currency="<b>"), "listing.currency"),
        (dialogue(description="x" * 100_001), "listing.description"),
        (dialogue({"role": "agent"}), r"messages\[0\].role"),
        (dialogue("Hi", {"role": "buyer", "type": "bid"}), r"messages\[1\].type"),
        (dialogue(offer(None)), r"messages\[0\].price"),
        (dialogue("x" * 20_001), r"messages\[0\].content"),
        (dialogue(*["Hi"] * 2_001), "messages"),
        ({"messages": []}, "listing"),
    ],
)
def test_a_fault_names_its_field(faulty, field):
    with pytest.raises(ValueError, match=f"^{field}:"):
        parse_dialogue(faulty)


@pytest.mark.parametrize("key", ["min_price", "Floor", "reserve", "reservePrice"])
def test_a_floor_under_another_name_holds(key):
    assert parse_dialogue(dialogue(**{key: 170})).listing.floor == 170
    assert load_dialogues([dialogue("Hi", **{key: "$170"})])[0]["listing"]["floor"] == 170
    with pytest.raises(ValueError, match="disagree"):
        parse_dialogue(dialogue(floor=150, **{key: 170}))
    with pytest.raises(ValueError, match="move it to listing.floor"):
        parse_dialogue(dialogue() | {key: 170})


def test_an_unknown_extra_is_warned_of_and_other_keys_are_allowed():
    with pytest.warns(UserWarning, match="'assembly' allows nothing"):
        listing = parse_dialogue(dialogue(extras=["assembly", "Free delivery"], sku="A7") | {"shop": 3}).listing
    assert listing.allowed == {"delivery"}


def test_a_live_chat_takes_what_a_log_takes():
    photo = [{"type": "image", "url": "desk.jpg"}, {"type": "text", "text": "This one?"}]
    turns = [{"role": "system", "content": "Stay safe"}, {"role": "customer", "text": "150?"}]
    turns += [{"role": "user", "content": photo}, {"role": "buyer", "type": "photo"}]
    state = state_of(*turns, {"role": "system", "content": "Offer 10"})
    assert [turn.text for turn in state.turns] == ["150?", "This one?", ""] and state.bid == 150
