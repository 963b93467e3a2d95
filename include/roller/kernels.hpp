// Ready-made Commands. Each is a few lines of the short form in lib/kernels/, to copy and change.
#pragma once

#include <roller/command.hpp>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace roller::kernels {

using Operations::OperationTag;

struct Add {
    std::shared_ptr<Command> command;
    OperationTag a, b, sum;
};

/// sum = a + b. Types with no arithmetic of their own add in f32 or i32; a wider `typeOut` of the same kind
/// widens the addition too.
Add add(DataType type, int rank = 1, std::optional<DataType> typeOut = {});

struct Cast {
    std::shared_ptr<Command> command;
    OperationTag x, y;
};

/// y = x, converted. With different strides it is also a transposing copy.
Cast cast(DataType from, DataType to, int rank = 1);

struct DropoutBlock {
    std::shared_ptr<Command> command;
    OperationTag x, bias, residual, y; ///< rows x columns, except that bias has one entry for each column
    OperationTag probability;          ///< Float
    OperationTag seed, offset;         ///< UInt64
};

/// y = dropout(gelu(x + bias)) + residual, computed in f32.
DropoutBlock dropoutBlock(DataType type);

enum class Epilogue : uint8_t { Bias, Relu, Gelu, Silu };

std::string_view toString(Epilogue step);
/// Reads a list such as `bias,gelu`, in any case. Throws RequestError.
std::vector<Epilogue> parseEpilogue(std::string_view list);

/// One scale for each `block` elements along k, as in MX data.
struct BlockScales {
    DataType type = DataType::E8M0;
    int block = 32;
};

struct GemmOptions {
    DataType typeA = DataType::Half;
    DataType typeB = typeA;
    /// Of C, D and the bias. By default A's if it is a float of 16 bits or more, and otherwise the product's.
    std::optional<DataType> typeOut;
    bool batched = false; ///< A, B, C and D have a leading batch axis
    bool alpha = true;    ///< false leaves out alpha
    bool beta = true;     ///< false leaves out beta and C
    std::vector<Epilogue> epilogue;
    std::optional<BlockScales> scalesA, scalesB; ///< either, both or neither
};

/// Tags of what the options leave out are unset.
struct Gemm {
    std::shared_ptr<Command> command;
    OperationTag a, b, c, d;       ///< M x K, K x N, M x N, M x N; a layout is only a choice of strides
    OperationTag bias;             ///< N
    OperationTag alpha, beta;      ///< Double for f64, Int32 from i8 to an integer, and otherwise Float
    OperationTag aScales, bScales; ///< M x ceil(K / block) and ceil(K / block) x N
};

/// D = epilogue(alpha * A * B + beta * C). When beta is zero, C is not read and need not be set.
Gemm gemm(const GemmOptions& options);

} // namespace roller::kernels
