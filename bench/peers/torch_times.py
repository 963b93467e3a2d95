"""PyTorch's times for the jobs of gpu_times.cpp, taken in the same way. Arguments name jobs; the default is all."""
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

BEYOND_CACHE = 200 << 20
BATCHES = 9
LAUNCHES_IN_BATCH = 10
HEAD_START_CYCLES = 1_000_000  # Python takes longer to launch a short kernel than the GPU to run it.


@dataclass
class Job:
    function: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    element: Any = torch.bfloat16
    operations: float = 0
    is_compiled_too: bool = False


def product(m: int, n: int, k: int, element: Any = torch.bfloat16,
            multiply: Callable[..., Any] = torch.mm) -> Job:
    return Job(lambda x, w: multiply(x, w.T), [(m, k), (n, k)], element, 2 * m * n * k)


def dropout(columns: int) -> Job:
    return Job(lambda x, b, r: functional.dropout(functional.gelu(x + b), 0.1) + r,
               [(16384, columns), (columns,), (16384, columns)], is_compiled_too=True)


def add_norm(x: Any, residual: Any, weight: Any) -> Any:
    total = (x + residual).float()
    factor = torch.rsqrt((total * total).mean(-1, keepdim=True) + 1e-5)
    return (total * factor * weight.float()).to(torch.float8_e4m3fn)


def quantize(x: Any) -> Any:
    blocks = x.float().unflatten(-1, (-1, 32))
    codes = ((blocks.abs().amax(-1, keepdim=True).view(torch.int32) >> 23) - 8).clamp(0, 254)
    scaled = blocks * ((254 - codes) << 23).view(torch.float32)
    return scaled.clamp(-448, 448).to(torch.float8_e4m3fn), codes.to(torch.uint8)


def convolution(batch: int, channels: int, side: int) -> Job:
    return Job(lambda x, w: functional.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1),
               [(batch, side, side, channels), (channels, 3, 3, channels)],
               operations=18 * batch * side**2 * channels**2)


def attention(is_causal: bool) -> Job:
    def with_cudnn(q: Any, k: Any, v: Any) -> Any:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
    return Job(with_cudnn, [(4, 32, 4096, 128)] * 3, operations=(2 if is_causal else 4) * 4 * 32 * 4096**2 * 128)


def jobs() -> dict[str, Job]:
    one = torch.ones((), device="cuda")
    return {
        "copy": Job(torch.clone, [(16384, 4096)]),
        "add": Job(torch.add, [(1 << 27,)] * 2, torch.float32),
        "bias": Job(torch.add, [(16384, 4096), (4096,)]),
        "bias-odd": Job(torch.add, [(16384, 4095), (4095,)]),
        "dropout": dropout(4096),
        "softmax": Job(lambda x: torch.softmax(x, -1), [(16384, 4096)], is_compiled_too=True),
        "softmax-odd": Job(lambda x: torch.softmax(x, -1), [(16388, 4095)]),
        "layernorm": Job(lambda x, w, b: functional.layer_norm(x, (4096,), w, b), [(16384, 4096), (4096,), (4096,)]),
        "add-norm": Job(add_norm, [(16384, 4096), (16384, 4096), (4096,)], is_compiled_too=True),
        "quantize": Job(quantize, [(16384, 4096)], is_compiled_too=True),
        "conv": convolution(64, 256, 56),
        "conv-64": convolution(256, 64, 56),
        "attention": attention(False),
        "attention-causal": attention(True),
        "gemm": product(4096, 4096, 4096),
        "gemm-nn": Job(torch.mm, [(4096, 4096)] * 2, operations=2 * 4096**3),
        "gemm-odd": product(4097, 4095, 4099),
        "gemm-16": product(16, 14336, 4096),
        "gemm-1": product(1, 4096, 4096),
        "gemm-1024": product(1024, 1024, 1024),
        "gemm-i8": product(4096, 4096, 4096, torch.int8, torch._int_mm),
        "gemm-e4m3": product(4096, 4096, 4096, torch.float8_e4m3fn,
                             lambda x, w: torch._scaled_mm(x, w, one, one, out_dtype=torch.bfloat16)),
        "gemm-f64": product(4096, 4096, 4096, torch.float64),
        "gemm-f32": product(4096, 4096, 4096, torch.float32),
    }


def measure(title: str, job: Job, function: Callable[..., Any]) -> None:
    copies: list[list[Any]] = []
    spread = 1 if job.element.is_floating_point else 32
    while sum(tensor.nbytes for copy in copies for tensor in copy) < BEYOND_CACHE:
        copies.append([(spread * torch.randn(shape, device="cuda")).to(job.element) for shape in job.shapes])
    times = []
    for batch in range(BATCHES):
        events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        torch.cuda._sleep(HEAD_START_CYCLES)
        for half, event in enumerate(events):  # The first half keeps the GPU busy until the first event.
            for launch in range(LAUNCHES_IN_BATCH):
                function(*copies[((2 * batch + half) * LAUNCHES_IN_BATCH + launch) % len(copies)])
            event.record()
        torch.cuda.synchronize()
        times.append(events[0].elapsed_time(events[1]) / 1e3 / LAUNCHES_IN_BATCH)
    seconds = statistics.median(times)
    print(f"{title:30} {1e6 * seconds:8.1f} us {job.operations / seconds / 1e12:4.0f} TFLOP/s", flush=True)


def main() -> None:
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    torch.backends.cudnn.benchmark = True
    known = jobs()
    for name in sys.argv[1:] or known:
        job = known[name]
        measure(name, job, job.function)
        if job.is_compiled_too:
            measure(f"{name}, compiled", job, torch.compile(job.function, dynamic=False))


if __name__ == "__main__":
    main()
