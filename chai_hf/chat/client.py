"""`ChatClient`: requests to a chat model at any OpenAI-compatible address, and what is made of their faults."""

import copy
import json
import math
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar
from urllib.parse import parse_qsl, urlsplit

from huggingface_hub import get_token
from pydantic import BaseModel, ConfigDict, ValidationError

from chai_hf.reading.text import normalise
from chai_hf.speaking.proposers import ProposerUnavailable

HUB_ROUTER = "https://router.huggingface.co/v1"
AT_ONCE = 16
"""The most requests of one batch that are out together."""

_PAUSE = 1.0
"""The seconds before a second try, where a rate limit names none."""
_FINISHED = (None, "", "stop", "eos", "eos_token", "stop_sequence", "end_turn")
_NO_SUCH_MODEL = re.compile(
    r"model.{0,120}(?:not (?:found|exist|supported)|n't exist)|(?:invalid|unknown|not a valid) model", re.I
)
_ABOUT_THE_KEY = re.compile(r"\b(?:key|token|\w*authori[sz]\w*|authenticat\w*|permissions?|credentials?)\b", re.I)
_ABOUT_THE_FORMAT = re.compile(r"response.?format|json|schema|structured|grammar", re.I)

Messages = list[dict[str, str]]
T = TypeVar("T")


class Shape(BaseModel):
    """An answer in JSON. Its schema forbids other keys, as strict servers demand, and any that come are ignored."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": False}, allow_inf_nan=False)


S = TypeVar("S", bound=Shape)


class ChatClient:
    """A chat model and its address.

    Args:
        model: A Hub id, or the name that the server knows the model by.
        base_url: An OpenAI-compatible address, such as `http://localhost:8080/v1`; by default, the Hub's providers.
        api_key: The server's key. Only the Hub's providers get your Hugging Face login in its absence. It is left out
            of messages and pickles.
        style: How the owner wants to sound, such as "warm and brief".
        timeout: The seconds for one request, after which the local part does that job.
        request: Fields to add to every request, such as `{"reasoning_effort": "low"}`. A value of `None` removes one.
    """

    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        style: str | None = None,
        timeout: float = 20.0,
        request: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip() or "://" in model:
            raise ValueError("model: give the chat model's name or Hub id, and its address as base_url")
        if base_url is not None and not re.match(r"https?://[^/@]+(?:/|$)", str(base_url)):
            raise ValueError("base_url: must be an address with no password in it, such as http://localhost:8080/v1")
        if api_key is not None and not (isinstance(api_key, str) and re.fullmatch(r"[!-~]*", api_key.strip())):
            raise ValueError("api_key: must be one word of ASCII; copy it again")
        if not isinstance(style, str | None):
            raise ValueError("style: must be text, such as 'warm and brief'")
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise ValueError(f"timeout: must be a number of seconds above 0, not {timeout!r:.40}")
        try:
            self.request = json.loads(json.dumps({**({} if request is None else request)}, allow_nan=False))
        except (TypeError, ValueError):
            raise ValueError("request: must be a dict of JSON values, such as {'reasoning_effort': 'low'}") from None
        self.model, self.base_url, self.style, self.timeout = model, base_url, style, timeout
        self._api_key = (api_key or "").strip() or None
        self._learned: dict[str, Any] = {}
        self._client: Any = None
        self._has_answered = False

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r}, base_url={self._address()!r}, style={self.style!r})"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_api_key": None, "_client": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = copy.copy(self)
        twin._api_key = self._api_key
        return twin

    def complete(self, messages: Messages, **fields: Any) -> list[str]:
        """The whole messages that the model answers with, less its thoughts.

        A fault is a `ProposerUnavailable`. A wrong key or model is a `ValueError`, until a request has succeeded.
        """
        answer: Future[Any] = Future()
        deadline = time.monotonic() + self.timeout

        def send() -> None:
            try:
                answer.set_result(self._send({"model": self.model, "messages": messages, **fields}, deadline))
            except Exception as error:
                answer.set_exception(error)

        self._connect()
        threading.Thread(target=send, daemon=True).start()  # the client's timeout is for each read, not the whole
        try:
            completion = answer.result(self.timeout)
        except Exception as error:
            fault = self._fault(error)
        else:
            self._has_answered = True
            if texts := _texts(completion):
                return texts
            fault = self.unavailable("gave an empty, cut-off or malformed answer", _reason(completion))
        raise fault  # out here, so that it holds no request with the key in its headers

    def structured(self, rules: str, shown: Mapping[str, Any], shape: type[S]) -> S:
        """The model's answer to `shown`, validated. Users' text is sent only inside JSON strings."""
        schema = {"name": shape.__name__, "strict": True, "schema": shape.model_json_schema()}
        text = self.complete(
            [{"role": "system", "content": rules}, {"role": "user", "content": json.dumps(shown, ensure_ascii=False)}],
            response_format={"type": "json_schema", "json_schema": schema},
        )[0]
        try:
            return shape.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise self.unavailable("gave a malformed answer", f"{where} {first['msg']}") from None

    def unavailable(self, what: str, reason: str = "") -> ProposerUnavailable:
        """A fault that says what the model did, and the server's own reason."""
        return ProposerUnavailable(f"{self._name()} {what}{self._quoted(reason)}")

    def _connect(self) -> None:
        """The login goes to the Hub alone, and nothing of an OpenAI account's is taken from the environment."""
        import openai

        if self._client is not None:
            return
        key = self._api_key or (get_token() if self.base_url is None else "none")
        if key is None:
            raise ValueError(f"api_key: {self._name()} needs a valid key; pass one as api_key=, or run `hf auth login`")
        address = urlsplit(self.base_url or HUB_ROUTER)
        path = address.path.rstrip("/").removesuffix("/chat/completions") if address.path.strip("/") else "/v1"
        self._client = openai.OpenAI(
            base_url=address._replace(path=path, query="").geturl(),
            api_key=key,
            max_retries=0,
            default_query=dict(parse_qsl(address.query)),
            default_headers=dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit),  # type: ignore[arg-type]
        )

    def _send(self, fields: dict[str, Any], deadline: float) -> Any:
        """Try again once after a rate limit, and after each refusal of a field that can be changed."""
        changes, limited = dict(self._learned), False
        while True:
            body = {name: value for name, value in (fields | changes | self.request).items() if value is not None}
            try:
                options = {"timeout": deadline - time.monotonic()}
                completion = self._client.post("/chat/completions", body=body, cast_to=object, options=options)
            except Exception as error:
                if _status(error) == 429 and not limited and time.monotonic() + _pause(error) < deadline:
                    limited = True
                    time.sleep(_pause(error))
                elif (change := _remedy(body, error)).keys() - changes.keys() - self.request.keys():
                    changes |= change
                else:
                    raise
            else:
                self._learned = self._learned | changes
                return completion

    def _fault(self, error: Exception) -> Exception:
        import openai

        status, reason = _status(error), _reason(getattr(error, "body", None))
        if not self._has_answered and (status == 401 or (status == 403 and _ABOUT_THE_KEY.search(reason))):
            fix = "pass one as api_key=" + ("" if self.base_url else ", or run `hf auth login`")
            return ValueError(f"api_key: {self._name()} needs a valid key{self._quoted(reason)}; {fix}")
        if not self._has_answered and (
            status in (404, 405) or (status in (400, 422) and _NO_SUCH_MODEL.search(reason))
        ):
            found = f"was not found (HTTP {status}){self._quoted(reason)}"
            return ValueError(f"model: {self._name()} {found}; check the model and base_url")
        if isinstance(error, TimeoutError | openai.APITimeoutError):
            return self.unavailable(f"gave no answer within {self.timeout:g} s")
        return self.unavailable(f"failed ({f'HTTP {status}' if status else type(error).__name__})", reason)

    def _quoted(self, reason: str) -> str:
        key = self._api_key or (None if self.base_url else get_token())
        return f": {normalise(reason.replace(key, '[key]') if key else reason)[:300]!r}" if reason else ""

    def _address(self) -> str | None:
        """A query may hold a key."""
        return self.base_url and self.base_url.partition("?")[0]

    def _name(self) -> str:
        return f"the chat model {self.model!r} at {self._address() or 'the Hub'}"


