"""Triton's kernels for the jobs of bench/layers/. Every size is a constant, which is Triton's best case."""
import triton
import triton.language as tl


@triton.jit
def load(pointers: tl.tensor, inside: tl.tensor, other: tl.constexpr, WHOLE: tl.constexpr) -> tl.tensor:
    return tl.load(pointers) if WHOLE else tl.load(pointers, inside, other)


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, N: tl.constexpr, BLOCK: tl.constexpr) -> None:
    """A workgroup for each row. One longer than BLOCK is read twice."""
    x, y, column = x + tl.program_id(0) * N, y + tl.program_id(0) * N, tl.arange(0, BLOCK)
    if N <= BLOCK:
        value = load(x + column, column < N, float("-inf"), N == BLOCK).to(tl.float32)
        power = tl.exp(value - tl.max(value, 0))
        tl.store(y + column, power * (1 / tl.sum(power, 0)), column < N)
    else:
        largest, total = tl.full((), float("-inf"), tl.float32), tl.zeros((BLOCK,), tl.float32)
        for first in tl.range(0, N, BLOCK, num_stages=2):
            value = load(x + first + column, first + column < N, float("-inf"), N % BLOCK == 0).to(tl.float32)
            new_largest = tl.maximum(largest, tl.max(value, 0))
            total = total * tl.exp(largest - new_largest) + tl.exp(value - new_largest)
            largest = new_largest
        factor = 1 / tl.sum(total, 0)
        for first in tl.range(0, N, BLOCK, num_stages=2):
            value = load(x + first + column, first + column < N, 0.0, N % BLOCK == 0).to(tl.float32)
            tl.store(y + first + column, tl.exp(value - largest) * factor, first + column < N)


@triton.jit
def norm(x: tl.tensor, weight: tl.tensor, bias: tl.tensor, y: tl.tensor, N: tl.constexpr, BLOCK: tl.constexpr,
         CENTRED: tl.constexpr) -> None:
    """RMSNorm, or LayerNorm if CENTRED. A row longer than BLOCK is read twice."""
    x, y, column = x + tl.program_id(0) * N, y + tl.program_id(0) * N, tl.arange(0, BLOCK)
    WHOLE: tl.constexpr = N % BLOCK == 0
    mean = 0.0
    if N <= BLOCK:
        value = load(x + column, column < N, 0.0, WHOLE).to(tl.float32)
        if CENTRED:
            value = tl.where(column < N, value - tl.sum(value, 0) / N, 0.0)
        variance = tl.sum(value * value, 0) / N
    else:
        total, squares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
        for first in tl.range(0, N, BLOCK, num_stages=2):
            value = load(x + first + column, first + column < N, 0.0, WHOLE).to(tl.float32)
            total, squares = total + value, squares + value * value
        if CENTRED:
            mean = tl.sum(total, 0) / N
        variance = tl.sum(squares, 0) / N - mean * mean
    factor = tl.rsqrt(variance + 1e-5)
    for first in tl.range(0, N, BLOCK, num_stages=2):
        at = first + column
        result = value if N <= BLOCK else load(x + at, at < N, 0.0, WHOLE).to(tl.float32) - mean
        result *= factor * load(weight + at, at < N, 0.0, WHOLE).to(tl.float32)
        if CENTRED:
            result += load(bias + at, at < N, 0.0, WHOLE).to(tl.float32)
        tl.store(y + at, result, at < N)


