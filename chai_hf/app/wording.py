"""The flags that choose a seller's words, for every command that loads one."""

import argparse
import json
import os
from typing import Any

KEY_VARIABLE = "CHAI_HF_CHAT_API_KEY"
"""The chat model's key is no flag, as other users of a machine can read a command line."""

_CHAT_FLAGS = {"chat_url": "base_url", "chat_style": "style", "chat_timeout": "timeout", "chat_request": "request"}


def add_wording_flags(parser: argparse.ArgumentParser) -> None:
    """Add them to a command."""
    group = parser.add_argument_group("wording")
    group.add_argument("--wording", choices=("natural", "strict"), help="by default, as the seller was trained")
    group.add_argument("--banned_words", nargs="+", metavar="WORD", help="words or phrases that no reply may hold")
    group.add_argument("--guard", metavar="FOLDER", help="a guard on meaning, in place of the one that ships")
    group.add_argument("--proposer", metavar="FILE.py:NAME", help="your own function, to word the replies")
    group.add_argument(
        "--chat_model", metavar="NAME", help=f"a chat model to read, write and check; its key is {KEY_VARIABLE}"
    )
    group.add_argument("--chat_url", metavar="URL", help="its OpenAI-compatible address (default: the Hub's providers)")
    group.add_argument("--chat_style", metavar="TEXT", help="how it should sound, such as 'warm and brief'")
    group.add_argument("--chat_timeout", type=float, metavar="SECONDS", help="then the local part does that job")
    group.add_argument("--chat_request", type=_fields, metavar="JSON", help="fields for each request; null removes one")


def chosen_wording(args: argparse.Namespace) -> dict[str, Any]:
    """The flags that were given and that change replies, to tell one run from another."""
    names = ("wording", "banned_words", "guard", "proposer", "chat_model", "chat_style", "chat_request")
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def chat_model(args: argparse.Namespace) -> Any:
    """The `ChatModel` that the flags name, if any."""
    from chai_hf.chat.model import ChatModel

    given = {flag: getattr(args, flag) for flag in _CHAT_FLAGS if getattr(args, flag) is not None}
    if args.chat_model is not None:
        settings = {_CHAT_FLAGS[flag]: value for flag, value in given.items()}
        return ChatModel(args.chat_model, api_key=os.environ.get(KEY_VARIABLE), **settings)
    if given:
        raise ValueError(f"--{next(iter(given))}: it needs a chat model; add --chat_model NAME")
    return None


def wording_arguments(args: argparse.Namespace) -> dict[str, Any]:
    """The pipeline's arguments."""
    from chai_hf.plugins import load_object

    proposer = None if args.proposer is None else load_object(args.proposer, "--proposer", ["--chat_model"])
    chosen = {name: getattr(args, name) for name in ("wording", "banned_words", "guard")}
    return chosen | {"proposer": proposer, "chat_model": chat_model(args)}


def _fields(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        raise argparse.ArgumentTypeError("""must be JSON, such as '{"reasoning_effort": "low"}'""") from None
