// Running a RandomCommand and comparing its results.
#include "support/random_command.hpp"

#include <roller/elements.hpp>
#include <roller/interpreter.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace roller::test {

CommandArguments RandomCommand::argumentsAt(std::span<void* const> addresses) const {
    CommandArguments arguments = command->createArguments();
    for (const Tensor& tensor : tensors)
        arguments.setTensor(tensor.tag, tensor.layout,
                            static_cast<std::byte*>(addresses[tensor.buffer]) + tensor.byteOffset);
    for (const Scalar& scalar : scalars)
        arguments.setScalar(scalar.tag, scalar.value);
    return arguments;
}

RandomCommand::Buffers RandomCommand::expected() const {
    Buffers memory = buffers;
    std::vector<void*> addresses(memory.size());
    std::ranges::transform(memory, addresses.begin(), [](auto& buffer) { return buffer.data(); });
    interpret(*command, argumentsAt(addresses));
    return memory;
}

std::string RandomCommand::difference(Buffers actual) const {
    const Buffers wanted = expected();
    std::ostringstream text;
    for (const Tensor& tensor : tensors) {
        if (actual[tensor.buffer] == wanted[tensor.buffer])
            continue;
        const DataType type = tensor.layout.dataType();
        const std::byte* right = wanted[tensor.buffer].data() + tensor.byteOffset;
        std::byte* found = actual[tensor.buffer].data() + tensor.byteOffset;
        for (int64_t i = 0; tensor.isOutput && i < static_cast<int64_t>(tensor.layout.totalLogicalElements());
             ++i) {
            const int64_t offset = tensor.layout.offsetOf(i);
            if (readBits(type, found, offset) == readBits(type, right, offset))
                continue;
            if (std::isnan(readElement(type, found, offset)) &&
                std::isnan(readElement(type, right, offset))) {
                writeBits(type, found, offset, readBits(type, right, offset));
                continue;
            }
            text << "element " << i << " of " << tensor.tag << " is " << readElement(type, found, offset)
                 << std::hex << " (0x" << readBits(type, found, offset) << "), not "
                 << readElement(type, right, offset) << " (0x" << readBits(type, right, offset) << ")";
            return text.str();
        }
    }
    for (size_t i = 0; i < wanted.size(); ++i)
        if (actual[i] != wanted[i]) {
            text << "byte " << std::ranges::mismatch(actual[i], wanted[i]).in1 - actual[i].begin()
                 << " of buffer " << i << " was changed outside any output element";
            break;
        }
    return text.str();
}

std::string RandomCommand::differenceOn(Device& device,
                                        const std::function<void(const RuntimeArguments&)>& launch) const {
    std::vector<std::shared_ptr<void>> allocations;
    std::vector<void*> addresses;
    for (const std::vector<std::byte>& buffer : buffers) {
        addresses.push_back(allocations.emplace_back(device.allocate(buffer.size())).get());
        device.copyToDevice(addresses.back(), buffer.data(), buffer.size());
    }
    launch(argumentsAt(addresses));
    Buffers actual = buffers;
    for (size_t i = 0; i < actual.size(); ++i)
        device.copyToHost(actual[i].data(), addresses[i], actual[i].size());
    return difference(std::move(actual));
}

std::string RandomCommand::toString() const {
    std::ostringstream text;
    text << command->toString();
    for (const Tensor& tensor : tensors) {
        text << tensor.tag << ": buffer " << tensor.buffer << " + " << tensor.byteOffset
             << " bytes, size:stride";
        for (int axis = 0; axis < tensor.layout.rank(); ++axis)
            text << ' ' << tensor.layout.sizes()[axis] << ':' << tensor.layout.strides()[axis];
        text << '\n';
    }
    for (const Scalar& scalar : scalars)
        text << scalar.tag << ": bits 0x" << std::hex << scalar.value.bits << std::dec << '\n';
    return text.str();
}

} // namespace roller::test
