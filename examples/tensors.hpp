// For the examples: the same tensors on the host and on the default device, to hold a kernel against the
// interpreter.
#pragma once

#include <roller/roller.hpp>

#include <cmath>
#include <iostream>

class Tensors {
public:
    explicit Tensors(std::shared_ptr<roller::Command> command)
        : command_(std::move(command)), onHost_(command_->createArguments()), onDevice_(onHost_) {}

    /// Fills the tensor with values from -1 to 1. Add the output last.
    void add(roller::Operations::OperationTag tag, const roller::Dimensions& sizes,
             const roller::Dimensions& strides = {}) {
        const roller::TensorDescriptor layout(command_->typeOf(tag), sizes, strides);
        std::vector<double> values(layout.totalAllocatedElements());
        for (double& value : values)
            value = std::sin(std::pow(++count_, 1.5));
        auto& bytes = hostMemory_.emplace_back(roller::fromDoubles(layout.dataType(), values));
        void* copy = deviceMemory_.emplace_back(device_->allocate(bytes.size())).get();
        device_->copyToDevice(copy, bytes.data(), bytes.size());
        onHost_.setTensor(tag, layout, bytes.data());
        onDevice_.setTensor(tag, layout, copy);
        outputType_ = layout.dataType();
    }

    /// Runs the kernel and the interpreter, and tells whether their outputs are within `tolerance`.
    bool agree(double tolerance) {
        roller::CommandKernel kernel(command_);
        kernel.launchKernel(onDevice_);
        roller::interpret(*command_, onHost_);

        std::vector<std::byte> result(hostMemory_.back().size());
        device_->copyToHost(result.data(), deviceMemory_.back().get(), result.size());
        const size_t count = result.size() * 8 / roller::bitsOf(outputType_);
        const std::vector<double> actual = roller::toDoubles(outputType_, result.data(), count);
        const std::vector<double> expected = roller::toDoubles(outputType_, hostMemory_.back().data(), count);
        size_t right = 0;
        for (size_t at = 0; at < count; ++at)
            right += std::abs(actual[at] - expected[at]) <= tolerance ? 1 : 0;
        std::cout << kernel.prepare(onDevice_).plan() << "; " << right << " of " << count
                  << " elements agree\n";
        return right == count;
    }

private:
    std::shared_ptr<roller::Command> command_;
    roller::CommandArguments onHost_, onDevice_;
    std::shared_ptr<roller::Device> device_ = roller::defaultDevice();
    std::vector<std::vector<std::byte>> hostMemory_;
    std::vector<std::shared_ptr<void>> deviceMemory_;
    roller::DataType outputType_{};
    double count_ = 0;
};
