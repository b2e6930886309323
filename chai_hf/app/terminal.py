"""Haggling in a terminal, or through a pipe."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chai_hf.app.conversation import EXAMPLE, current_state, describe_result, describe_status, describe_turn, exchange
from chai_hf.data.report import printable
from chai_hf.dialogue.money import format_price
from chai_hf.dialogue.schema import parse_dialogue

HELP = "You are the buyer. Write a message, or: /offer PRICE, /accept, /decline, /reject, /quit."
_LONGEST_LINE = 2_000
_RESULT = ("outcome", "sold_price")
"""What no longer holds once a saved dialogue goes on."""


def opening_dialogue(file: str | None, fields: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The dialogue to start from: a file's, or else the example, with `fields` over its listing.

    With it comes the saved record that it goes on from, if any.
    """
    stored = _read_file(Path(file)) if file else {} if {"title", "price"} & fields.keys() else EXAMPLE
    listing = stored.get("listing", stored)
    dialogue = {
        "listing": listing | fields if isinstance(listing, dict) else listing,
        "messages": stored.get("messages") or [],
    }
    if "listing" in stored:
        parse_dialogue(stored | dialogue)  # a floor beside the listing is refused, not dropped
    if current_state(dialogue).ended:
        dialogue["messages"] = []
    if "listing" not in stored or not dialogue["messages"]:
        return dialogue, None
    return {key: value for key, value in stored.items() if key not in _RESULT} | dialogue, stored


def haggle(seller: Any, dialogue: dict[str, Any], show_candidates: bool, save: Callable[[], None] | None) -> int:
    """Talk until the dialogue or the input ends. From a pipe, a line that was refused makes the status 1."""
    listing, typed, status = current_state(dialogue, seller.reader).listing, sys.stdin.isatty(), 0
    _show(f"{listing.title}: {format_price(listing.price, listing.currency)}")
    for line in filter(None, [listing.description, HELP]):
        _show(line)
    for turn in dialogue["messages"]:
        _show(f"{turn['role']}: {describe_turn(turn, listing.currency)}")
    while not (state := current_state(dialogue, seller.reader)).ended:
        try:
            line = input("buyer: " if typed else "").lstrip("\ufeff").strip()
        except EOFError:
            print("\n" * typed, end="")
            return status
        if not line:
            continue
        if not typed:
            _show(f"buyer: {line}")
        try:
            reply = exchange(seller, dialogue, _parse_line(line))
        except ValueError as error:
            print(f"chai-hf: {printable(str(error))}", file=sys.stderr)
            status = int(not typed)
            continue
        if save:
            save()
        if reply:
            if show_candidates:
                _show_candidates(reply, listing.currency)
            _show(f"seller: {describe_turn(reply, listing.currency)}")
            _show(f"  ({describe_status(reply, listing.currency)})")
    _show(describe_result(state))
    return status


def _parse_line(line: str) -> dict[str, Any]:
    if not line.startswith("/"):
        return {"content": line}
    command, _, rest = line[1:].partition(" ")
    if command.lower() == "offer":
        return {"type": "offer", "price": rest}
    if command.lower() in ("accept", "decline", "reject", "quit") and not rest:
        return {"type": command.lower()}
    raise ValueError(f"{line[:40]} is no command. {HELP}")


def _read_file(path: Path) -> dict[str, Any]:
    """A JSON object, or the last of a list or of JSON Lines."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data)).strip()
        try:
            stored = json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            stored = json.loads(text.split("\n")[-1])
    except OSError as error:
        raise OSError(f"--listing: cannot read {path} ({error.strerror}); check the path") from None
    except ValueError as error:
        raise ValueError(
            f"--listing: {path} is not JSON in UTF-8 ({error}); see the README for a listing's shape"
        ) from None
    stored = stored[-1] if isinstance(stored, list) and stored else stored
    if not isinstance(stored, dict):
        raise ValueError(f'--listing: {path} must hold an object such as {{"title": "Oak desk", "price": 180}}')
    return stored


def _show_candidates(reply: dict[str, Any], currency: str) -> None:
    for candidate in reply["candidates"]:
        _show(f"  {candidate['score']:8.2f}  {describe_turn(candidate, currency)}")
    for removed in reply["filtered"]:
        _show(f"  filtered  {removed['content']} ({removed['reason']})")


def _show(line: str) -> None:
    print(printable(line.replace("\n", " "), _LONGEST_LINE), flush=True)
