"""Compiles the peers' kernels with no GPU, each to NAME.hsaco beside a launch description, NAME.json.

Run it with a Python that has Triton 3.6; clang's kernels need only clang-22 and lld-22.
A description gives the kernel's symbol, its workgroup size and dynamic LDS, the tile that one workgroup
covers, each argument's offset and size, and the median CPU time of a compile with nothing cached.
Elementwise kernels take one workgroup a tile along x, and dropout one row along y; a GEMM's are all along x.
"""
import argparse
import dataclasses
import fnmatch
import importlib
import json
import os
import pathlib
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Iterator

SCALAR_BYTES = {"i32": 4, "u32": 4, "fp32": 4, "u64": 8}
SIZES = frozenset({"m", "n", "k", "ldx", "ldw", "ldout"})


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    kernel: str
    signature: dict[str, str]
    tile: dict[str, int]
    waves: int = 4
    switches: dict[str, int | str] = dataclasses.field(default_factory=dict)
    options: dict[str, int] = dataclasses.field(default_factory=dict)
    async_copy: bool = False
    module: str = "triton_kernels"
    multiples_of_16: frozenset[str] = SIZES


def elementwise_peers() -> Iterator[Peer]:
    """Each lane moves 128 bits of the narrowest tensor."""
    dropout = dict.fromkeys(("x", "bias", "residual", "out"), "*bf16")
    dropout |= {"n": "i32", "seed": "u64", "threshold": "u32", "scale": "fp32"}
    for kernel, signature, block in (("add", {"x": "*fp32", "y": "*fp32", "out": "*fp32", "n": "i32"}, 1024),
                                     ("cast", {"x": "*fp32", "out": "*fp16", "n": "i32"}, 2048),
                                     ("dropout", dropout, 2048)):
        for compiler in ("triton", "clang"):
            yield Peer(f"{compiler}-{kernel}", kernel, signature, {"BLOCK": block})
    yield Peer("triton-transpose", "transpose", {"x": "*fp16", "out": "*fp16", "n": "i32"}, {"TILE": 128})


def gemm_peers(target: str) -> Iterator[Peer]:
    """Every tile, plain and with the target's one tuning switch; `-masked` takes sizes that tiles do not divide."""
    tunings = [""] + {"gfx942": ["-kpack2"], "gfx950": ["-async"]}.get(target, [])
    tiles = ((64, 64, 64, 4), (128, 64, 64, 4), (128, 128, 64, 4), (256, 128, 64, 8), (256, 256, 64, 8))
    for name, element in (("f16", "*fp16"), ("bf16", "*bf16")):
        signature = dict.fromkeys(("x", "w", "out"), element)
        signature |= dict.fromkeys(("m", "n", "k", "ldx", "ldw", "ldout"), "i32")
        for m, n, k, waves in tiles:
            for suffix in (tuning + masked for tuning in tunings for masked in ("", "-masked")):
                options = {"matrix_instr_nonkdim": 16, "waves_per_eu": 2 if m == 128 else 0,
                           "kpack": 2 if "-kpack2" in suffix else 1}
                yield Peer(f"triton-gemm-{name}-{m}x{n}x{k}{suffix}", "gemm", signature,
                           {"TILE_M": m, "TILE_N": n, "TILE_K": k}, waves, {"MASKED": "-masked" in suffix},
                           options, "-async" in suffix)
        yield Peer(f"triton-gemm-{name}-256x256x64-mfma32", "gemm", signature,
                   {"TILE_M": 256, "TILE_N": 256, "TILE_K": 64}, 8, {"MASKED": False}, {"matrix_instr_nonkdim": 32})


def attention_peers(target: str) -> Iterator[Peer]:
    signature = dict.fromkeys(("q", "key", "value", "out"), "*bf16") | {"n": "i32", "scale": "fp32"}
    for rows, waves in ((128, 4), (256, 8)):
        for suffix in ("", "-async") if target == "gfx950" else ("",):
            yield Peer(f"triton-attention-{rows}x64{suffix}", "attention", signature,
                       {"TILE_M": rows, "TILE_N": 64, "DIM": 128}, waves, {},
                       {"matrix_instr_nonkdim": 32, "waves_per_eu": 2}, suffix == "-async")


