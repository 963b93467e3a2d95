// Products of dense row-major matrices of doubles.
#pragma once

#include <cstdint>
#include <span>

namespace roller {

struct MatrixProduct {
    const double* a; ///< m x k
    const double* b; ///< k x n
    double* sum;     ///< m x n, all zeros at first
};

/// Each element adds its products in order of k, so the bits depend on neither the processor nor the threads.
void multiplyMatrices(std::span<const MatrixProduct> batch, int64_t m, int64_t n, int64_t k);

} // namespace roller
