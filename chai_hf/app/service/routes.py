"""The routes of `chai-hf serve`."""

import asyncio
import json
import logging
import math
import secrets
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from chai_hf import __version__
from chai_hf.app.service.answering import Answerer
from chai_hf.app.service.assignment import assign
from chai_hf.app.service.bodies import Health, Options, Outcome, Refusal, Reply, ReplyRequest
from chai_hf.app.service.limits import Limits, Reserve, check_settings
from chai_hf.app.service.metrics import Metrics
from chai_hf.app.service.queues import Queues
from chai_hf.data.service_log.claims import ItemTaken
from chai_hf.data.service_log.log import LogUnavailable, ServiceLog
from chai_hf.data.service_log.requests import dialogue_id, item_id, own_id
from chai_hf.dialogue.schema import parse_dialogue

ID_HEADER = "X-Dialogue-Id"
_LONGEST_ID = 256
_CHAT_THREADS = 8
"""With a chat model a batch mostly waits for its server, so this many are answered at once."""
_REFUSALS = {
    401: "The API key is missing or wrong.",
    409: "Another dialogue has the item, or the route needs a log and there is none.",
    422: "A field is at fault, or the dialogue has ended.",
    503: "The queue is full, or the log cannot be written. Send it again after `Retry-After` seconds.",
}

logger = logging.getLogger(__name__)


