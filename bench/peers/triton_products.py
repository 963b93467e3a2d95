"""Triton's GEMM for every job of bench/gemm/: any layout, ragged sizes, MX operands, split K and fused work.

Everything that a Triton user could specialise on is a constant. products.py sets them.
"""
import triton
import triton.language as tl


@triton.jit
def fuse(first: tl.tensor, second: tl.tensor, out: tl.tensor, extra: tl.tensor, extra2: tl.tensor, rows: tl.tensor,
         columns: tl.tensor, m: tl.tensor, n: tl.tensor, ldout: tl.tensor, inside: tl.tensor,
         FUSION: tl.constexpr) -> None:
    at = out + rows[:, None] * ldout + columns[None, :]
    if FUSION == "gate":
        first = first * tl.sigmoid(first) * second
    elif FUSION == "residual":
        first += tl.load(extra + rows[:, None] * ldout + columns[None, :], inside).to(tl.float32)
    elif FUSION == "scales":
        first = first * tl.load(extra + rows, rows < m)[:, None] * tl.load(extra2 + columns, columns < n)[None, :]
    elif FUSION == "expert":
        first = tl.minimum(first + tl.load(extra + columns, columns < n).to(tl.float32)[None, :], 7.0)
        second = tl.clamp(second + tl.load(extra2 + columns, columns < n).to(tl.float32)[None, :], -7.0, 7.0)
        first = first * tl.sigmoid(1.702 * first) * (second + 1)
    tl.store(at, first.to(out.dtype.element_ty), inside)


@triton.jit
def load(pointers: tl.tensor, remains: tl.tensor, WHOLE_K: tl.constexpr) -> tl.tensor:
    return tl.load(pointers) if WHOLE_K else tl.load(pointers, remains, 0.0)


@triton.jit
def multiply(a: tl.tensor, a_scale: tl.tensor, b: tl.tensor, b_scale: tl.tensor, total: tl.tensor,
             X_FORMAT: tl.constexpr, W_FORMAT: tl.constexpr) -> tl.tensor:
    if W_FORMAT == "":
        total = tl.dot(a, b, total, input_precision="ieee")
    else:
        total = tl.dot_scaled(a, a_scale, X_FORMAT, b, b_scale, W_FORMAT, total)
    return total