def together(job: Callable[..., T], *arguments: Iterable[Any]) -> list[T | ProposerUnavailable]:
    """`map`, with the requests out together. A job's fault stands in for its result."""

    def attempt(*given: Any) -> T | ProposerUnavailable:
        try:
            return job(*given)
        except ProposerUnavailable as fault:
            return fault

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(attempt, *arguments))


def _remedy(body: Mapping[str, Any], error: Exception) -> dict[str, Any]:
    """The change to a request that a server's refusal calls for, if any."""
    refused, reason = _status(error) in (400, 422), _reason(getattr(error, "body", None))
    if refused and "enable_thinking" in reason:
        return {"enable_thinking": False}
    if "n" in body and (refused or "completion choice" in reason):
        return {"n": None}
    return (
        {"response_format": None} if refused and "response_format" in body and _ABOUT_THE_FORMAT.search(reason) else {}
    )


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def _pause(error: Any) -> float:
    with suppress(KeyError, ValueError):
        return max(0.0, float(error.response.headers["Retry-After"]))
    return _PAUSE


def _reason(body: Any) -> str:
    """The words of an error, which servers nest in objects and arrays; or why a completion did not finish."""
    if isinstance(body, list):
        return _reason(body[0]) if body else ""
    if isinstance(body, Mapping):
        inner = (body.get(name) for name in ("error", "message", "detail", "msg", "choices"))
        stopped = body.get("finish_reason")
        return str(stopped) if stopped not in _FINISHED else _reason(next(filter(None, inner), None))
    return body if isinstance(body, str) else ""


def _texts(completion: Any) -> list[str]:
    texts = []
    choices = completion.get("choices") if isinstance(completion, Mapping) else None
    for choice in choices if isinstance(choices, list) else []:
        message = choice.get("message") if isinstance(choice, Mapping) else None
        text = message.get("content") if isinstance(message, Mapping) else None
        if isinstance(text, list):  # in parts, of which some are thoughts
            text = "".join(str(part.get("text", "")) for part in text if isinstance(part, Mapping))
        if isinstance(text, str) and choice.get("finish_reason") in _FINISHED:
            texts.append(re.sub(r"(?s)\A\s*<think>.*?(?:</think>|\Z)|\A[^{]*?</think>", "", text).strip())
    return [text.encode("utf-8", "replace").decode() for text in texts if text]
