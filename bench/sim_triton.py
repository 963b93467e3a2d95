"""Runs Triton's kernels on the simulator with every check on, and compares their results with NumPy's.

Run it with a Python that has Triton 3.6 and NumPy. It exits with 1 if a kernel faults or is wrong.
A kernel that is known to rely on something unconfirmed must be reported, and then be right without that check.
"""
import argparse
import collections
import dataclasses
import fnmatch
import pathlib
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

sys.path.insert(0, str(pathlib.Path(__file__).with_name("peers")))
import build  # noqa: E402

Array = Any
RANDOM = np.random.default_rng(1)
PACKING = {"i32": "<i", "fp32": "<f"}

KNOWN_REPORTS = {
    # Ping-pong schedules pass a barrier with LDS reads in flight, and the other waves then overwrite those bytes.
    "gfx942 triton-gemm-f16-256x128x64*": ("LDS race", "ldsRaces"),
    "gfx950 triton-mxfp4-256-mfma16-async": ("LDS race", "ldsRaces"),
    # Masked loads to LDS count on out-of-range lanes writing zeros.
    "gfx950 triton-gemm-*-async-masked": ("disputed behaviour", "undefinedValues"),
}


@dataclasses.dataclass(frozen=True)
class Job:
    peer: build.Peer
    grid: tuple[int, int]
    arguments: dict[str, Any]
    """Arrays and scalars by name. The array `out` is compared."""
    expected: Array
    tolerance: float = 0.0
    """Of the largest expected value. Most jobs have inputs that make them exact."""


def small_integers(*shape: int) -> Array:
    return RANDOM.integers(-2, 3, shape).astype(np.float16)


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def elementwise_jobs() -> Iterator[Job]:
    peers, n = {peer.name: peer for peer in build.elementwise_peers()}, 5008
    x, y = RANDOM.standard_normal((2, n), np.float32)
    yield Job(peers["triton-add"], (5, 1), {"x": x, "y": y, "out": np.zeros_like(x), "n": n}, x + y)
    yield Job(peers["triton-cast"], (3, 1), {"x": x, "out": np.zeros(n, np.float16), "n": n}, x.astype(np.float16))
    rows = RANDOM.standard_normal((5, 4000), np.float32)
    peer = build.Peer("triton-softmax", "softmax", {"x": "*fp32", "out": "*fp32", "n": "i32"}, {"BLOCK": 4096})
    yield Job(peer, (5, 1), {"x": rows, "out": np.zeros_like(rows), "n": 4000}, softmax(rows.astype(float)), 1e-6)


def gemm_jobs(target: str) -> Iterator[Job]:
    for peer in build.gemm_peers(target):
        if "-f16-" not in peer.name:
            continue
        tile_m, tile_n, tile_k = peer.tile.values()
        short = 16 if peer.switches["MASKED"] else 0
        m, n, k = 2 * tile_m - short, 2 * tile_n - short, 5 * tile_k - short
        x, w = small_integers(m, k), small_integers(n, k)
        arguments = {"x": x, "w": w, "out": np.zeros((m, n), np.float16), "m": m, "n": n, "k": k, "ldx": k, "ldw": k,
                     "ldout": n}
        yield Job(peer, (4, 1), arguments, x.astype(float) @ w.astype(float).T)


