"""Compiles the peers' kernels on demand, so that bench/gemm/ and bench/layers/ can search among them.

Usage: products.py TARGET FOLDER

Each line of input is a request in words such as `compiler=triton kernel=product TILE_M=128`; those in capitals are the
kernel's constants. The answer is a line with the code object's path, beside which build.py's description lies, or
`refused` and the reason. What FOLDER already holds is compiled again only if the request has `repeats`, to time it.
A request with `pointers=x:f16,y:f32` is for a kernel of triton_layers.py, which takes only those.
"""
import hashlib
import os
import pathlib
import sys
import tempfile

import build

ELEMENTS = {"f32": "fp32", "f16": "fp16", "bf16": "bf16", "e4m3": "fp8e4nv", "e4m3fnuz": "fp8e4b8", "e2m1": "u8",
            "e8m0": "u8"}
SOURCES = ("products.py", "triton_products.py", "triton_layers.py", "clang_kernels.hip")


def peer_for(name: str, request: dict[str, str]) -> build.Peer:
    constants: dict[str, int | str] = {key: int(value) if value.isdigit() else value
                                       for key, value in request.items() if key.isupper()}
    options = {key: int(request[key]) for key in ("num_stages", "matrix_instr_nonkdim", "kpack", "waves_per_eu")
               if key in request}
    if "pointers" in request:
        pairs = (word.split(":") for word in request["pointers"].split(","))
        signature = {key: f"*{ELEMENTS[kind]}" for key, kind in pairs}
        return build.Peer(name, request["kernel"], signature, {}, int(request["waves"]), constants, options,
                          request.get("async") == "1", "triton_layers")
    tile = {key: int(constants.pop(key)) for key in ("TILE_M", "TILE_N", "TILE_K") if key in constants}
    x, w, out = (f"*{ELEMENTS[request[key]]}" for key in ("x", "w", "out"))
    extra = "*fp32" if request.get("FUSION") == "scales" else out
    outputs = {"out": out, "partial": "*fp32", "extra": extra, "extra2": extra}
    if request["compiler"] == "clang":
        pointers, sizes = {"x": x, "w": w, "out": out}, "m n k ldx ldw ldout"
    elif request["kernel"] == "finish":
        pointers, sizes = outputs, "m n ldout"
    else:
        pointers = {"x": x, "w": w, "w2": w} | dict.fromkeys(("x_scales", "w_scales", "w2_scales"), "*u8") | outputs
        sizes = "m n k ldx ldw ldscales ldout"
    return build.Peer(name, request["kernel"], pointers | dict.fromkeys(sizes.split(), "i32"), tile,
                      int(request["waves"]), constants, options, request.get("async") == "1", "triton_products",
                      frozenset(request["multiples_of_16"].split(",")))


def answer(line: str, target: str, folder: pathlib.Path) -> str:
    request = dict(word.split("=") for word in line.split())
    sources = "".join(pathlib.Path(__file__).with_name(source).read_text() for source in SOURCES)
    name = f"{request['compiler']}-{hashlib.sha256((target + line + sources).encode()).hexdigest()[:16]}"
    if "repeats" in request or not (folder / f"{name}.json").exists():
        try:
            build.build(peer_for(name, request), target, int(request.get("repeats", 0)), folder)
        except ImportError:
            raise
        except Exception as error:  # Triton has no one class for a configuration that it cannot compile.
            return "refused " + " ".join(str(error).split())[-300:]
    return str(folder / f"{name}.hsaco")


def main() -> None:
    target, folder = sys.argv[1:]
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_ALWAYS_COMPILE="1", TRITON_CACHE_DIR=cache)
        for line in sys.stdin:
            print(answer(line, target, pathlib.Path(folder)), flush=True)


if __name__ == "__main__":
    main()