def compile_triton(peer: Peer, target: str) -> tuple[bytes, int]:
    """The code object and its dynamic LDS. Pointers and sizes are promised to be multiples of 16."""
    import triton
    from triton.backends.compiler import GPUTarget

    os.environ["TRITON_HIP_USE_ASYNC_COPY"] = str(int(peer.async_copy))
    constants = peer.switches | peer.tile
    attributes = {}
    for position, (name, kind) in enumerate(peer.signature.items()):
        if kind.startswith("*"):
            attributes[(position,)] = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
        elif name in peer.multiples_of_16:
            attributes[(position,)] = [["tt.divisibility", 16]]
    source = triton.compiler.ASTSource(getattr(importlib.import_module(peer.module), peer.kernel),
                                       peer.signature | dict.fromkeys(constants, "constexpr"), constants, attributes)
    compiled = triton.compile(source, target=GPUTarget("hip", target, 64),
                              options={"num_warps": peer.waves, **peer.options})
    return compiled.asm["hsaco"], compiled.metadata.shared


def compile_clang(peer: Peer, target: str) -> tuple[bytes, int]:
    macros = [f"-D{name}={value}" for name, value in (peer.switches | peer.tile | {"WAVES": peer.waves}).items()]
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(["clang-22", "-x", "hip", "-std=c++20", f"--offload-arch={target}", "--offload-device-only",
                        "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib", "-O3", f"-DPEER_{peer.kernel}", *macros,
                        str(pathlib.Path(__file__).with_name("clang_kernels.hip")), "-o", output.name], check=True)
        return pathlib.Path(output.name).read_bytes(), 0


def cpu_ms() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return 1000 * sum(usage.ru_utime + usage.ru_stime for usage in usages)


def argument_layout(signature: dict[str, str]) -> tuple[dict[str, dict[str, int]], int]:
    layout, end = {}, 0
    for name, kind in signature.items():
        size = SCALAR_BYTES.get(kind, 8)
        offset = -(-end // size) * size
        layout[name], end = {"offset": offset, "size": size}, offset + size
    return layout, end


def build(peer: Peer, target: str, repeats: int, folder: pathlib.Path) -> None:
    is_triton = peer.name.startswith("triton")
    times = []
    for _ in range(1 + repeats):  # The first compile warms the process.
        start = cpu_ms()
        code, dynamic_lds = (compile_triton if is_triton else compile_clang)(peer, target)
        times.append(cpu_ms() - start)
    # Triton appends two pointers to scratch memory, which these kernels leave unused.
    scratch = {"global_scratch": "*i8", "profile_scratch": "*i8"} if is_triton else {}
    arguments, argument_bytes = argument_layout(peer.signature | scratch)
    description = {"kernel": peer.kernel, "target": target, "workgroup_size": 64 * peer.waves,
                   "dynamic_lds": dynamic_lds, "tile": list(peer.tile.values()), "arguments": arguments,
                   "argument_bytes": argument_bytes, "compile_ms": statistics.median(times[1:] or times)}
    (folder / f"{peer.name}.hsaco").write_bytes(code)
    (folder / f"{peer.name}.json").write_text(json.dumps(description, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="names or shell patterns; with none, lists the kernels")
    parser.add_argument("--target", default="gfx942", choices=("gfx90a", "gfx942", "gfx950"))
    parser.add_argument("--out", type=pathlib.Path, default=pathlib.Path("."), help="the folder to write to")
    parser.add_argument("--repeats", type=int, default=0, help="timed compiles after the first")
    request = parser.parse_args()

    peers = {peer.name: peer for peer in (*elementwise_peers(), *gemm_peers(request.target),
                                          *attention_peers(request.target))}
    if not request.names:
        print(*peers, sep="\n")
        return
    for pattern in request.names:
        if not fnmatch.filter(peers, pattern):
            parser.error(f"no kernel for {request.target} matches '{pattern}'; give no name to list them")
    request.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        for name, peer in peers.items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in request.names):
                build(peer, request.target, request.repeats, request.out)
                print(request.out / f"{name}.hsaco", flush=True)


if __name__ == "__main__":
    main()
