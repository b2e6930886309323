"""Compiles `kernel.c` for this CPU on first use, and describes its structures to ctypes."""

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from ctypes import c_float, c_int, c_void_p
from functools import cache
from pathlib import Path

import torch

from chai_hf.files import cache_home

_SOURCE = Path(__file__).with_name("kernel.c")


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


def load_kernel(head: int, group: int, widths: tuple[int, ...]) -> ctypes.CDLL:
    """The kernel for heads of this width and grouping, in the widest instructions that the CPU and `widths` allow."""
    capability = torch.backends.cpu.get_cpu_capability()
    if capability not in ("AVX2", "AVX512"):
        raise Unsupported(f"the kernel needs AVX2, and this CPU has {capability}")
    if any(width % 8 for width in (head, *widths)):
        raise Unsupported("the kernel needs layer widths that are multiples of 8")
    wide = capability == "AVX512" and not any(width % 16 for width in (head, *widths))
    return _compiled((f"-DHEAD={head}", f"-DGROUP={group}", "-mavx2", "-mfma", "-mf16c", *["-mavx512f"] * wide))


@cache
def _compiled(flags: tuple[str, ...]) -> ctypes.CDLL:
    name = hashlib.sha256(_SOURCE.read_bytes() + repr(flags).encode()).hexdigest()[:16] + ".so"
    kept = cache_home() / "kernels" / name
    try:
        library = ctypes.CDLL(str(kept))
    except OSError:
        library = _compile(flags, kept)
    library.chai_linear.argtypes = [c_void_p, c_int, c_void_p, c_void_p, c_int]
    library.chai_forward.argtypes = [c_void_p, c_void_p, c_void_p, c_int, c_void_p, c_void_p, c_void_p, c_int]
    return library


def _compile(flags: tuple[str, ...], kept: Path) -> ctypes.CDLL:
    compiler = shutil.which(os.environ.get("CC", "cc"))
    if compiler is None:
        raise Unsupported("no C compiler was found; install gcc, or name one in CC")
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        scratch, keep = tempfile.TemporaryDirectory(dir=kept.parent), True
    except OSError:  # a read-only cache
        scratch, keep = tempfile.TemporaryDirectory(), False
    with scratch as folder:
        built = Path(folder) / kept.name
        command = [compiler, "-O2", "-shared", "-fPIC", "-fopenmp", *flags, str(_SOURCE), "-o", str(built), "-lm"]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
            return ctypes.CDLL(str(built.replace(kept) if keep else built))
        except subprocess.CalledProcessError as error:
            raise Unsupported(f"the kernel did not compile: {error.stderr.strip()[-300:]}") from error
        except OSError as error:
            raise Unsupported(f"the kernel did not load: {error}") from error
