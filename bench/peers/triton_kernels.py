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
