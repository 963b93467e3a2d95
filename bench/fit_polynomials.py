"""Prints the coefficients in codegen/expand/functions.cpp, highest power first. It needs NumPy.

Each fit is minimax, by Lawson's reweighted least squares. Coefficients are rounded to f32 from the lowest
up, and the rest are fitted again after each, so that they make up for its rounding.
"""
import math
from collections.abc import Callable

import numpy as np

Function = Callable[[float], float]


def fit(name: str, span: tuple[float, float], degree: int, variable: Function, target: Function, weight: Function,
        count: int = 600) -> None:
    """Fits target(x) as a polynomial in variable(x). `weight` turns its error into that of the result."""
    low, high = span
    nodes = [low + (high - low) * (1 - math.cos(math.pi * (at + 0.5) / count)) / 2 for at in range(count)]
    base, rest, weights = (np.array([function(x) for x in nodes]) for function in (variable, target, weight))
    coefficients = []
    for first in range(degree + 1):
        matrix = np.stack([base**power * weights for power in range(first, degree + 1)], 1)
        scales = np.abs(matrix).max(0)
        matrix, emphasis = matrix / scales, np.ones(count)
        for _ in range(40):
            roots = np.sqrt(emphasis)
            solution = np.linalg.lstsq(matrix * roots[:, None], rest * weights * roots, rcond=None)[0]
            emphasis *= np.abs(matrix @ solution - rest * weights) + 1e-30
            emphasis /= emphasis.sum()
        coefficients.append(np.float32(solution[0] / scales[0]))
        rest = rest - float(coefficients[-1]) * base**first
    print(f"{name}, error {np.abs(rest * weights).max() * 2**24:.2f} / 2^24:",
          ", ".join(np.format_float_scientific(value) for value in reversed(coefficients)))


def gelu_factor(ratio: float) -> float:
    per_halving = float(np.float32(4 * math.log(2)))
    x = 3 * ratio / (1 - ratio)
    return x * math.erfc(x / math.sqrt(2)) / 2 * math.exp2(2 * x * x / per_halving) / ratio


def sine_factor(turns: float) -> float:
    return math.sin(2 * math.pi * turns) / turns


def main() -> None:
    fit("tanh", (0, 0.625), 4, lambda x: x * x, lambda x: (math.tanh(x) / x - 1) / x / x, lambda x: x**3 / math.tanh(x))
    fit("erf, small", (0, 0.875), 5, lambda x: x * x, lambda x: math.erf(x) / x - 1, lambda x: x / math.erf(x))
    fit("erf, large", (0.875, 4), 6, lambda x: x, lambda x: math.log2(math.erfc(x)),
        lambda x: (math.erfc(x) + 1e-6) * 0.693)
    fit("gelu", (0, 14.2 / 17.2), 8, lambda x: x, gelu_factor, lambda x: 1 / gelu_factor(x), 300)
    fit("exp2", (-0.5, 0.5), 5, lambda x: x, lambda x: math.expm1(x * math.log(2)) / x, lambda x: abs(x) / 2**x)
    fit("log", (-1 / 3, 1 / 3), 8, lambda x: x, lambda x: (math.log1p(x) - x) / x / x, lambda x: abs(x))
    fit("cos2Pi", (0, 0.25), 5, lambda x: x * x, sine_factor, lambda x: 1 / sine_factor(x))


if __name__ == "__main__":
    main()