@triton.jit
def store_mx(value: tl.tensor, y: tl.tensor, y_scales: tl.tensor, first: tl.tensor, end: tl.tensor,
             BLOCK: tl.constexpr, FP4: tl.constexpr, STOCHASTIC: tl.constexpr) -> None:
    """The elements from `first` up to `end` of a dense tensor, by the OCP rule. Only FP4 can be STOCHASTIC."""
    blocks = tl.reshape(value, (BLOCK // 32, 32))
    code = tl.maximum((tl.max(tl.abs(blocks), 1).to(tl.int32, bitcast=True) >> 23) - (2 if FP4 else 8), 0)
    at = first // 32 + tl.arange(0, BLOCK // 32)
    tl.store(y_scales + at, code.to(tl.uint8), at < end // 32)
    value = tl.reshape(blocks * ((254 - code) << 23).to(tl.float32, bitcast=True)[:, None], (BLOCK,))
    if FP4:
        magnitude = tl.minimum(tl.abs(value), 6.0)
        binade = tl.maximum(magnitude.to(tl.int32, bitcast=True) & 0x7f800000, 0x3f800000)
        steps = magnitude * (0x7f800000 - binade).to(tl.float32, bitcast=True)
        if STOCHASTIC:
            r0, r1, r2, r3 = tl.randint4x(0, first // 4 + tl.arange(0, BLOCK // 4))
            random = tl.interleave(tl.interleave(r0, r2), tl.interleave(r1, r3)).to(tl.uint32)
            fraction = ((steps - tl.floor(steps)) * 4294967296.0).to(tl.uint32)
            rounded = steps.to(tl.int32) + (fraction > ~random).to(tl.int32)
        else:
            rounded = (steps + 8388608.0).to(tl.int32, bitcast=True) & 7
        codes = (value.to(tl.int32, bitcast=True) >> 28 & 8) | (((binade - 0x3f800000) >> 22) + rounded)
        low, high = tl.split(tl.reshape(codes, (BLOCK // 2, 2)))
        pairs = tl.multiple_of(first // 2, 16) + tl.arange(0, BLOCK // 2)
        tl.store(y + pairs, (low | high << 4).to(tl.uint8), pairs < tl.multiple_of(end // 2, 16))
    else:
        place = first + tl.arange(0, BLOCK)
        tl.store(y + place, tl.clamp(value, -448.0, 448.0).to(y.dtype.element_ty), place < end)


@triton.jit
def quantize(x: tl.tensor, y: tl.tensor, y_scales: tl.tensor, COUNT: tl.constexpr, BLOCK: tl.constexpr,
             FP4: tl.constexpr, STOCHASTIC: tl.constexpr) -> None:
    """Rows are whole blocks, so the matrix is one long row."""
    first = tl.program_id(0) * BLOCK
    at = first + tl.arange(0, BLOCK)
    value = load(x + at, at < COUNT, 0.0, COUNT % BLOCK == 0).to(tl.float32)
    store_mx(value, y, y_scales, first, tl.full((), COUNT, tl.int32), BLOCK, FP4, STOCHASTIC)


@triton.jit
def add_norm(x: tl.tensor, residual: tl.tensor, weight: tl.tensor, y: tl.tensor, sum: tl.tensor, y_scales: tl.tensor,
             N: tl.constexpr, BLOCK: tl.constexpr, TOP: tl.constexpr) -> None:
    """To MXFP4 if TOP, the largest element, is 6; and otherwise to FP8 with a scale for the row."""
    first, column = tl.program_id(0) * N, tl.arange(0, BLOCK)
    at, inside = first + column, column < N
    total = load(x + at, inside, 0.0, N == BLOCK) + load(residual + at, inside, 0.0, N == BLOCK)
    tl.store(sum + at, total, inside)
    value = total.to(tl.float32)
    factor = tl.rsqrt(tl.sum(value * value, 0) / N + 1e-5)
    value *= load(weight + column, inside, 0.0, N == BLOCK).to(tl.float32)
    if TOP == 6:
        store_mx(value * factor, y, y_scales, first, first + N, BLOCK, True, False)
    else:
        largest = tl.maximum(tl.max(tl.abs(value), 0), 1e-30)
        tl.store(y_scales + tl.program_id(0), largest * factor / TOP)
        tl.store(y + at, (value * (TOP / largest)).to(y.dtype.element_ty), inside)


@triton.jit
def conv(x: tl.tensor, w: tl.tensor, bias: tl.tensor, residual: tl.tensor, y: tl.tensor, PIXELS: tl.constexpr,
         C: tl.constexpr, SIDE: tl.constexpr, SIDE_OUT: tl.constexpr, K: tl.constexpr, R: tl.constexpr,
         STRIDE: tl.constexpr, FUSED: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
         STEP: tl.constexpr) -> None:
    """An implicit GEMM on square NHWC images and filters, padded by R // 2. COLUMNS divides K."""
    DEPTH: tl.constexpr = R * R * C
    pixel = tl.program_id(0) // (K // COLUMNS) * ROWS + tl.arange(0, ROWS)
    channel = tl.program_id(0) % (K // COLUMNS) * COLUMNS + tl.arange(0, COLUMNS)
    wrapped = pixel if PIXELS % ROWS == 0 else pixel % PIXELS
    top, left = wrapped // SIDE_OUT % SIDE_OUT * STRIDE - R // 2, wrapped % SIDE_OUT * STRIDE - R // 2
    corner = ((wrapped // (SIDE_OUT * SIDE_OUT) * SIDE + top) * SIDE + left) * C
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, DEPTH, STEP):
        depth = first + tl.arange(0, STEP)
        if C % STEP == 0:
            tap, c = first // C, (first % C // STEP * STEP + tl.arange(0, STEP))[None, :]
        else:
            tap, c = depth[None, :] // C, depth[None, :] % C
        row, column = top[:, None] + tap // R, left[:, None] + tap % R
        inside = (row.to(tl.uint32) < SIDE) & (column.to(tl.uint32) < SIDE)
        if DEPTH % STEP != 0:
            inside &= tap < R * R
        a = tl.load(x + (corner[:, None] + (tap // R * SIDE + tap % R) * C + c), inside, 0.0)
        b = load(w + channel[None, :] * DEPTH + depth[:, None], depth[:, None] < DEPTH, 0.0, DEPTH % STEP == 0)
        total = tl.dot(a, b, total)
    at, stored = pixel[:, None] * K + channel[None, :], pixel[:, None] < PIXELS
    if FUSED:
        total += tl.load(bias + channel).to(tl.float32)[None, :]
        total = tl.maximum(total + load(residual + at, stored, 0.0, PIXELS % ROWS == 0).to(tl.float32), 0.0)
    tl.store(y + at, total, stored)


@triton.jit
def attend(query: tl.tensor, k: tl.tensor, v: tl.tensor, largest: tl.tensor, divisor: tl.tensor, total: tl.tensor,
           rows: tl.tensor, begin: tl.tensor, end: tl.tensor, DIM: tl.constexpr, KEYS: tl.constexpr,
           MASKED: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    SCALE: tl.constexpr = 1.4426950408889634 / DIM ** 0.5
    dim = tl.arange(0, DIM)
    for first in range(begin, end, KEYS):
        tl.assume(first >= 0)
        keys = tl.multiple_of(first, KEYS) + tl.arange(0, KEYS)
        scores = tl.dot(query, tl.load(k + keys[None, :] * DIM + dim[:, None]))
        if MASKED:
            scores = tl.where(keys[None, :] <= rows[:, None], scores, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1) * SCALE)
        weights, decay = tl.exp2(scores * SCALE - new_largest[:, None]), tl.exp2(largest - new_largest)
        divisor = divisor * decay + tl.sum(weights, 1)
        values = tl.load(v + keys[:, None] * DIM + dim[None, :])
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
        largest = new_largest
    return largest, divisor, total


@triton.jit
def attention(q: tl.tensor, k: tl.tensor, v: tl.tensor, o: tl.tensor, SEQ: tl.constexpr, DIM: tl.constexpr,
              GROUP: tl.constexpr, CAUSAL: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
              HEADS_FIRST: tl.constexpr) -> None:
    """The grid is heads by tiles of queries, or the reverse. The tiles divide SEQ, and the longest start first."""
    head, tile = tl.program_id(0 if HEADS_FIRST else 1), SEQ // QUERIES - 1 - tl.program_id(1 if HEADS_FIRST else 0)
    tl.assume(tile >= 0)
    rows = tile * QUERIES + tl.arange(0, QUERIES)
    at = head * SEQ * DIM + rows[:, None] * DIM + tl.arange(0, DIM)[None, :]
    query, k, v = tl.load(q + at), k + head // GROUP * SEQ * DIM, v + head // GROUP * SEQ * DIM
    largest, divisor = tl.full((QUERIES,), float("-inf"), tl.float32), tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, DIM), tl.float32)
    largest, divisor, total = attend(query, k, v, largest, divisor, total, rows, 0, tile * QUERIES if CAUSAL else SEQ,
                                     DIM, KEYS, False)
    if CAUSAL:
        largest, divisor, total = attend(query, k, v, largest, divisor, total, rows, tile * QUERIES,
                                         (tile + 1) * QUERIES, DIM, KEYS, True)
    tl.store(o + at, total * (1 / divisor)[:, None])
