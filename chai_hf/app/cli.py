"""The `chai-hf` command. It imports torch only for the jobs that need it."""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from chai_hf import __version__
from chai_hf.app.service.limits import Limits, Reserve
from chai_hf.app.wording import add_wording_flags
from chai_hf.data.options import add_reading_flags
from chai_hf.data.report import Faults, printable
from chai_hf.files import DEFAULT_MODEL

INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    return run(lambda: _dispatch(list(sys.argv[1:] if argv is None else argv)))


def run(job: Callable[[], int | None]) -> int:
    """Run a job at a terminal: a mistake is one line and status 2. `CHAI_HF_DEBUG=1` shows the traceback."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        return job() or 0
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, OSError, FloatingPointError) as error:
        if os.environ.get("CHAI_HF_DEBUG"):
            raise
        message = str(error) if isinstance(error, Faults) else printable(" ".join(str(error).split()), 1500)
        print(f"chai-hf: {message}", file=sys.stderr)
        return 2


def _dispatch(argv: list[str]) -> int | None:
    if argv[:1] == ["train"]:
        from chai_hf.training.recipe import main as train

        train(argv[1:])
        return 0
    from chai_hf.app import commands

    parser = _parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        return 2
    return getattr(commands, args.command)(args)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="chai-hf", description="A seller that haggles for its owner, learned offline from past chats."
    )
    parser.add_argument("--version", action="version", version=f"chai-hf {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    chat = commands.add_parser("chat", help="haggle with a seller in the terminal")
    _add_seller(chat)
    chat.add_argument("--listing", "--file", metavar="FILE", help="a JSON listing, or a saved dialogue to go on with")
    for name in ("title", "price", "description", "category", "currency", "floor"):
        chat.add_argument(f"--{name}", help=f"the listing's {name}")
    chat.add_argument("--extras", nargs="*", help="what the seller may promise, such as delivery")
    chat.add_argument("--notes", nargs="*", help="facts to tell a buyer who asks")
    chat.add_argument("--pace", help="fast, normal (the default), patient, or an unsold item's worth from 0 to 1")
    chat.add_argument("--fees", nargs="*", type=_fee, metavar="EXTRA=AMOUNT", help="charges, such as delivery=25")
    chat.add_argument("--after_deal", nargs="*", metavar="FACT", help="facts to tell only once there is a deal")
    chat.add_argument("--best_bid", metavar="PRICE", help="another buyer's standing bid")
    chat.add_argument("--reserved_for", metavar="ID", help="the id of the dialogue that has the item")
    chat.add_argument("--id", help="this dialogue's id")
    chat.add_argument("--listing_id", metavar="ID", help="the item's id, the same in all of its dialogues")
    chat.add_argument(
        "--show_candidates",
        "--show-candidates",
        "--candidates",
        action="store_true",
        help="show what was scored and filtered",
    )
    chat.add_argument("--save", metavar="FILE", help="keep the transcript in this JSON Lines file, after every turn")

    commands.add_parser("train", help="train a seller; see `chai-hf train --help`")

    arena = commands.add_parser("eval", help="measure what a seller earns from simulated buyers and a log's")
    _add_seller(arena)
    arena.add_argument(
        "--dataset",
        nargs="+",
        default=["sample"],
        help="where the listings come from; of a source with splits, validation",
    )
    _add_reading(arena, "validation")
    arena.add_argument(
        "--holdout", type=float, help="use only the listings that `train --holdout` with this share kept out"
    )
    arena.add_argument("--episodes", type=int, default=16, help="for each seller and buyer (default 16)")
    arena.add_argument("--floor", type=float, help="as a share of the list price; by default each listing's own")
    arena.add_argument(
        "--sellers",
        nargs="+",
        help="chai proposer highest hold_firm concede_1|2|5|10 ceiling (the default), chai_plain, chat, "
        "or file.py:name",
    )
    arena.add_argument(
        "--buyers",
        nargs="+",
        help="rule stingy impatient lowballer fitted lm (the default), chat, chat_pushy, a market, or file.py:name",
    )
    arena.add_argument("--pace", default="fast", help="fast (the default), normal, patient or a share from 0 to 1")
    arena.add_argument("--no_estimate", action="store_true", help="skip the estimate from the log's own buyers")
    arena.add_argument("--no_rules", action="store_true", help="switch the owner's rules off")
    arena.add_argument("--batch_size", type=int, default=16, help="episodes played at once")
    arena.add_argument(
        "--output_dir", default="chai-eval", help="gets the results; the same command goes on from there"
    )
    arena.add_argument("--overwrite", action="store_true", help="discard the episodes and results in output_dir")

    check = commands.add_parser("check", help="show what a log holds, before any training")
    check.add_argument(
        "file",
        nargs="+",
        help="CSV, TSV, .xlsx, JSON, JSON Lines or Parquet, gzipped or not; a service's log; a Hub id",
    )
    _add_reading(check, None)

    demo = commands.add_parser("demo", help="haggle in a browser, and see why")
    _add_seller(demo)
    demo.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: loopback)")
    demo.add_argument("--port", type=int, default=7860)
    demo.add_argument("--share", action="store_true", help="make a public link")
    demo.add_argument("--analytics", action="store_true", help="allow Gradio's analytics")

    _add_serve(commands.add_parser("serve", help="answer dialogues over HTTP, and log them for training"))

    report = commands.add_parser("report", help="show what each seller did and earned, from a service's log")
    report.add_argument("log", help="what `serve --log` had: an SQLite file or a postgresql:// address")
    report.add_argument("--json", action="store_true", help="print the figures as JSON")
    return parser


def _fee(text: str) -> tuple[str, str]:
    extra, _, amount = text.partition("=")
    if not amount.strip():
        raise argparse.ArgumentTypeError(f"{text!r:.40} has no amount; write it like delivery=25")
    return extra, amount


def _add_serve(parser: argparse.ArgumentParser) -> None:
    _add_seller(parser, several=True)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; any other needs CHAI_HF_API_KEY")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default 8000)")
    parser.add_argument("--log", help="keep dialogues and outcomes in this SQLite file, or at a postgresql:// address")
    parser.add_argument("--reserve", action="store_true", help="sell each listing.id once, and heed rival bids")
    for name, meaning in {"hold_hours": "an idle agreement keeps the item", "bid_minutes": "a bid counts"}.items():
        parser.add_argument(f"--{name}", type=float, help=f"how long {meaning} (default {getattr(Reserve, name):g})")
    parser.add_argument("--explore", type=float, default=0.0, metavar="SHARE", help="vary this share of the dialogues")
    parser.add_argument("--no_api_key", action="store_true", help="allow another host although no API key is set")
    for name, meaning in {
        "batch_size": "requests answered at once",
        "max_queue": "requests that may wait",
        "max_body_kb": "the largest request",
        "max_samples": "the most num_utterances or num_prices that a request may ask for",
    }.items():
        default = getattr(Limits, name)
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} (default {default})")


def _add_seller(parser: argparse.ArgumentParser, several: bool = False) -> None:
    meaning = "a seller's folder or Hub id (default: the shipped one)"
    if several:
        parser.add_argument("--model", nargs="+", default=[DEFAULT_MODEL], help=f"{meaning}; several share the buyers")
    else:
        parser.add_argument("--model", default=DEFAULT_MODEL, help=meaning)
    parser.add_argument("--revision", help="its branch, tag or commit on the Hub")
    parser.add_argument("--reader", help="a reader's folder, in place of the seller's own")
    parser.add_argument("--device", help="a torch device (default: an accelerator if there is one)")
    parser.add_argument("--backend", default="auto", help="auto, native, prepacked, portable or plain")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--temperature", type=float, default=0.0, help="of the choice among candidates")
    parser.add_argument("--num_utterances", type=int, default=5)
    parser.add_argument("--num_prices", type=int, help="by default, as the seller was trained")
    add_wording_flags(parser)


def _add_reading(parser: argparse.ArgumentParser, split: str | None) -> None:
    parser.add_argument("--split", default=split, help="of a source that has splits")
    add_reading_flags(parser)
