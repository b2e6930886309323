"""The HTTP service. Its routes need the `serve` extra, so they are imported on first use."""

from typing import TYPE_CHECKING, Any

from chai_hf.app.service.limits import Reserve

if TYPE_CHECKING:
    from chai_hf.app.service.routes import build_service

__all__ = ["Reserve", "build_service"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from chai_hf.app.service import routes

    return getattr(routes, name)
