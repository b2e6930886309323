"""The demo in a real browser. The tests share one browser and one server, and each is a new visitor."""

import re
import shutil

import pytest
from steady import SteadySeller

from chai_hf.app.demo.form import CHARGED, Refusal, read_listing, read_turn
from chai_hf.dialogue.schema import parse_listing
from chai_hf.reading import transcript

pytest.importorskip("gradio")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = '<img src=x onerror="window.hacked=1"> **bold** ${1+1} {{value}}'
PATIENCE = 90_000  # milliseconds; other tests may share the cores
MOVES = ("Offer", "Accept", "Decline", "Quit")
FORM = {"title": "Oak desk", "price": "900", "reserved": False}
FORM |= dict.fromkeys(["floor", "currency", "notes", "after_deal", "best_bid", *CHARGED], "")


@pytest.fixture(scope="module")
def steady():
    return SteadySeller()


@pytest.fixture(scope="module")
def url(steady):
    from chai_hf.app.demo.page import build_demo

    demo = build_demo(steady)
    _, url, shared = demo.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True, ssr_mode=False)
    assert shared is None and not demo.analytics_enabled
    with pytest.MonkeyPatch.context() as patch:  # the page may read with the seller's reader alone
        patch.setattr(transcript, "get_reader", {steady.reader: steady.reader}.__getitem__)
        yield url
    demo.close()


@pytest.fixture(scope="module")
def profiles():
    """Two browser profiles that keep their caches between tests, and can reach no other host."""
    if CHROMIUM is None:
        pytest.skip("needs Chromium")
    expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=[offline])
        yield [browser.new_context() for _ in range(2)]


@pytest.fixture
def visit(profiles, url, steady):
    pages = []

    def open_page(width=1280):
        pages.append(page := profiles[len(pages)].new_page())
        page.set_viewport_size({"width": width, "height": 900})
        page.set_default_timeout(PATIENCE)
        page.goto(url)
        return page

    yield open_page
    steady.may_answer.set()
    for page in pages:
        page.evaluate("localStorage.clear()")
        page.close()


def field(page, label):
    return page.get_by_role("textbox", name=re.compile(f"^(Your )?{label}"))  # a refusal joins the name


def button(page, name):
    return page.get_by_role("button", name=name)


def top(page, part):
    return page.locator(part).bounding_box()["y"]


def fill(page, **fields):
    for label, text in fields.items():
        field(page, label).fill(text)


def press(page, name, **fields):
    """Make a move, and wait for the seller's reply."""
    replies = page.locator(".turn.seller").count()
    fill(page, **fields)
    button(page, name).click()
    expect(page.locator(".turn.seller")).to_have_count(replies + 1)


def say(page, text):
    press(page, "Send", message=text)


def expect_refusal(page, label, why):
    expect(page.locator(".validation-error:not(input, textarea)")).to_have_text([why])
    expect(page.locator("label").filter(has=field(page, label)).get_by_text(why)).to_be_in_viewport()
    expect(page.get_by_text("Error", exact=True)).to_have_count(0)


def test_two_visitors_haggle_apart_and_text_stays_text(visit):
    first, phone = visit(), visit(390)
    fill(first, Title=HOSTILE)
    say(first, f"Hello {HOSTILE}")
    say(phone, "Hello from a phone")
    expect(first.locator(".turn.buyer")).to_have_text([f"Hello {HOSTILE}"])
    expect(first.locator("#talk")).to_contain_text(f"{HOSTILE}: $180")
    expect(first.locator("#why")).to_contain_text("Filtered")
    expect(first.locator("#plot img")).to_be_visible()
    expect(phone.locator(".turn.buyer")).to_have_text(["Hello from a phone"])
    assert first.evaluate("window.hacked") is None
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    assert phone.locator("#message").evaluate("box => box.getBoundingClientRect().bottom + scrollY") < 700
    assert phone.evaluate("[...document.querySelectorAll('label')].every(box => box.scrollWidth <= box.clientWidth)")
    assert phone.locator("#why").bounding_box()["width"] > 280


def test_notes_pace_and_availability_reach_the_seller_and_status_and_handoff_show(visit, steady):
    page = visit()
    fill(page, Notes="Cash only.\n\nPickup in Harlem.", Floor="137")
    page.get_by_label("patient").check()
    say(page, "Where do I pick it up?")
    expect(page.locator(".turn.seller")).to_contain_text("Pickup in Harlem")
    expect(page.locator(".handoff")).to_have_count(0)
    assert steady.heard["listing"]["pace"] == "patient"
    expect(page.locator("#plot")).to_contain_text("No less than $137. Unsold, the item is worth $108.")
    say(page, "How much does it weigh?")
    expect(page.locator(".handoff")).to_contain_text("Handoff to the owner (question)")
    expect(page.locator("#status")).to_contain_text("Status: open.")
    page.get_by_label("Still available").uncheck()
    say(page, "Is it still available?")
    expect(page.locator("#status")).to_have_text("Status: closed. You may still write.")
    page.get_by_label("Still available").check()
    say(page, "Is it still available?")
    expect(page.locator("#status")).to_contain_text("Status: open.")
    assert "137" not in page.locator("#buyer").inner_text()


