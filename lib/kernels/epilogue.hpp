// What follows the product in the ready-made GEMM and convolution.
#pragma once

#include <roller/kernels.hpp>

namespace roller::kernels {

DataType defaultOutputType(const CommandValue& operand, const CommandValue& product);

/// The product in the type that the epilogue computes in.
CommandValue startEpilogue(const CommandValue& product, DataType out);

/// Declares the bias and the residual, of type `out`, if a step needs them. `biasAxis` counts from the last.
CommandValue applyEpilogue(CommandBuilder& build, CommandValue value, const std::vector<Epilogue>& steps,
                           DataType out, int biasAxis, OperationTag& bias, OperationTag& residual);

} // namespace roller::kernels
