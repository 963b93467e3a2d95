"""Triton's kernels for the jobs that roller is compared on. build.py holds their configurations."""
import triton
import triton.language as tl


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def cast(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    tl.store(out + at, tl.load(x + at, inside).to(out.dtype.element_ty), inside)


@triton.jit
def transpose(x: tl.tensor, out: tl.tensor, n: tl.tensor, TILE: tl.constexpr) -> None:
    """Of an n by n matrix."""
    tl.assume(n > 0)
    rows = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    inside = (rows < n) & (columns < n)
    tl.store(out + rows * n + columns, tl.load(x + columns * n + rows, inside), inside)


@triton.jit
def dropout(x: tl.tensor, bias: tl.tensor, residual: tl.tensor, out: tl.tensor, n: tl.tensor, seed: tl.tensor,
            threshold: tl.tensor, scale: tl.tensor, BLOCK: tl.constexpr) -> None:
    """dropout(gelu(x + bias)) + residual on rows of n. One Philox call serves four elements."""
    tl.assume(n > 0)
    row, first = tl.program_id(1) * n, tl.program_id(0) * BLOCK
    column = first + tl.arange(0, BLOCK)
    inside = column < n
    value = tl.load(x + row + column, inside).to(tl.float32) + tl.load(bias + column, inside).to(tl.float32)
    value = 0.5 * value * (1 + tl.erf(value * 0.7071067811865476))
    # Two calls a lane give the eight elements that the lane loaded, so no data moves between lanes.
    r0, r1, r2, r3 = tl.randint4x(seed, (row + first) // 4 + tl.arange(0, BLOCK // 4))
    bits = tl.interleave(tl.interleave(r0, r2), tl.interleave(r1, r3))
    value = tl.where(bits.to(tl.uint32) >= threshold, value * scale, 0.0)
    value += tl.load(residual + row + column, inside).to(tl.float32)
    tl.store(out + row + column, value.to(out.dtype.element_ty), inside)


@triton.jit
def gemm(x: tl.tensor, w: tl.tensor, out: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor, ldx: tl.tensor,
         ldw: tl.tensor, ldout: tl.tensor, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
         MASKED: tl.constexpr) -> None:
    """out[m, n] = x[m, k] · w[n, k]ᵀ, all row-major: BLAS's TN. Without MASKED, tiles must divide the sizes."""
    tl.assume(ldx > 0)
    tl.assume(ldw > 0)
    tl.assume(ldout > 0)
    tl.assume(m > 0)
    tl.assume(n > 0)
    tl.assume(k > 0)
    # Workgroups go down bands of four tiles, so that neighbours share both operands in L2.
    band, within = tl.program_id(0) // (4 * tl.cdiv(n, TILE_N)), tl.program_id(0) % (4 * tl.cdiv(n, TILE_N))
    height = tl.minimum(tl.cdiv(m, TILE_M) - 4 * band, 4)
    tile_row, tile_column = 4 * band + within % height, within // height
    tl.assume(tile_row >= 0)
    tl.assume(tile_column >= 0)
    rows = tile_row * TILE_M + tl.arange(0, TILE_M)
    columns = tile_column * TILE_N + tl.arange(0, TILE_N)
    depth = tl.arange(0, TILE_K)

    left = x + rows[:, None] * ldx + depth[None, :]
    right = w + columns[None, :] * ldw + depth[:, None]
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for step in range(0, tl.cdiv(k, TILE_K)):
        if MASKED:
            remains = depth < k - step * TILE_K
            a = tl.load(left, (rows < m)[:, None] & remains[None, :], 0.0)
            b = tl.load(right, (columns < n)[None, :] & remains[:, None], 0.0)
        else:
            a, b = tl.load(left), tl.load(right)
        total = tl.dot(a, b, total)
        left += TILE_K
        right += TILE_K

    inside = (rows < m)[:, None] & (columns < n)[None, :] if MASKED else None
    tl.store(out + rows[:, None] * ldout + columns[None, :], total.to(out.dtype.element_ty), inside)


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    """One row of at most BLOCK columns to a workgroup."""
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * n + column, column < n
    value = tl.load(x + at, inside, float("-inf")).to(tl.float32)
    power = tl.exp(value - tl.max(value, 0))
    tl.store(out + at, (power / tl.sum(power, 0)).to(out.dtype.element_ty), inside)


@triton.jit
def gemm_mxfp4(x: tl.tensor, x_scales: tl.tensor, w: tl.tensor, w_scales: tl.tensor, out: tl.tensor, n: tl.tensor,
               k: tl.tensor, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr) -> None:
    """As gemm, on packed rows of FP4 with one E8M0 scale for 32. The grid is rows by columns of whole tiles."""
    tl.assume(k > 0)
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for step in range(0, k // TILE_K):
        pairs = step * (TILE_K // 2) + tl.arange(0, TILE_K // 2)
        blocks = step * (TILE_K // 32) + tl.arange(0, TILE_K // 32)
        a = tl.load(x + rows[:, None] * tl.multiple_of(k // 2, 16) + pairs[None, :])
        b = tl.load(w + columns[None, :] * tl.multiple_of(k // 2, 16) + pairs[:, None])
        a_scales = tl.load(x_scales + rows[:, None] * tl.multiple_of(k // 32, 4) + blocks[None, :])
        b_scales = tl.load(w_scales + columns[:, None] * tl.multiple_of(k // 32, 4) + blocks[None, :])
        total = tl.dot_scaled(a, a_scales, "e2m1", b, b_scales, "e2m1", total)
    tl.store(out + rows[:, None] * n + columns[None, :], total.to(out.dtype.element_ty))


@triton.jit
def attention(q: tl.tensor, key: tl.tensor, value: tl.tensor, out: tl.tensor, n: tl.tensor, scale: tl.tensor,
              TILE_M: tl.constexpr, TILE_N: tl.constexpr, DIM: tl.constexpr) -> None:
    """Forward, not causal, over n positions that the tiles divide. The grid is tiles of queries by heads."""
    tl.assume(n > 0)
    head, dim = tl.program_id(1) * n * DIM, tl.arange(0, DIM)
    queries = head + (tl.program_id(0) * TILE_M + tl.arange(0, TILE_M))[:, None] * DIM + dim[None, :]
    query = tl.load(q + queries)
    largest = tl.full((TILE_M,), float("-inf"), tl.float32)
    denominator = tl.zeros((TILE_M,), tl.float32)
    total = tl.zeros((TILE_M, DIM), tl.float32)
    for first in range(0, n, TILE_N):
        keys = head + (first + tl.arange(0, TILE_N)) * DIM
        scores = tl.dot(query, tl.load(key + keys[None, :] + dim[:, None])) * (scale * 1.4426950408889634)
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_largest[:, None]), tl.exp2(largest - new_largest)
        denominator = denominator * decay + tl.sum(weights, 1)
        values = tl.load(value + keys[:, None] + dim[None, :])
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
        largest = new_largest
    tl.store(out + queries, (total / denominator[:, None]).to(out.dtype.element_ty))