def test_an_agreement_outlives_edits_and_a_reload_and_accept_names_its_price(visit, steady):
    page = visit()
    say(page, "Would you take 150?")
    expect(page.locator("#status")).to_have_text(
        "Status: agreed at $150. Words alone close nothing: press Accept to buy."
    )
    fill(page, Floor="200")
    button(page, "Accept $150").click()
    expect_refusal(page, "Floor", "200 is above the price (180); lower it or raise the price.")
    fill(page, Floor="140", Price="300")
    button(page, "Accept $150").click()
    expect_refusal(page, "Price", "This dialogue is at $180; put that back, cut it, or start a new dialogue.")
    fill(page, Price="180")
    say(page, "Does it have any scratches?")
    fill(page, Description="Not sent yet.")
    page.get_by_label("patient").check()
    page.wait_for_timeout(200)
    page.reload()
    expect(field(page, "Description")).to_have_value("Not sent yet.")
    expect(page.get_by_label("patient")).to_be_checked()
    expect(page.locator(".turn.buyer")).to_have_text(["Would you take 150?", "Does it have any scratches?"])
    expect(field(page, "Floor")).to_have_value("140")
    page.get_by_label("delivery", exact=True).check()
    press(page, "Accept $150")
    expect(page.locator("#talk")).to_contain_text("Deal at $150.")
    expect(page.locator("#status")).to_contain_text("Status: sold at $150.")
    assert steady.heard["listing"]["extras"] == ["delivery"]
    for name in MOVES:
        expect(button(page, name)).to_be_disabled()


def test_a_whole_sale_with_a_fee_and_the_owner(visit, steady):
    page = visit()
    say(page, "150, and I'll pay for delivery")
    expect(page.locator("#status")).to_contain_text("Status: agreed at $150; total: $175.")
    expect(page.locator("#why")).to_contain_text("<b>warm")
    say(page, "What's your address?")
    expect(page.locator("#talk")).to_contain_text("5 Hill Street")
    say(page, "Can you come at 7?")
    expect(page.locator(".handoff q").last).to_have_text("Can you come at 7?")
    assert top(page, "#talk") < top(page, "#owner") < top(page, "#message")
    fill(page, **{"As the owner": "Seven suits me."})
    page.locator("#owner").get_by_role("button").click()
    expect(page.locator(".turn.owner")).to_have_text("Owner: Seven suits me.")
    expect(field(page, "As the owner")).to_have_value("")
    assert top(page, "#message") < top(page, "#owner")
    press(page, "Accept $150")
    expect(page.locator("#talk")).to_contain_text("Deal at $150, or $175 with delivery.")
    say(page, "I'm by the door")
    expect(page.locator(".handoff q").last).to_have_text("I'm by the door")
    expect(page.locator("#status")).to_contain_text("Status: sold at $150; total: $175.")
    assert [turn["content"] for turn in steady.heard["messages"] if turn.get("by")] == ["Seven suits me."]


def test_a_raised_floor_warns_of_a_pending_offer_and_a_sale_keeps_the_candidates(visit):
    page = visit()
    fill(page, Floor="90", **{"As the owner": "For you, 100."})
    field(page, "As the owner").press("Enter")
    expect(page.locator("#why")).to_contain_text("After each reply")
    expect(button(page, "Accept $100")).to_be_enabled()
    button(page, "Start a new dialogue").click()
    expect(page.locator(".turn")).to_have_count(0)
    fill(page, Price="170")
    say(page, "Would you take 100?")
    fill(page, Price="180", Floor="175")
    expect(page.locator("#warning")).to_contain_text("pending offer of $170, which is below $175")
    assert 0 < top(page, "#warning") - field(page, "Floor").bounding_box()["y"] < 120
    fill(page, Price="170", Floor="")
    expect(page.locator(".warning")).to_have_count(0)
    button(page, "Accept $170").click()
    expect(page.locator("#talk")).to_contain_text("Deal at $170.")
    expect(page.locator("#why")).to_contain_text("Candidates, best first")


def test_a_buyer_declines_quits_and_starts_again(visit):
    page = visit()
    expect(page.locator("#status")).to_contain_text("Words alone close nothing")
    say(page, "Would you take 100?")
    expect(page.locator(".turn.seller")).to_contain_text("[offer $180]")
    press(page, "Decline")
    expect(page.locator(".turn.buyer").last).to_have_text("[decline]")
    button(page, "Quit").click()
    expect(page.locator("#talk")).to_contain_text("No deal.")
    expect(page.locator("#status")).to_contain_text("Status: closed.")
    for part in (*(button(page, name) for name in MOVES), field(page, "message"), field(page, "Amount")):
        expect(part).to_be_disabled()
    expect(button(page, "Send")).to_have_count(0)
    button(page, "Start a new dialogue").click()
    expect(page.locator(".turn")).to_have_count(0)
    say(page, "Hello")
    expect(button(page, "Decline")).to_be_disabled()