def build_service(
    seller: Any,
    log: ServiceLog | None = None,
    api_key: str | None = None,
    limits: Limits | None = None,
    reserve: Reserve | None = None,
    explore: float = 0.0,
) -> FastAPI:
    """An ASGI app around a pipeline, or around a dict of them by name. It closes `log` when it shuts down.

    Args:
        log: It also becomes the place where a pipeline's chat model keeps its readings.
        reserve: Keep each `listing.id` to one buyer, which needs a log.
        explore: The share of dialogues whose choices are varied.
    """
    # Not sooner, so that a wrong flag is refused before torch is imported.
    from chai_hf.chat.client import ChatClient
    from chai_hf.chat.reader import ChatReader
    from chai_hf.pipeline import MAX_SAMPLES

    check_settings(log is not None, reserve, explore)
    sellers = dict(seller) if isinstance(seller, Mapping) else {"seller": seller}
    limits = limits or Limits()
    max_samples = min(limits.max_samples, MAX_SAMPLES)
    for each in sellers.values():
        if log and isinstance(reader := getattr(each, "reader", None), ChatReader):
            each.reader = replace(reader, readings=log.readings)
    asks_server = any(isinstance(getattr(each, "own_proposer", None), ChatClient) for each in sellers.values())
    queues = Queues(Answerer(sellers, log, reserve), limits, _CHAT_THREADS if asks_server else 1)
    metrics = Metrics(queues.waiting)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with queues.running():
            yield
        if log:
            log.close()

    app = FastAPI(title="chai-hf", version=__version__, lifespan=lifespan, max_body_size=limits.max_body_kb * 1024)
    app.add_middleware(metrics.middleware)
    app.exception_handler(RequestValidationError)(_name_the_fields)
    app.exception_handler(400)(_unreadable)
    app.exception_handler(ItemTaken)(_taken)
    app.exception_handler(LogUnavailable)(_not_logged)
    app.exception_handler(Exception)(_own_up)
    keyed = [_key_check(api_key)] if api_key else []
    routes = APIRouter(
        prefix="/v1",
        dependencies=keyed,
        responses={
            413: {"description": "The body is larger than `--max_body_kb`."},
            **{status: {"model": Refusal, "description": meaning} for status, meaning in _REFUSALS.items()},
        },
    )

    @routes.post("/replies", response_model=Reply)
    async def reply(request: ReplyRequest, connection: Request) -> Response:
        """The seller's reply, as the pipeline gives it. The header `X-Dialogue-Id` has the id that the log uses."""
        dialogue = request.dialogue()
        try:
            parsed, options = parse_dialogue(dialogue), _checked_options(request.options, max_samples)
            name = _checked_id(dialogue, bool(reserve))
        except ValueError as error:
            return _json({"detail": str(error)}, 422)
        job, queue = assign(dialogue, options, list(sellers), explore), queues.for_dialogue(parsed)
        try:
            result = await _while_connected(connection, queues.submit(job, queue))
        except asyncio.QueueFull:
            return _try_later("the queue is full", queue.last_batch_seconds)
        if "error" in result:
            return _json({"detail": result["error"]}, 422)
        metrics.count_reply(job.seller, result)
        return _json(result, headers={ID_HEADER: quote(name)})

    @routes.post("/outcomes", responses={404: {"model": Refusal}})
    def outcome(report: Outcome) -> Outcome:
        """Record how a dialogue came out, and give back what was stored. A later report replaces it."""
        if log is None:
            raise HTTPException(409, "this service keeps no log, so the outcome would be lost; start it with --log")
        for given in (str(report.id), unquote(str(report.id))):  # as in the requests, or as in the header
            if log.add_outcome(name := dialogue_id({"id": given}), report.outcome or "unknown", report.sold_price):
                return report.model_copy(update={"id": name})
        raise _unknown(report.id)

    @routes.delete("/dialogues/{id:path}", status_code=204, responses={404: {"model": Refusal}})
    def delete(id: str) -> None:
        """Remove all that the log holds of a dialogue."""
        if log is None:
            raise HTTPException(409, "this service keeps no log, so it holds nothing to delete")
        if not log.delete(dialogue_id({"id": id})):
            raise _unknown(id)

    @app.get("/health", response_model=Health, responses={503: {"model": Refusal}})
    async def health() -> Any:
        """200 while the service can answer, and 503 while it cannot. It needs no key."""
        if log:
            try:
                await run_in_threadpool(log.check)
            except LogUnavailable as error:  # its cause may name the database, and anyone may ask
                logger.error("%s", error)
                return _json({"detail": "the log cannot be written; the service's own output says why"}, 503)
        fault = await queues.fault()
        return _json({"detail": fault}, 503) if fault else Health(waiting=queues.waiting())

    @app.get("/metrics", name="metrics", dependencies=keyed, response_class=Response)
    async def scrape() -> Response:
        """This replica's waits, statuses, handoffs and fallbacks, as Prometheus text."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    app.include_router(routes)
    return app


async def _while_connected(connection: Request, work: Awaitable[Any]) -> Any:
    """The result of `work`, cancelled if the caller hangs up, so that retries do not queue behind dead requests."""
    result, hang_up = asyncio.ensure_future(work), asyncio.ensure_future(connection.receive())
    await asyncio.wait([result, hang_up], return_when=asyncio.FIRST_COMPLETED)
    hang_up.cancel()
    if result.cancel():
        raise HTTPException(408, "the caller hung up")
    return result.result()


def _checked_id(dialogue: Mapping[str, Any], reserving: bool) -> str:
    name, item = dialogue_id(dialogue), item_id(dialogue) if reserving else ""
    for field, value in {"id": name, "listing.id": item}.items():
        if len(value) > _LONGEST_ID:
            raise ValueError(f"{field}: {len(value):,} characters is over the limit of {_LONGEST_ID}; shorten it")
    if item and not own_id(dialogue).strip():
        raise ValueError("id: required with a listing.id, to tell the item's buyers apart; give each dialogue its own")
    return name


def _checked_options(given: Options | None, max_samples: int) -> dict[str, Any]:
    options = given.model_dump(exclude_none=True) if given else {}
    for name in ("num_utterances", "num_prices"):
        if options.get(name, 0) > max_samples:
            raise ValueError(f"options.{name}: this service allows at most {max_samples}; ask for fewer")
    return options


def _key_check(api_key: str) -> Any:
    async def check(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if given is None or not secrets.compare_digest(given.credentials.encode(), api_key.encode()):
            detail = "Authorization: missing or wrong; send `Bearer KEY`, with the service's CHAI_HF_API_KEY"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    return Depends(check)


def _unknown(name: str | int) -> HTTPException:
    return HTTPException(404, f"id: the log holds no dialogue {name!r:.80}; give the id of its requests")


def _try_later(cause: str, seconds: float) -> Response:
    wait = {"Retry-After": str(max(1, math.ceil(seconds)))}
    return _json({"detail": f"{cause}; send the request again"}, 503, wait)


async def _not_logged(_: Request, error: LogUnavailable) -> Response:
    logger.error("%s", error)
    return _try_later(str(error), 5)


async def _taken(_: Request, error: ItemTaken) -> Response:
    return _json({"detail": str(error)}, 409)


async def _name_the_fields(_: Request, error: RequestValidationError) -> Response:
    """One line in the pipeline's manner, which does not echo the request."""
    return _json({"detail": "; ".join(map(_describe, error.errors()[:10]))}, 422)


def _describe(fault: Mapping[str, Any]) -> str:
    field = ".".join(str(part)[:60] for part in fault["loc"][1:])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "json_invalid":
        return f"body: not valid JSON at character {field} ({fault['ctx']['error']})"
    if fault["type"] == "extra_forbidden":
        kind, known = ("option", Options) if field.startswith("options.") else ("field", Outcome)
        return f"{field}: no such {kind}; the {kind}s are {', '.join(known.model_fields)}"
    if field:
        return f"{field}: {message}"
    return message if fault["type"] == "value_error" else "body: must be one JSON object, sent as application/json"


async def _unreadable(_: Request, __: Exception) -> Response:
    return _json({"detail": "body: cannot be read; send JSON in UTF-8"}, 400)


async def _own_up(_: Request, __: Exception) -> Response:
    return _json({"detail": "the service failed on this request; its own output has the traceback"}, 500)


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """The value as it is. In ASCII, since UTF-8 cannot hold the half of an emoji that a request can."""
    return Response(json.dumps(content), status, headers, "application/json")
