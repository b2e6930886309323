"""A small synthetic data set, for trying things out. Its listings and phrasings are model-written."""

import random
from typing import Any

from chai_hf.data.splits import choose_split
from chai_hf.dialogue.money import format_price, round_price
from chai_hf.dialogue.schema import BUYER, SELLER

DIALOGUES_PER_LISTING = 4

# Title, list price, category, description, a buyer's question and the seller's answer.
LISTINGS = {
    "train": (
        ("Pine bookcase", 80, "furniture", "Five shelves, no marks.", "How many shelves?", "It has five shelves."),
        ("Grey sofa", 320, "furniture", "Seats three. Washable covers.", "Do the covers wash?", "Yes, they do."),
        ("Dining table", 240, "furniture", "Solid beech, seats six.", "What wood is it?", "It's solid beech."),
        ("City bike", 180, "bike", "Seven gears, new tires.", "How are the tires?", "The tires are new."),
        ("Road bike", 650, "bike", "Aluminum frame. Just serviced.", "Was it serviced?", "Yes, just recently."),
        ("Android phone", 200, "phone", "Unlocked, with charger.", "Is it unlocked?", "Yes, it's unlocked."),
        ("Flip phone", 45, "phone", "Big buttons, good battery.", "How is the battery?", "The battery is good."),
        ("Record player", 120, "electronics", "Works well. New needle.", "Does it work?", "Yes, it works well."),
        ("Laptop", 480, "electronics", "Two years old, no scratches.", "How old is it?", "It's two years old."),
        ("Small hatchback", 5200, "car", "One owner, clean title.", "Is the title clean?", "Yes, it's clean."),
        ("Pickup truck", 9000, "car", "Runs well. New brakes.", "How does it run?", "It runs well."),
        ("Studio apartment", 1400, "housing", "Quiet street. Heat included.", "Is heat included?", "Yes, it is."),
    ),
    "validation": (
        ("Leather armchair", 160, "furniture", "Brown, lightly used.", "What color is it?", "It's brown."),
        ("Folding bike", 280, "bike", "Light, with a rear rack.", "Is there a rack?", "Yes, a rear rack."),
        ("Pair of speakers", 100, "electronics", "Clear sound. With cables.", "Any cables?", "Yes, with cables."),
        ("Station wagon", 6800, "car", "Automatic, no rust.", "Is there any rust?", "No, there's no rust."),
    ),
}
GREETINGS = ("Hi, is this still available?", "Hello, is it still for sale?")
WELCOMES = ("Yes, it's still available.", "It is. Are you interested?", "Yes. What did you have in mind?")
FIRST_BIDS = ("Would you take {}?", "I can offer {}.", "How about {}?", "Could you do {}?", "I'd pay {} for it.")
NEXT_BIDS = ("I could go up to {}.", "Can we meet at {}?", "What about {}?", "I can stretch to {}.")
FIRST_ASKS = ("That's a bit low. I could do {}.", "I can come down to {}.", "How about {}?", "I'd take {} for it.")
NEXT_ASKS = ("My best price is {}.", "Let's meet at {}.", "I can let it go for {}.", "Make it {} and it's yours.")
FIRM_ASKS = ("Sorry, I'm firm at {}.", "I'm staying at {}.", "I still need {} for it.")
BUYER_AGREES = ("OK, {} works for me.", "Deal, {} it is.", "Great, I'll take it for {}.")
SELLER_AGREES = ("OK, {} works for me.", "Deal, {} it is.", "Sure, I can do {}.")
GOODBYES = ("That's over my budget, sorry.", "Too much for me. Thanks anyway.", "I'll keep looking, thanks.")


def sample_dialogues(split: str | None = None) -> list[dict[str, Any]]:
    """The same 48 dialogues for `train`, or 16 about other listings for `validation`, on every call."""
    split = choose_split(LISTINGS, split)
    rng = random.Random(f"{split} 0")
    listings = LISTINGS[split] * DIALOGUES_PER_LISTING
    return [{"id": f"{split}-{number}"} | _dialogue(rng, *listing) for number, listing in enumerate(listings, 1)]


def _dialogue(
    rng: random.Random, title: str, price: float, category: str, description: str, question: str, answer: str
) -> dict[str, Any]:
    messages: list[dict[str, Any]] = []

    def say(role: str, phrases: tuple[str, ...], amount: float | None = None) -> None:
        content = rng.choice(phrases).format(format_price(amount or 0, "$"))
        messages.append({"role": role, "content": content, "price": amount})

    def close(proposer: str, amount: float, reply: str) -> None:
        messages.append({"role": proposer, "type": "offer", "price": amount})
        messages.append({"role": SELLER if proposer == BUYER else BUYER, "type": reply})

    target = round_price(price * rng.choice((0.6, 0.7, 0.8)), price)
    limit = (price + target) / 2
    bid = round_price(target * rng.uniform(0.85, 1.0), price)
    ask = round_price(price * rng.uniform(0.82, 0.98), price)
    opening = rng.choice(("question", "greeting", "bid", "bid", "bid"))
    if opening != "bid":
        say(BUYER, (question,) if opening == "question" else GREETINGS)
        say(SELLER, (answer,) if opening == "question" else WELCOMES)
    bid = min(bid, round_price(0.9 * ask, price))
    say(BUYER, FIRST_BIDS, bid)
    say(SELLER, FIRST_ASKS, ask)

    # The side that agrees in words: the buyer to the ask, unless the seller gives in to the bid.
    agreeing = BUYER
    if ask > limit or opening == "bid":
        gives_in = rng.random() < (0.2 if opening == "bid" else 0.55)
        if gives_in or opening == "bid":
            bid = round_price(bid + (min(ask, limit) - bid) * rng.uniform(0.3, 0.6), price)
            say(BUYER, NEXT_BIDS, bid)
        if gives_in:
            agreeing, ask = SELLER, bid
        elif opening == "bid":
            lower = round_price(ask - (ask - bid) * rng.choice((0, 0.3, 0.5, 0.6)), price)
            say(SELLER, FIRM_ASKS if lower == ask else NEXT_ASKS, lower)
            ask = lower

    if agreeing == SELLER or rng.random() < (0.95 if ask <= limit else 0.2):
        say(agreeing, BUYER_AGREES if agreeing == BUYER else SELLER_AGREES, ask)
        close(rng.choice((BUYER, SELLER)), ask, "accept")
    elif rng.random() < 0.5:
        close(SELLER, ask, "reject")
    else:
        say(BUYER, GOODBYES)
        messages.append({"role": BUYER, "type": "quit"})
    listing = {"title": title, "price": price, "description": description, "category": category}
    return {"listing": listing, "messages": messages, "buyer_target": target}