@triton.jit
def product(x: tl.tensor, w: tl.tensor, w2: tl.tensor, x_scales: tl.tensor, w_scales: tl.tensor, w2_scales: tl.tensor,
            out: tl.tensor, partial: tl.tensor, extra: tl.tensor, extra2: tl.tensor, m: tl.tensor, n: tl.tensor,
            k: tl.tensor, ldx: tl.tensor, ldw: tl.tensor, ldscales: tl.tensor, ldout: tl.tensor, TILE_M: tl.constexpr,
            TILE_N: tl.constexpr, TILE_K: tl.constexpr, SPLIT: tl.constexpr, WHOLE_M: tl.constexpr,
            WHOLE_N: tl.constexpr, WHOLE_K: tl.constexpr, LAYOUT: tl.constexpr, X_FORMAT: tl.constexpr,
            W_FORMAT: tl.constexpr, FUSION: tl.constexpr, CACHES: tl.constexpr) -> None:
    """out[m, n] = x[m, k] · w[n, k]ᵀ. With SPLIT, the grid's y cuts k, and `finish` adds the parts."""
    tl.assume(ldx > 0)
    tl.assume(ldw > 0)
    tl.assume(ldscales > 0)
    tl.assume(ldout > 0)
    tl.assume(m > 0)
    tl.assume(n > 0)
    tl.assume(k > 0)
    PAIR: tl.constexpr = FUSION == "gate" or FUSION == "expert"
    X_SCALED: tl.constexpr = X_FORMAT != "" and X_FORMAT != "bf16"
    X_PACK: tl.constexpr = 2 if X_FORMAT == "e2m1" else 1
    W_PACK: tl.constexpr = 2 if W_FORMAT == "e2m1" else 1

    # Each L2 takes a run of tiles, which goes down bands of four.
    tiles, cache = tl.cdiv(m, TILE_M) * tl.cdiv(n, TILE_N), tl.program_id(0) % CACHES
    tile = cache * (tiles // CACHES) + tl.minimum(cache, tiles % CACHES) + tl.program_id(0) // CACHES
    band, within = tile // (4 * tl.cdiv(n, TILE_N)), tile % (4 * tl.cdiv(n, TILE_N))
    height = tl.minimum(tl.cdiv(m, TILE_M) - 4 * band, 4)
    tile_row, tile_column = 4 * band + within % height, within // height
    tl.assume(tile_row >= 0)
    tl.assume(tile_column >= 0)
    rows, columns = tile_row * TILE_M + tl.arange(0, TILE_M), tile_column * TILE_N + tl.arange(0, TILE_N)
    # Rows past the end wrap around, so that the loop needs no mask for them.
    x_rows, w_rows = rows if WHOLE_M else rows % m, columns if WHOLE_N else columns % n

    start, steps = 0, tl.cdiv(k, TILE_K)
    if SPLIT:
        share = tl.cdiv(steps, tl.num_programs(1))
        start = tl.program_id(1) * share * TILE_K
        steps = tl.minimum(share, steps - tl.program_id(1) * share)
        tl.assume(start >= 0)
    x_depth = start // X_PACK + tl.arange(0, TILE_K // X_PACK)
    w_depth = start // W_PACK + tl.arange(0, TILE_K // W_PACK)
    if LAYOUT == "TN" or LAYOUT == "TT":
        left, x_step = x + x_rows[:, None] * ldx + x_depth[None, :], TILE_K // X_PACK
    else:
        left, x_step = x + x_rows[:, None] + x_depth[None, :] * ldx, TILE_K * ldx
    if LAYOUT == "TN" or LAYOUT == "NN":
        w_offsets, w_step = w_rows[None, :] * ldw + w_depth[:, None], TILE_K // W_PACK
    else:
        w_offsets, w_step = w_rows[None, :] + w_depth[:, None] * ldw, TILE_K * ldw
    right, right2 = w + w_offsets, w2 + w_offsets
    if W_FORMAT != "":
        blocks = start // 32 + tl.arange(0, TILE_K // 32)
        left_scales = x_scales + x_rows[:, None] * ldscales + blocks[None, :]
        right_scales = w_scales + w_rows[:, None] * ldscales + blocks[None, :]
        right2_scales = w2_scales + w_rows[:, None] * ldscales + blocks[None, :]

    first, second = tl.zeros((TILE_M, TILE_N), tl.float32), tl.zeros((TILE_M, TILE_N), tl.float32)
    for step in range(0, steps):
        rest = k - step * TILE_K
        a = load(left, (x_depth < rest // X_PACK)[None, :], WHOLE_K)
        w_remains = (w_depth < rest // W_PACK)[:, None]
        a_scale, b_scale, b2_scale = None, None, None
        if W_FORMAT != "":
            blocks_remain = (blocks < rest // 32)[None, :]
            b_scale = load(right_scales, blocks_remain, WHOLE_K)
            right_scales += TILE_K // 32
            if X_SCALED:
                a_scale = load(left_scales, blocks_remain, WHOLE_K)
                left_scales += TILE_K // 32
            if PAIR:
                b2_scale = load(right2_scales, blocks_remain, WHOLE_K)
                right2_scales += TILE_K // 32
        first = multiply(a, a_scale, load(right, w_remains, WHOLE_K), b_scale, first, X_FORMAT, W_FORMAT)
        if PAIR:
            second = multiply(a, a_scale, load(right2, w_remains, WHOLE_K), b2_scale, second, X_FORMAT, W_FORMAT)
            right2 += w_step
        left += x_step
        right += w_step

    inside = None if WHOLE_M and WHOLE_N else (rows < m)[:, None] & (columns < n)[None, :]
    if SPLIT:
        at = partial + (tl.program_id(1) * (2 if PAIR else 1) * m + rows[:, None]) * n + columns[None, :]
        tl.store(at, first, inside)
        if PAIR:
            tl.store(at + m * n, second, inside)
    else:
        fuse(first, second, out, extra, extra2, rows, columns, m, n, ldout, inside, FUSION)


@triton.jit
def finish(out: tl.tensor, partial: tl.tensor, extra: tl.tensor, extra2: tl.tensor, m: tl.tensor, n: tl.tensor,
           ldout: tl.tensor, TILE_M: tl.constexpr, TILE_N: tl.constexpr, PARTS: tl.constexpr,
           FUSION: tl.constexpr) -> None:
    tl.assume(m > 0)
    tl.assume(n > 0)
    tl.assume(ldout > 0)
    PAIR: tl.constexpr = FUSION == "gate" or FUSION == "expert"
    rows = tl.program_id(1) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(0) * TILE_N + tl.arange(0, TILE_N)
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    first, second = tl.zeros((TILE_M, TILE_N), tl.float32), tl.zeros((TILE_M, TILE_N), tl.float32)
    for part in tl.static_range(PARTS):
        at = partial + (part * (2 if PAIR else 1) * m + rows[:, None]) * n + columns[None, :]
        first += tl.load(at, inside)
        if PAIR:
            second += tl.load(at + m * n, inside)
    fuse(first, second, out, extra, extra2, rows, columns, m, n, ldout, inside, FUSION)
