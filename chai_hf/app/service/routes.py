"""The routes of `chai-hf serve`."""

import asyncio
import json
import logging
import math
import secrets
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from chai_hf import __version__
from chai_hf.app.service.batching import Batcher
from chai_hf.app.service.bodies import Health, Options, Outcome, Refusal, Reply, ReplyRequest
from chai_hf.app.service.limits import Limits
from chai_hf.data.service_log import ServiceLog, dialogue_id
from chai_hf.dialogue.schema import parse_dialogue

ID_HEADER = "X-Dialogue-Id"
_LONGEST_ID = 256
_REFUSALS = {
    401: "The API key is missing or wrong.",
    422: "A field is at fault, or the dialogue has ended.",
    503: "The queue is full, or the log cannot be written. Send it again after `Retry-After` seconds.",
}

logger = logging.getLogger(__name__)


def build_service(
    seller: Any, log: ServiceLog | None = None, api_key: str | None = None, limits: Limits | None = None
) -> FastAPI:
    """An ASGI app around a pipeline. It closes `log` when it shuts down."""
    from chai_hf.pipeline import MAX_SAMPLES  # not sooner, so that a wrong flag is refused before torch is imported

    limits = limits or Limits()
    max_samples = min(limits.max_samples, MAX_SAMPLES)
    batcher = Batcher(partial(_answer, seller, log), limits.batch_size, limits.max_queue)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with batcher.running():
            yield
        if log:
            log.close()

    app = FastAPI(title="chai-hf", version=__version__, lifespan=lifespan, max_body_size=limits.max_body_kb * 1024)
    app.exception_handler(RequestValidationError)(_name_the_fields)
    app.exception_handler(400)(_unreadable)
    app.exception_handler(Exception)(_own_up)
    routes = APIRouter(
        prefix="/v1",
        dependencies=[_key_check(api_key)] if api_key else [],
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
            name, options = _checked_id(dialogue), _checked_options(request.options, max_samples)
            parse_dialogue(dialogue)
        except ValueError as error:
            return _json({"detail": str(error)}, 422)
        try:
            result = await _while_connected(connection, batcher.submit(dialogue, options))
        except asyncio.QueueFull:
            raise _try_later("the queue is full", batcher.last_batch_seconds) from None
        if "error" in result:
            return _json({"detail": result["error"]}, 422)
        return _json(result, headers={ID_HEADER: quote(name)})

    @routes.post("/outcomes", responses={404: {"model": Refusal}, 409: {"model": Refusal}})
    def outcome(report: Outcome) -> Outcome:
        """Record how a dialogue came out, and give back what was stored. A later report replaces it."""
        if log is None:
            raise HTTPException(409, "this service keeps no log, so the outcome would be lost; start it with --log")
        name = dialogue_id({"id": report.id})
        try:
            stored = log.add_outcome(name, report.outcome or "unknown", report.sold_price)
        except OSError as error:
            raise _not_logged(error) from None
        if not stored:
            raise HTTPException(404, f"id: no dialogue {report.id!r:.80} was answered; give the id of its requests")
        return report.model_copy(update={"id": name})

    @app.get("/health")
    async def health() -> Health:
        """200 once the service can answer. It needs no key."""
        return Health(waiting=len(batcher.waiting))

    app.include_router(routes)
    return app


def _answer(seller: Any, log: ServiceLog | None, dialogues: list[Any], options: Mapping[str, Any]) -> list[Any]:
    """Reply to a batch, and log it in one write. No reply leaves that the log does not hold."""
    replies = seller(dialogues, batch_size=len(dialogues), on_error="return", **options)
    try:
        if log:
            log.add_replies(pair for pair in zip(dialogues, replies, strict=True) if "error" not in pair[1])
    except OSError as error:
        return [reply if "error" in reply else _not_logged(error) for reply in replies]
    return replies


async def _while_connected(connection: Request, work: Awaitable[Any]) -> Any:
    """The result of `work`, cancelled if the caller hangs up, so that retries do not queue behind dead requests."""
    result, hang_up = asyncio.ensure_future(work), asyncio.ensure_future(connection.receive())
    await asyncio.wait([result, hang_up], return_when=asyncio.FIRST_COMPLETED)
    hang_up.cancel()
    if result.cancel():
        raise HTTPException(408, "the caller hung up")
    return result.result()


def _checked_id(dialogue: Mapping[str, Any]) -> str:
    name = dialogue_id(dialogue)
    if len(name) > _LONGEST_ID:
        raise ValueError(f"id: {len(name):,} characters is over the limit of {_LONGEST_ID}; shorten it")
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


def _try_later(cause: str, seconds: float) -> HTTPException:
    return HTTPException(503, f"{cause}; send the request again", {"Retry-After": str(max(1, math.ceil(seconds)))})


def _not_logged(error: OSError) -> HTTPException:
    logger.error("%s", error)
    return _try_later(str(error), 5)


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