def mxfp4_jobs(copies: tuple[bool, ...]) -> Iterator[Job]:
    size, k = 512, 1024
    codes = RANDOM.integers(0, 16, (2, size, k), np.uint8)
    scales = RANDOM.integers(126, 129, (2, size, k // 32), np.uint8)
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    x, w = np.concatenate([magnitudes, -magnitudes])[codes] * np.repeat(2.0 ** (scales - 127.0), 32, -1)
    packed = codes[..., ::2] | codes[..., 1::2] << 4
    arguments = {"x": packed[0], "x_scales": scales[0], "w": packed[1], "w_scales": scales[1],
                 "out": np.zeros((size, size), np.float32), "n": size, "k": k}
    signature = dict.fromkeys(arguments, "*u8") | {"out": "*fp32", "n": "i32", "k": "i32"}
    for side, tile, waves in ((16, 256, 8), (32, 128, 4)):
        for async_copy in copies:
            peer = build.Peer(f"triton-mxfp4-{tile}-mfma{side}{'-async' * async_copy}", "gemm_mxfp4", signature,
                              {"TILE_M": tile, "TILE_N": tile, "TILE_K": 256}, waves, {},
                              {"matrix_instr_nonkdim": side}, async_copy)
            yield Job(peer, (size // tile, size // tile), arguments, x @ w.T)


def attention_jobs(copies: tuple[bool, ...]) -> Iterator[Job]:
    heads, n, dim = 2, 256, 128
    q, key, value = RANDOM.standard_normal((3, heads, n, dim)).astype(np.float16)
    expected = softmax(q.astype(float) @ key.astype(float).swapaxes(1, 2) * dim**-0.5) @ value.astype(float)
    arguments = {"q": q, "key": key, "value": value, "out": np.zeros_like(q), "n": n, "scale": dim**-0.5}
    signature = dict.fromkeys(arguments, "*fp16") | {"n": "i32", "scale": "fp32"}
    for side in (16, 32):
        for async_copy in copies:
            peer = build.Peer(f"triton-attention-mfma{side}{'-async' * async_copy}", "attention", signature,
                              {"TILE_M": 128, "TILE_N": 64, "DIM": dim}, 4, {},
                              {"matrix_instr_nonkdim": side, "waves_per_eu": 2}, async_copy)
            yield Job(peer, (n // 128, heads), arguments, expected, 2e-3)


def jobs(target: str) -> Iterator[Job]:
    copies = (False, True) if target == "gfx950" else (False,)
    yield from elementwise_jobs()
    yield from gemm_jobs(target)
    yield from attention_jobs(copies)
    if target == "gfx950":
        yield from mxfp4_jobs(copies)


def complaint(job: Job, target: str, launcher: pathlib.Path, folder: pathlib.Path, skipped_check: str) -> str:
    """Empty if the kernel ran to the right answer."""
    code, dynamic_lds = build.compile_triton(job.peer, target)
    layout, size = build.argument_layout(job.peer.signature | {"global_scratch": "*i8", "profile_scratch": "*i8"})
    packed, buffers = bytearray(size), []
    for name, argument in job.arguments.items():
        if isinstance(argument, np.ndarray):
            argument.tofile(folder / name)
            buffers += [layout[name]["offset"], folder / name]
        else:
            struct.pack_into(PACKING[job.peer.signature[name]], packed, layout[name]["offset"], argument)
    (folder / "code").write_bytes(code)
    (folder / "arguments").write_bytes(packed)
    command = [launcher, folder / "code", job.peer.kernel, *job.grid, 64 * job.peer.waves, dynamic_lds,
               folder / "arguments", skipped_check, *buffers]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        return result.stderr.strip() or f"the launcher exited with {result.returncode}"
    out = np.fromfile(folder / "out", job.arguments["out"].dtype).reshape(job.expected.shape)
    error = np.abs(out - job.expected).max() / np.abs(job.expected).max()
    return "" if error <= job.tolerance else f"off by {error:.3g} of the largest value"


def verdict(job: Job, target: str, launcher: pathlib.Path, folder: pathlib.Path) -> str:
    found = complaint(job, target, launcher, folder, "none")
    for pattern, (report, check) in KNOWN_REPORTS.items():
        if fnmatch.fnmatch(f"{target} {job.peer.name}", pattern):
            if not found.startswith(report):
                return found or f"the known {report} was not reported"
            return complaint(job, target, launcher, folder, check) or f"right, but for a known {report}"
    return found or "right"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launcher", type=pathlib.Path, help="the built sim_launch")
    parser.add_argument("--target", nargs="+", default=["gfx90a", "gfx942", "gfx950"])
    parser.add_argument("--only", default="*", help="a shell pattern of kernel names")
    request = parser.parse_args()
    outcomes = collections.Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for target in request.target:
            for job in jobs(target):
                if fnmatch.fnmatch(job.peer.name, request.only):
                    outcomes[outcome := verdict(job, target, request.launcher.resolve(), pathlib.Path(folder))] += 1
                    print(f"{target} {job.peer.name}: {outcome}", flush=True)
    print(*(f"{count} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    return int(not outcomes or not all(outcome.startswith("right") for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
