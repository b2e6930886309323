"""The kernel in each set of instructions, NEON under emulation, and its life in a cache and across a fork."""

import ctypes
import multiprocessing
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from chai_hf.model.proposer.backends import kernel, native
from chai_hf.model.proposer.backends.choose import choose_backend
from chai_hf.model.proposer.backends.layers import KernelLinear, run_by_kernel
from chai_hf.model.proposer.backends.tree import Node

CONTEXT, SAID = list(range(100, 121)), [[30, 31, 32, 33], [40, 41, 42, 43]]
needs_kernel = pytest.mark.skipif(not kernel.usable_instructions() or not shutil.which("cc"), reason="no kernel here")


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def model(request, backbones):
    return AutoModelForCausalLM.from_pretrained(backbones[request.param]).requires_grad_(False)


def run(backend):
    line = Node(None, len(CONTEXT))
    replies = [Node(line, len(reply)) for reply in SAID]
    return backend.open([line], replies)([(line, CONTEXT), *zip(replies, SAID, strict=True)])


def assert_own(model, hidden, logits):
    own = model(torch.tensor([CONTEXT + reply for reply in SAID]), output_hidden_states=True)
    for found, expected in ((hidden, own.hidden_states[-1]), (logits, own.logits)):
        expected = torch.cat([expected[0], expected[1, len(CONTEXT) :]])
        assert ((found - expected).norm(dim=1) < 0.04 * expected.norm(dim=1)).all()


@needs_kernel
@pytest.mark.parametrize("instructions", kernel.usable_instructions())
def test_each_set_of_this_cpu_matches_the_model(model, instructions, monkeypatch):
    monkeypatch.setattr(kernel, "usable_instructions", lambda: [instructions])
    backend = choose_backend(model, 64, "native")
    hidden = run(backend)
    assert_own(model, hidden, backend.logits(hidden))


@needs_kernel
def test_an_encoder_keeps_its_results_and_a_row_ignores_the_others():
    torch.manual_seed(0)
    encoder = torch.nn.Sequential(torch.nn.Linear(130, 150), torch.nn.GELU(), torch.nn.Linear(150, 3))
    expected = encoder(inputs := torch.randn(2, 101, 130))
    run_by_kernel(encoder)
    assert [type(layer) for layer in encoder[::2]] == [KernelLinear, torch.nn.Linear]
    assert (encoder(inputs) - expected).norm() < 0.02 * expected.norm()
    assert torch.equal(encoder[0](inputs)[1, 100], encoder[0](inputs[1, 100]))


class Image:
    """What the backend would hand to the kernel, copied into one block for `run_kernel.c`."""

    def __init__(self, held):
        self.data, self.places = bytearray(4096), []
        self.sizes = {part.data_ptr(): part.nbytes for part in held if isinstance(part, torch.Tensor)}
        self.layers = next(part for part in held if isinstance(part, ctypes.Array))

    def point(self, place, content):
        """Add content, and point to it from a place."""
        self.data += bytes(-len(self.data) % 64)
        start = len(self.data)
        self.data[place : place + 8] = np.int64(start).tobytes()
        self.places.append(place)
        self.data += bytes(content)
        self.follow(start, content)

    def follow(self, start, content):
        for at, item in enumerate(content if isinstance(content, ctypes.Array) else ()):
            self.follow(start + at * ctypes.sizeof(item), item)
        for name, kind in getattr(content, "_fields_", ()):
            place, value = start + getattr(type(content), name).offset, getattr(content, name)
            if kind is not ctypes.c_void_p:
                self.follow(place, value)
            elif name == "layers":
                self.point(place, self.layers)
            elif value:
                self.point(place, ctypes.string_at(value, self.sizes[value]))


@pytest.mark.skipif(not all(map(shutil.which, ["aarch64-linux-gnu-gcc", "qemu-aarch64"])), reason="no Arm tools")
@pytest.mark.parametrize("instructions, cpu", [("neon", "cortex-a72"), ("dot", "neoverse-n1")])
def test_neon_matches_the_model_under_emulation(model, instructions, cpu, monkeypatch, tmp_path):
    program, results = tmp_path / "kernel", []

    def cross_compile(head, group, widths):
        flags = [f"-DHEAD={head}", f"-DGROUP={group}", *kernel.INSTRUCTIONS[instructions], "-I", kernel.SOURCE.parent]
        source = Path(__file__).with_name("run_kernel.c")
        command = ["aarch64-linux-gnu-gcc", "-O3", "-fopenmp", "-static", *flags, source, "-o", program, "-lm"]
        subprocess.run(command, check=True, capture_output=True)
        return SimpleNamespace(panel=8, span=32, weight_offset=0, tokens_per_step=1, forward=emulate)

    def emulate(_, blocks, tokens, count, hidden, *scratch):
        image, width = Image(backend._held), model.config.hidden_size
        image.sizes |= {block.memory: block.stride * backend.bytes_per_token for block in blocks}
        arrays = ctypes.string_at(tokens, 8 * count), ctypes.string_at(hidden, 4 * count * width)
        for at, content in enumerate([backend._model, backend._head.layer, blocks, *arrays]):
            image.point(8 * at, content)
        header = np.int64([count, len(image.places), *image.places]).tobytes()
        image.data[40 : 40 + len(header)] = header
        ran = subprocess.run(["qemu-aarch64", "-cpu", cpu, program], input=image.data, capture_output=True, check=True)
        floats = torch.frombuffer(bytearray(ran.stdout), dtype=torch.float32)
        results.extend(part.view(count, -1) for part in floats.tensor_split([count * width]))

    monkeypatch.setattr(native, "load_kernel", cross_compile)
    backend = native.NativeBackend(model, 64)
    run(backend)
    assert_own(model, *results)


@needs_kernel
def test_a_damaged_kernel_is_compiled_again_and_a_whole_one_is_not(backbones, monkeypatch, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(backbones["llama"])
    expected = run(choose_backend(model, 64, "native"))
    shutil.copytree(kernel.cache_home() / "kernels", tmp_path / "kernels")
    for kept in tmp_path.glob("kernels/*.so"):
        kept.write_bytes(kept.read_bytes()[:6000])
    monkeypatch.setenv("CHAI_HF_CACHE", str(tmp_path))
    monkeypatch.setattr(kernel, "_compiled", kernel._compiled.__wrapped__)
    assert torch.equal(run(choose_backend(model, 64, "native")), expected)
    monkeypatch.setenv("CC", "no-such-compiler")
    assert torch.equal(run(choose_backend(model, 64, "native")), expected)


@needs_kernel
@pytest.mark.parametrize("name", ["native", "portable"])
def test_a_backend_built_before_a_fork_works_in_the_child(backbones, name):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    backend = choose_backend(AutoModelForCausalLM.from_pretrained(backbones["llama"]), 64, name)

    def work():
        return run(backend).sum() + torch.ones(2**20).sum()

    expected = work()
    child = multiprocessing.get_context("fork").Process(target=lambda: torch.testing.assert_close(work(), expected))
    child.start()
    child.join(60)
    child.kill()
    torch.set_num_threads(threads)
    assert child.exitcode == 0
