"""Haggling in a terminal, or through a pipe."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from chai_hf.app.conversation import (
    AS_OWNER,
    EXAMPLE,
    current_state,
    describe_result,
    describe_status,
    describe_turn,
    exchange,
    is_over,
    speaker,
    standing,
)
from chai_hf.data.records import check_version
from chai_hf.data.report import printable
from chai_hf.dialogue.money import format_price

HELP = (
    "You are the buyer. Write a message, or: /offer PRICE, /accept, /decline, /reject, /quit. "
    "To write as the owner: /owner TEXT."
)
_AFTER_THE_SALE = "You can go on writing, to arrange the handover. /quit leaves."
_LONGEST_LINE = 2_000
_RESULT = ("outcome", "sold_price")
"""What no longer holds once a saved dialogue goes on."""


def opening_dialogue(
    file: str | None, fields: dict[str, Any], name: str | None = None
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The dialogue to start from: a file's, or else the example, with `fields` over its listing and `name` as its id.

    With it comes the saved record that it goes on from, if any.
    """
    stored = _read_file(Path(file)) if file else {} if {"title", "price"} & fields.keys() else EXAMPLE
    listing = stored.get("listing", stored)
    dialogue = {
        "listing": listing | fields if isinstance(listing, dict) else listing,
        "messages": stored.get("messages") or [],
    } | ({} if name is None else {"id": name})
    record = {key: value for key, value in stored.items() if key not in _RESULT} if "listing" in stored else {}
    if is_over(current_state(record | dialogue)):  # a floor beside the listing is refused, not dropped
        return dialogue | {"messages": []}, None
    return record | dialogue, stored if record and dialogue["messages"] else None


def haggle(seller: Any, dialogue: dict[str, Any], show_candidates: bool, save: Callable[[], None] | None) -> int:
    """Talk until the dialogue or the input ends. From a pipe, a line that was refused makes the status 1."""
    state, typed, status = current_state(dialogue, seller.reader), sys.stdin.isatty(), 0
    listing, currency = state.listing, state.listing.currency
    fees = "".join(f", {kind} {format_price(fee, currency)}" for kind, fee in listing.fees if fee)
    for line in filter(None, [f"{listing.title}: {format_price(listing.price, currency)}{fees}", listing.description]):
        _show(line)
    _show(HELP)
    for turn in dialogue["messages"]:
        _show(f"{speaker(turn)}: {describe_turn(turn, currency)}")
    for line in _lines(typed):
        if state.ended and line.lower() == "/quit":
            break
        try:
            turn = _parse_line(line)
            if not typed:
                _show(f"owner: {line.split(None, 1)[1]}" if "by" in turn else f"buyer: {line}")
            reply = exchange(seller, dialogue, turn)
        except ValueError as error:
            print(f"chai-hf: {printable(str(error))}", file=sys.stderr)
            status = int(not typed)
            continue
        if save:
            save()
        before, state = state, current_state(dialogue, seller.reader)
        if reply:
            _show_reply(reply, currency, show_candidates)
        elif state.ended == before.ended:
            _show(f"  (status: {describe_status(standing(state), currency)})")
        if state.ended != before.ended:
            _show(describe_result(state) + f" {_AFTER_THE_SALE}" * (typed and not is_over(state)))
        if is_over(state):
            break
    return status


def _lines(typed: bool) -> Iterator[str]:
    """The lines of the input that hold anything."""
    try:
        while True:
            if line := input("buyer: " if typed else "").lstrip("\ufeff").strip():
                yield line
    except EOFError:
        print("\n" * typed, end="")


def _parse_line(line: str) -> dict[str, Any]:
    if not line.startswith("/"):
        return {"content": line}
    command, _, rest = line[1:].partition(" ")
    if command.lower() == "owner":
        if not rest:
            raise ValueError("/owner needs the owner's words, as in /owner 150 is fine.")
        return AS_OWNER | _parse_line(rest.strip())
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
    check_version(f"--listing: {path}", stored)
    return stored


def _show_reply(reply: dict[str, Any], currency: str, show_candidates: bool) -> None:
    if show_candidates:
        _show_candidates(reply, currency)
    _show(f"seller: {describe_turn(reply, currency)}")
    handoff = f"; handoff: {reply['handoff']}" if reply["handoff"] else ""
    _show(f"  (status: {describe_status(reply, currency)}{handoff})")
    if words := reply.get("for_owner"):
        _show(f'  (for the owner: "{words}")')


def _show_candidates(reply: dict[str, Any], currency: str) -> None:
    for candidate in reply["candidates"]:
        tactic = f" ({candidate['tactic']})" if candidate.get("tactic") else ""
        _show(f"  {candidate['score']:8.2f}  {describe_turn(candidate, currency)}{tactic}")
    for removed in reply["filtered"]:
        _show(f"  filtered  {removed['content']} ({removed['reason']})")


def _show(line: str) -> None:
    print(printable(line.replace("\n", " "), _LONGEST_LINE), flush=True)
