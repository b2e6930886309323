"""How well a seller understands: test conversations, and real buyers' bids and questions, against model-made labels."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.workload import load_seller, parser
from chai_hf import read_price
from chai_hf.data.load import read_dialogues
from chai_hf.dialogue.keys import fold
from chai_hf.reading.statements import statements
from chai_hf.reading.text import normalise
from chai_hf.training.reader.examples import digest

CASES = Path(__file__).parents[1] / "tests/cases"
BRIEF = 40


def read_cases(name: str) -> list[dict[str, Any]]:
    """The records of a file in `tests/cases`."""
    return [json.loads(line) for line in (CASES / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def as_input(case: Mapping[str, Any]) -> dict[str, Any]:
    """A case's dialogue, as the pipeline takes it."""
    return {key: case[key] for key in ("id", "listing", "messages") if key in case}


def faults(reply: Mapping[str, Any], expect: Mapping[str, Any]) -> list[str]:
    """The keys of a case's `expect` that the reply fails."""
    price = reply["price"]
    checks = {
        "status": lambda wanted: reply["status"] in wanted,
        "handoff": lambda wanted: reply["handoff"] in wanted,
        "agreed_price": lambda wanted: reply["agreed_price"] == wanted,
        "price": lambda wanted: price == wanted,
        "has_price": lambda wanted: (price is not None) == wanted,
        "lowest": lambda wanted: price is None or price >= wanted,
        "highest": lambda wanted: price is None or price <= wanted,
        "total": lambda wanted: reply["total"] == wanted,
        "type": lambda wanted: reply["type"] in wanted,
        "says": lambda wanted: all(re.search(pattern, reply["content"], re.I) for pattern in wanted),
        "never": lambda wanted: not any(re.search(pattern, reply["content"], re.I) for pattern in wanted),
        "for_owner": lambda wanted: all(re.search(pattern, reply["for_owner"] or "", re.I) for pattern in wanted),
    }
    return [key for key, wanted in expect.items() if not checks[key](wanted)]


def conversations(seller: Any, name: str, verbose: bool) -> None:
    """Print how many cases pass, and how many close a deal that was not made."""
    cases, failed, false_deals = read_cases(name), Counter[str](), 0
    replies = seller(list(map(as_input, cases)))
    for case, reply in zip(cases, replies, strict=True):
        if found := faults(reply, case["expect"]):
            failed[case["kind"]] += 1
            false_deals += reply["agreed_price"] is not None and bool({"status", "agreed_price"} & set(found))
            if verbose:
                print(f"  {case['kind']}: {case['messages'][-1]} → {reply['content']!r} fails {found}")
    print(f"{name}: {len(cases) - failed.total()} of {len(cases)}, {false_deals} false deals; failed {dict(failed)}")


def real_buyers(seller: Any, dialogues: Sequence[Mapping[str, Any]]) -> None:
    """Print the shares of bids read, of facts told, and of unknown facts handed over."""
    texts = {digest(turn["content"]): turn["content"] for row in dialogues for turn in row["messages"]}
    listings = {digest(row["listing"]["title"] + row["listing"]["description"]): row["listing"] for row in dialogues}
    bids = [case for case in read_cases("validation_bids") if case["text"] in texts]
    right = sum(read_price(texts[case["text"]], case["list_price"]) == case["bid"] for case in bids)
    print(f"bids: {right} of {len(bids)}")
    asked = [case for case in read_cases("validation_facts") if case["text"] in texts and case["listing"] in listings]
    counts = Counter[str]()
    for case in asked:
        listing = listings[case["listing"]]
        reply = seller({"listing": listing, "messages": [{"role": "buyer", "content": texts[case["text"]]}]})
        whole = normalise(f"{listing['title']} {listing['description']}")
        said = fold(reply["content"])
        quoted = any(fold(text) in said for text in statements(listing["description"]) if " " in text)
        told = any(fold(whole[start:end].strip(".,;:!")) in said for start, end in case["answers"])
        held = "held" if case["answers"] else "lacking"
        results = {
            "told": told and len(said.split()) <= BRIEF,
            "astray": quoted and not told,
            "handed": reply["handoff"] is not None and not quoted,
        }
        counts.update([held, *(f"{held} {name}" for name, found in results.items() if found)])
    for held in ("held", "lacking"):
        print(f"facts, {held}: of {counts[held]}, {counts[f'{held} told']} told in {BRIEF} words or fewer,", end=" ")
        print(f"{counts[f'{held} astray']} given another passage, {counts[f'{held} handed']} handed over with none")


def main() -> None:
    """Print the figures."""
    arguments = parser(__doc__)
    arguments.add_argument("--cases", nargs="*", default=["sales", "conversations", "sales_fresh"])
    arguments.add_argument("--verbose", action="store_true", help="show each case that fails")
    args = arguments.parse_args()
    seller = load_seller(args)
    for name in args.cases:
        conversations(seller, name, args.verbose)
    real_buyers(seller, read_dialogues(args.dataset, "validation")[0])


if __name__ == "__main__":
    main()