def test_no_typed_word_is_lost(visit, steady):
    page = visit()
    steady.may_answer.clear()
    fill(page, message="only if you deliver", Amount="180", Delivery="")
    button(page, "Offer").click()
    expect(page.locator(".turn")).to_have_text(["only if you deliver [offer $180]"])
    for label in ("message", "Amount"):
        expect(field(page, label)).to_have_value("")
    fill(page, message="Break down", Amount="170")
    button(page, "Send").click()
    expect_refusal(page, "message", "Not sent, as the seller had yet to reply; send it again.")
    steady.may_answer.set()
    expect(page.locator(".turn")).to_have_count(2)
    expect(page.locator("#status")).to_contain_text("Status: open.")
    expect(field(page, "message")).to_have_value("Break down")
    button(page, "Send").click()
    expect(page.get_by_text("The seller could not answer. Send this again: Break down")).to_be_visible()
    expect(field(page, "Amount")).to_have_value("170")
    steady.may_answer.clear()
    button(page, "Offer").click()
    expect(page.locator(".turn")).to_have_count(3)
    page.reload()
    steady.may_answer.set()
    expect(page.locator(".turn")).to_have_count(4)
    expect(page.locator(".turn.buyer")).to_have_text(["only if you deliver [offer $180]", "[offer $170]"])


def test_a_price_keeps_its_currency_and_a_floor_may_be_a_share(visit, steady):
    page = visit()
    fill(page, Price="€900", Floor="70%")
    say(page, "Hello")
    expect(page.locator("#talk")).to_contain_text("Oak desk: €900")
    assert steady.heard["listing"]["floor"] == 630
    press(page, "Offer", Amount="€900")
    expect(page.locator("#talk")).to_contain_text("Deal at €900.")


def test_a_refusal_is_one_message_at_its_field(visit):
    page = visit(390)
    for name, label, text, why in [
        ("Send", "message", " ", "Write a message first."),
        ("Offer", "Amount", "", "An offer needs a price."),
        ("Offer", "Amount", "<b>lots", "Cannot read '<b>lots' as an amount; write it like 1250.50."),
        ("Offer", "Amount", "€150", "The listing's currency is $, not €."),
        ("Offer", "Floor", "170%", "Give an amount, or a share of the price from 0% to 100%."),
        ("Offer", "Price", "", "Required; give the asking price."),
        ("Start a new dialogue", "Title", "", "Required; say what is for sale."),
    ]:
        field(page, label).fill(text)
        button(page, name).click()
        expect_refusal(page, label, why)
        expect(field(page, label)).to_have_value(text)
    expect(page.locator(".turn")).to_have_count(0)


@pytest.mark.parametrize(
    "typed, price, currency, floor",
    [
        ({"price": "1.250,50 €", "floor": "50 %"}, 1250.5, "€", 625.25),
        ({"price": "900 euros", "floor": "€800"}, 900, "EUR", 800),
        ({"price": "900 dollars", "floor": "0%"}, 900, "$", 0),
        ({"price": "900 SEK", "floor": "100%"}, 900, "SEK", 900),
        ({"price": "900 pounds", "currency": "£"}, 900, "£", 630),
    ],
)
def test_the_form_reads_money_as_typed(typed, price, currency, floor):
    listing = parse_listing(read_listing(FORM | typed))
    assert (listing.price, listing.currency, listing.floor) == (price, currency, floor)


@pytest.mark.parametrize(
    "typed, at",
    [
        ({"price": "€900", "currency": "$"}, "price"),
        ({"price": "900 pounds"}, "currency"),
        ({"currency": "12"}, "currency"),
        ({"floor": "£700"}, "floor"),
        ({"floor": "most%"}, "floor"),
        ({"shipping": "lots"}, "shipping"),
        ({"delivery": "€5"}, "delivery"),
        ({"best_bid": "-1"}, "best_bid"),
        ({"notes": "Cash only.\n" * 101}, "notes"),
    ],
)
def test_the_form_refuses_the_faulty_field(typed, at):
    with pytest.raises(Refusal) as refused:
        read_listing(FORM | typed)
    assert refused.value.field == at and "listing." not in str(refused.value)


def test_a_price_may_be_cut_during_a_dialogue_and_large_amounts_are_written_out():
    assert read_listing(FORM | {"price": "800"}, read_listing(FORM))["price"] == "800"
    with pytest.raises(Refusal, match="1500000 is above"):
        read_listing(FORM | {"floor": "1500000"})


@pytest.mark.parametrize("edit", [{"available": False}, {"reserved": True}])
def test_an_item_that_is_gone_cannot_be_bought_on_an_earlier_offer(edit):
    offered = [{"role": "seller", "type": "offer", "price": 850}]
    dialogue = {"listing": read_listing(FORM | edit), "messages": offered}
    with pytest.raises(Refusal, match="no longer available"):
        read_turn("accept", "", 850, dialogue, None)
