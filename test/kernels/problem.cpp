#include "kernels/problem.hpp"

#include "support/catch.hpp"
#include "support/seeds.hpp"

#include <roller/elements.hpp>
#include <roller/interpreter.hpp>

#include <cmath>

namespace roller::test {

using Operations::OperationTag;

Problem::Problem(Harness& harness, std::shared_ptr<Command> command)
    : harness_(harness), command_(std::move(command)), scalars_(command_->createArguments()) {}

void Problem::input(OperationTag tag, const Dimensions& sizes, const Dimensions& strides, int largest) {
    Tensor& tensor = tensors_.emplace_back(Tensor{{tag}, {command_->typeOf(tag), sizes, strides}});
    Dice dice(tensors_.size());
    tensor.values.resize(tensor.layout.totalLogicalElements());
    for (double& value : tensor.values)
        value = dice.between(isSigned(tensor.layout.dataType()) ? -largest : 0, largest);
}

void Problem::inputOf(OperationTag tag, const TensorDescriptor& layout, std::vector<double> values) {
    tensors_.push_back({{tag}, layout, std::move(values)});
}

void Problem::output(OperationTag tag, const Dimensions& sizes, const Dimensions& strides) {
    tensors_.push_back({{tag}, {command_->typeOf(tag), sizes, strides}, {}, true});
}

void Problem::outputOver(OperationTag tag, OperationTag input) {
    for (Tensor& tensor : tensors_)
        if (tensor.tags[0] == input) {
            tensor.tags.push_back(tag);
            tensor.isOutput = true;
        }
}

void Problem::scalar(OperationTag tag, Number value) {
    scalars_.setScalar(tag, value);
}

CompiledKernel Problem::check(const CommandParameters& parameters, bool specialize, double tolerance) {
    CommandArguments onHost = scalars_, onDevice = scalars_;
    std::vector<std::vector<std::byte>> memory;
    std::vector<DeviceTensor> deviceTensors;
    for (const Tensor& tensor : tensors_) {
        std::byte* bytes = memory.emplace_back(tensor.layout.totalAllocatedBytes()).data();
        if (!tensor.values.empty())
            writeTensor(tensor.layout, bytes, tensor.values);
        deviceTensors.emplace_back(harness_.device(), tensor.layout, tensor.values);
        for (OperationTag tag : tensor.tags) {
            onHost.setTensor(tag, tensor.layout, bytes);
            deviceTensors.back().bind(onDevice, tag);
        }
    }
    interpret(*command_, onHost);
    CompiledKernel kernel = harness_.run(*command_, onDevice, parameters, specialize);

    for (size_t number = 0; number < tensors_.size(); ++number) {
        if (!tensors_[number].isOutput)
            continue;
        const std::vector<double> expected = readTensor(tensors_[number].layout, memory[number].data());
        const std::vector<double> actual = deviceTensors[number].values();
        size_t at = 0;
        while (at < actual.size() &&
               (actual[at] == expected[at] ||
                std::abs(actual[at] - expected[at]) <= tolerance * std::max(1.0, std::abs(expected[at]))))
            ++at;
        if (at < actual.size())
            FAIL_CHECK(toString(harness_.device().target())
                       << ", " << kernel.plan() << ": element " << at << " of tensor " << number << " is "
                       << actual[at] << ", not " << expected[at]);
        else
            SUCCEED();
    }
    return kernel;
}

} // namespace roller::test
