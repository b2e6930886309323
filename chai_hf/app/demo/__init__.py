"""The web demo."""

from chai_hf.app.demo.page import build_demo

__all__ = ["build_demo"]
