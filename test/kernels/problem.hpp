// Any Command on the device beside the interpreter. Inputs are small integers, so that sums are exact in any
// order.
#pragma once

#include "support/harness.hpp"

namespace roller::test {

class Problem {
public:
    Problem(Harness& harness, std::shared_ptr<Command> command);

    /// With values from -`largest` to `largest`.
    void input(Operations::OperationTag tag, const Dimensions& sizes, const Dimensions& strides = {},
               int largest = 2);
    void inputOf(Operations::OperationTag tag, const TensorDescriptor& layout, std::vector<double> values);
    void output(Operations::OperationTag tag, const Dimensions& sizes, const Dimensions& strides = {});
    /// The output overwrites the input.
    void outputOver(Operations::OperationTag tag, Operations::OperationTag input);
    void scalar(Operations::OperationTag tag, Number value);

    /// Runs both. The outputs may differ by `tolerance` times the larger of 1 and their size.
    CompiledKernel check(const CommandParameters& parameters = {}, bool specialize = true,
                         double tolerance = 0);

private:
    struct Tensor {
        std::vector<Operations::OperationTag> tags;
        TensorDescriptor layout;
        std::vector<double> values;
        bool isOutput = false;
    };

    Harness& harness_;
    std::shared_ptr<Command> command_;
    std::vector<Tensor> tensors_;
    CommandArguments scalars_;
};

} // namespace roller::test
