"""What each `chai-hf` command does with its arguments."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from chai_hf.app import terminal
from chai_hf.app.saved_chats import SavedChat
from chai_hf.app.service.limits import Limits, Reserve, check_settings
from chai_hf.app.wording import chat_model, chosen_wording, wording_arguments
from chai_hf.data.holdout import is_held_out
from chai_hf.data.load import read_dialogues
from chai_hf.data.options import reading_arguments
from chai_hf.dialogue.schema import parse_pace
from chai_hf.files import DEFAULT_MODEL

_CALL_OPTIONS = ("seed", "temperature", "num_utterances", "num_prices")
_LISTING_FIELDS = ("title", "price", "description", "category", "currency", "floor", "extras", "notes", "pace")
_SALE_FIELDS = ("fees", "after_deal", "reserved_for", "best_bid")


def chat(args: argparse.Namespace) -> int:
    """Haggle in the terminal."""
    given = {name: getattr(args, name) for name in (*_LISTING_FIELDS, *_SALE_FIELDS)} | {"id": args.listing_id}
    fields = {name: dict(value) if name == "fees" else value for name, value in given.items() if value is not None}
    dialogue, resumed = terminal.opening_dialogue(args.listing, fields, args.id)
    save = partial(SavedChat(Path(args.save), resumed).save, dialogue) if args.save else None
    return terminal.haggle(_load_seller(args), dialogue, args.show_candidates, save)


def check(args: argparse.Namespace) -> int:
    """Report on a log. The status is 1 if none of it can be used."""
    rows, report = read_dialogues(args.file, args.split, **reading_arguments(args))
    print(report.format())
    return 0 if rows else 1


def eval(args: argparse.Namespace) -> None:
    """Run the arena, and estimate the revenue from the log's own buyers."""
    if args.floor is not None and not 0 <= args.floor <= 1:
        raise ValueError(f"--floor: must be a share of the list price from 0 to 1, not {args.floor:g}")
    if min(args.episodes, args.batch_size) < 1:
        raise ValueError("--episodes and --batch_size must be 1 or more")
    split = "train" if args.holdout else args.split
    pace = parse_pace(args.pace, "--pace")
    whole, report = read_dialogues(args.dataset, split, **reading_arguments(args))
    rows = [row for row in whole if not args.holdout or is_held_out(row, args.holdout)]
    if whole and not rows:
        raise ValueError(f"--holdout: {args.holdout:g} holds out none of this log's few listings; give a larger share")
    if not rows:
        raise ValueError(f"no listing to play on; {report.summary()}")
    if report.faults or report.doubts:
        print(report.summary(), *report.doubt_lines(), sep="\n", file=sys.stderr)

    from chai_hf.evaluation import run
    from chai_hf.evaluation.arena import make_scenarios
    from chai_hf.evaluation.estimate import save_estimate
    from chai_hf.evaluation.report import format_tables
    from chai_hf.training.storage import fingerprint

    run.check_output(Path(args.output_dir), args.overwrite)
    seller_names, buyer_names = args.sellers or run.SELLERS, args.buyers or run.BUYERS
    pipeline = _load_seller(args) if {*run.PICKS, run.PLAIN, "lm"} & {*seller_names, *buyer_names} else None
    options = {name: getattr(args, name) for name in _CALL_OPTIONS} | {"rules": False if args.no_rules else None}
    weights = pipeline and [pipeline.model.config.to_diff_dict(), next(pipeline.model.q_heads.parameters()).tolist()]
    played_on = {"floor": args.floor, "dialogues": fingerprint(iter(rows)), "model": fingerprint(weights)}
    results = run.run_arena(
        {name: run.get_seller(name, pipeline, options, pace, chat_model(args)) for name in seller_names},
        {name: run.get_buyer(name, pipeline, chat_model(args)) for name in buyer_names},
        make_scenarios(rows, args.episodes, args.seed, args.floor),
        args.output_dir,
        options | chosen_wording(args) | played_on | ({"pace": pace} if pace else {}),
        args.batch_size,
        args.overwrite,
    )
    print(format_tables(results), end="\n\n", flush=True)
    if {"chai", run.PLAIN} & {*seller_names} and not (args.no_estimate or args.no_rules):
        print(save_estimate(pipeline, rows, Path(args.output_dir), pace=pace, floor=args.floor, seed=args.seed))
    print(f"The results, transcripts and plots are in {args.output_dir}.")


def demo(args: argparse.Namespace) -> None:
    """Serve the web demo."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = str(args.analytics)
    with _extra("demo"):
        from chai_hf.app.demo.page import build_demo
    page = build_demo(_load_seller(args), args.analytics)
    page.launch(server_name=args.host, server_port=args.port, share=args.share, ssr_mode=False, footer_links=[])


def serve(args: argparse.Namespace) -> None:
    """Answer dialogues over HTTP. Whatever can be refused is refused before the seller is loaded."""
    with _extra("serve"):
        from chai_hf.app.service import server
        from chai_hf.app.service.routes import build_service
    from chai_hf.data.service_log import ServiceLog

    limits = Limits(args.batch_size, args.max_queue, args.max_body_kb, args.max_samples)
    times = {name: value for name in ("hold_hours", "bid_minutes") if (value := getattr(args, name)) is not None}
    if times and not args.reserve:
        raise ValueError(f"--{next(iter(times))}: it has no effect alone; add --reserve")
    reserve, models = Reserve(**times) if args.reserve else None, _named_models(args.model, args.revision)
    check_settings(args.log is not None, reserve, args.explore)
    key = server.api_key(args.host, args.no_api_key)
    server.listen(args.host, args.port).close()
    log = None if args.log is None else ServiceLog(args.log)
    with closing(log) if log else nullcontext():
        sellers = {name: server.ready_seller(partial(_load_seller, args, model)) for name, model in models.items()}
        server.run(build_service(sellers, log, key, limits, reserve, args.explore), args.host, args.port)


def report(args: argparse.Namespace) -> None:
    """Show what each seller did and earned."""
    from chai_hf.evaluation.service_report import format_report, measure_log

    figures = measure_log(args.log)
    print(json.dumps(figures, indent=1) if args.json else format_report(figures))


def _named_models(models: list[str], revision: str | None) -> dict[str, str]:
    """Each model under the name that the log gives it. One that is given twice is tried against itself."""
    named = {}
    for model in models:
        name = ("shipped" if model == DEFAULT_MODEL else os.path.normpath(model)) + (f"@{revision}" if revision else "")
        while name in named:
            name += " again"
        named[name] = model
    return named


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise OSError(
            f'`chai-hf {name}` needs {error.name}: install the `{name}` extra, as in pip install ".[{name}]"'
        ) from error


def _load_seller(args: argparse.Namespace, name: str | None = None) -> Any:
    import torch

    from chai_hf import ChaiCriticModel, ChaiNegotiationPipeline
    from chai_hf.model.backbone import hide_loading_bars
    from chai_hf.pipeline import Options

    hide_loading_bars()
    options = {name: getattr(args, name) for name in _CALL_OPTIONS}
    Options(**options)
    options |= wording_arguments(args)
    try:
        device = args.device and torch.zeros(0, device=args.device).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"--device: {args.device} cannot be used ({error}); leave it out, or give cpu") from None
    model = ChaiCriticModel.from_pretrained(args.model if name is None else name, revision=args.revision)
    return ChaiNegotiationPipeline(model, device=device, backend=args.backend, reader=args.reader, **options)
