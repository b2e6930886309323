"""Compiles `kernel.c` for this CPU on first use, and describes its structures to ctypes."""

import ctypes
import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from ctypes import c_float, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import torch

from chai_hf.files import cache_home, check_folder, whole_folder
from chai_hf.model.proposer.backends.forking import end_threads_at_fork

SOURCE = Path(__file__).with_name("kernel.c")
AVX2 = ("-mavx2", "-mfma", "-mf16c")
INSTRUCTIONS = {
    "avx512_vnni": (*AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512vnni"),
    "avx_vnni": (*AVX2, "-mavxvnni"),
    "avx2": AVX2,
    "dot": ("-march=armv8.2-a+dotprod",),
    "neon": (),
}
"""The compiler's flags for each feature of a CPU, as torch names it. Fastest first."""

# Apple's compiler comes with no OpenMP library, so the kernel takes the one that torch has loaded.
_OPENMP = ("-Xpreprocessor", "-fopenmp", "-undefined", "dynamic_lookup") if sys.platform == "darwin" else ("-fopenmp",)


class Unsupported(RuntimeError):
    """A backend cannot run this model on this device."""


class Linear(ctypes.Structure):
    _fields_ = [("weight", c_void_p), ("scale", c_void_p), ("bias", c_void_p), ("outputs", c_int), ("inputs", c_int)]


class Norm(ctypes.Structure):
    _fields_ = [("weight", c_void_p), ("bias", c_void_p)]


class Layer(ctypes.Structure):
    _fields_ = [
        ("before_attention", Norm),
        ("before_mlp", Norm),
        *((name, Linear) for name in ("qkv", "mix", "up", "down")),
    ]


class Model(ctypes.Structure):
    _fields_ = [
        *((name, c_void_p) for name in ("layers", "cos", "sin")),
        ("last", Norm),
        *((name, c_int) for name in ("depth", "width", "key_heads", "gated")),
        ("epsilon", c_float),
    ]


class Block(ctypes.Structure):
    _fields_ = [("memory", c_void_p), *((name, c_int) for name in ("stride", "length", "parent", "start"))]


class Kernel:
    """The compiled functions, and how they want their weights."""

    def __init__(self, path: Path) -> None:
        library = ctypes.CDLL(str(path))
        end_threads_at_fork(library)
        self.linear, self.forward = library.chai_linear, library.chai_forward
        self.linear.argtypes = [c_void_p, c_int, *[c_void_p] * 3, c_int]
        self.forward.argtypes = [*[c_void_p] * 3, c_int, *[c_void_p] * 4, c_int]
        self.panel, self.span, self.weight_offset, self.tokens_per_step = (
            c_int.in_dll(library, f"chai_{name}").value
            for name in ("panel", "span", "weight_offset", "tokens_per_step")
        )


def usable_instructions() -> list[str]:
    """Those of `INSTRUCTIONS` that this CPU has. On x86, `ATEN_CPU_CAPABILITY` limits them as it does torch's."""
    features, limit = torch.cpu.get_capabilities(), os.environ.get("ATEN_CPU_CAPABILITY")
    barred = {"avx2": ("avx512_vnni", "avx_vnni"), "default": ("avx512_vnni", "avx_vnni", "avx2")}.get(limit or "", ())
    return [name for name in INSTRUCTIONS if features.get(name) and name not in barred]


def load_kernel(head: int, group: int, widths: tuple[int, ...]) -> Kernel:
    """The kernel for heads of this width and grouping, in the best instructions that CPU, compiler and widths allow."""
    if any(width % 8 for width in (head, *widths)):
        raise Unsupported("the kernel needs layer widths that are multiples of 8")
    failure = Unsupported("the kernel needs a CPU with AVX2 or NEON")
    for name in usable_instructions():
        if name != "avx512_vnni" or not any(width % 16 for width in (head, *widths)):
            try:
                return _compiled((f"-DHEAD={head}", f"-DGROUP={group}", *INSTRUCTIONS[name]))
            except Unsupported as error:  # an old compiler lacks the newest instructions
                failure = error
    raise failure


@cache
def _compiled(flags: tuple[str, ...]) -> Kernel:
    """A kept kernel has its checksum in its name, since loading a damaged one would kill the process."""
    sources = SOURCE.read_bytes() + SOURCE.with_name("vectors.h").read_bytes()
    key = _checksum(sources + repr((flags, sys.platform, platform.machine())).encode())
    folder = cache_home() / "kernels"
    for kept in folder.glob(f"{key}-*.so"):
        with suppress(OSError):
            if kept.name == f"{key}-{_checksum(kept.read_bytes())}.so":
                return Kernel(kept)
    return _compile(flags, folder, key)


def _compile(flags: tuple[str, ...], folder: Path, key: str) -> Kernel:
    compiler = shutil.which(os.environ.get("CC", "cc"))
    if compiler is None:
        raise Unsupported("no C compiler was found; install gcc or clang, or name one in CC")
    try:
        check_folder(folder, "CHAI_HF_CACHE")
        place: Any = whole_folder(folder, update=True)
    except (OSError, ValueError):  # a read-only cache
        place = tempfile.TemporaryDirectory()
    with place as scratch:
        built = Path(scratch) / "kernel.so"
        command = [compiler, "-O3", "-shared", "-fPIC", *_OPENMP, *flags, str(SOURCE), "-o", str(built), "-lm"]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
            return Kernel(built.rename(built.with_name(f"{key}-{_checksum(built.read_bytes())}.so")))
        except subprocess.CalledProcessError as error:
            raise Unsupported(f"the kernel did not compile: {error.stderr.strip()[-300:]}") from error
        except OSError as error:
            raise Unsupported(f"the kernel did not load: {error}") from error


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
