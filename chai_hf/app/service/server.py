"""Starting the service: where it listens, and who may reach it."""

import asyncio
import ipaddress
import os
import socket
from collections.abc import Callable
from multiprocessing.pool import ThreadPool
from typing import Any

import uvicorn
from fastapi import FastAPI

from chai_hf.app.service.bodies import EXAMPLE

KEY_VARIABLE = "CHAI_HF_API_KEY"
_UPLOAD_GRACE, _REPLY_GRACE = 1, 60
"""Once told to stop, the seconds left for a request to arrive whole, and for its reply to leave."""


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_UPLOAD_GRACE, self._drop_uploads)
        await super().shutdown(sockets)

    def _drop_uploads(self) -> None:
        for connection in list(self.server_state.connections):
            if getattr(getattr(connection, "cycle", None), "more_body", False):
                connection.transport.close()


def api_key(host: str, insist: bool) -> str | None:
    """The key in the environment. With none, a host that other machines can reach is refused unless `insist`."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError(f"{KEY_VARIABLE}: an HTTP header cannot carry it; use ASCII letters, digits and punctuation")
    if not (key or insist or _is_loopback(host)):
        raise ValueError(
            f"--host: anyone who reaches {host!r} could use the seller and write to its log; set {KEY_VARIABLE}, "
            "or add --no_api_key"
        )
    return key or None


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, or an error that names the flags."""
    if not 0 <= port <= 65535:
        raise ValueError(f"--port: must be from 0 to 65535, not {port}")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise OSError(f"cannot listen on {host}:{port} ({error.strerror}); give another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own making
    return listener


def ready_seller(load: Callable[[], Any]) -> Any:
    """A seller that has answered once, so that no caller waits for what loads on first use.

    The thread that does this ends, and its OpenMP threads with it. Left beside those of the thread that answers, they
    would outnumber the cores, and OpenMP would then sleep between operations instead of spinning.
    """
    with ThreadPool(1) as thread:
        seller = thread.apply(load)
        thread.apply(seller, [EXAMPLE])
    return seller


def run(app: FastAPI, host: str, port: int) -> None:
    """Serve until told to stop, and then finish the requests that are waiting."""
    with listen(host, port) as listener:
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving on {address} (the routes are described at /docs)", flush=True)
        _Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_REPLY_GRACE)).run([listener])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
