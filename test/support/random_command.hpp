// Seeded random Commands with their data, for comparing a kernel with the interpreter byte by
// byte. They use only operations whose every bit is defined. A NaN's payload is not, so NaNs compare as a
// class, and none reaches a bitcast or a hash. Link `roller_random_command`.
//
//     const RandomCommand job = randomCommand(seed);
//     INFO(job.toString());
//     CHECK(job.differenceOn(device, [&](const RuntimeArguments& arguments) { /* launch */ }) == "");
#pragma once

#include <roller/command.hpp>
#include <roller/device.hpp>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace roller::test {

struct RandomCommandOptions {
    int64_t maxElements = 2000;
    int maxSteps = 10;           ///< each is one operation, with the conversions that its operands need
    std::vector<DataType> types; ///< of the tensors and most values; empty for every type
    bool randomNumbers = true;
    bool permuteAndSpread = true;
    bool inPlace = true;
    bool reductionsAndViews = false; ///< sums are of integers, so that their order does not matter
};

struct RandomCommand {
    using Buffers = std::vector<std::vector<std::byte>>;

    struct Tensor {
        Operations::OperationTag tag;
        TensorDescriptor layout;
        size_t buffer;
        size_t byteOffset;
        bool isOutput;
    };

    struct Scalar {
        Operations::OperationTag tag;
        Number value;
    };

    std::shared_ptr<Command> command;
    /// Memory before the launch. All but the inputs' elements holds a canary.
    Buffers buffers;
    std::vector<Tensor> tensors;
    std::vector<Scalar> scalars;

    /// `addresses[i]` is where buffer i lies.
    CommandArguments argumentsAt(std::span<void* const> addresses) const;

    /// Memory after the interpreter has run.
    Buffers expected() const;

    /// Empty if `actual` is as expected, and otherwise the first wrong element or byte.
    std::string difference(Buffers actual) const;

    /// Copies the buffers to the device, calls `launch`, copies them back, and gives the difference.
    std::string differenceOn(Device& device,
                             const std::function<void(const RuntimeArguments&)>& launch) const;

    /// The Command and its arguments.
    std::string toString() const;
};

RandomCommand randomCommand(uint64_t seed, const RandomCommandOptions& options = {});

} // namespace roller::test
