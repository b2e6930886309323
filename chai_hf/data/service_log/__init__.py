"""The log of `chai-hf serve`: an SQLite file, or a PostgreSQL database that replicas share.

SQLAlchemy takes a while to import, so what needs it is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chai_hf.data.service_log.location import LOG_FORMAT, is_service_log
from chai_hf.data.service_log.requests import dialogue_id

if TYPE_CHECKING:
    from chai_hf.data.service_log.histories import read_service_log
    from chai_hf.data.service_log.log import ServiceLog

__all__ = ["LOG_FORMAT", "ServiceLog", "dialogue_id", "is_service_log", "read_service_log"]
_MODULES = {"ServiceLog": "log", "read_service_log": "histories"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
