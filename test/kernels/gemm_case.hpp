// One GEMM, run and compared with the host.
#pragma once

#include "support/harness.hpp"

#include <roller/kernels.hpp>

namespace roller::test {

struct GemmCase {
    int64_t m = 1, n = 1, k = 1;
    std::string layout = "TN"; ///< as in BLAS: column-major, with N or T for A and then B
    DataType typeA = DataType::Half, typeB = typeA;
    std::optional<DataType> typeOut;
    double alpha = 1, beta = 0;
    int64_t padding = 0;  ///< added to each leading dimension
    int offset = 0;       ///< of each first element from its allocation
    int64_t batch = 0;    ///< 0 for tensors of rank 2
    bool sharesA = false; ///< a batch stride of 0
    bool isInPlace = false;
    bool isRowMajorOutput = false;
    std::vector<kernels::Epilogue> epilogue;
    std::optional<kernels::BlockScales> scalesA, scalesB;
    bool areScalesShuffled = false;
    CommandParameters parameters;
    bool specialize = true;
    uint64_t seed = 1;

    std::string toString() const;
};

struct GemmResult {
    CompiledKernel kernel;
    std::vector<double> values;
};

/// Checks every element, and that nothing between them was written. With beta = 0, C is full of NaN.
GemmResult check(Harness& harness, const GemmCase& job);

/// A matrix, or a batch of them, whose rows or else whose columns are contiguous.
TensorDescriptor matrixLayout(DataType type, int64_t rows, int64_t columns, bool isRowMajor,
                              int64_t padding = 0, int64_t batch = 0);

} // namespace roller::test
