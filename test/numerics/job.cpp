#include "job.hpp"

#include "lib/integers.hpp"

#include <roller/elements.hpp>

#include <algorithm>
#include <cmath>
#include <random>

namespace roller::test {

Job::Job() {
    job_.command = command();
}

void Job::place(Operations::OperationTag tag, const TensorDescriptor& layout, size_t byteOffset,
                bool isOutput) {
    job_.tensors.push_back({tag, layout, job_.buffers.size(), byteOffset, isOutput});
    job_.buffers.emplace_back(byteOffset + layout.totalAllocatedBytes(), std::byte{0xA5});
}

CommandValue Job::tensor(DataType type, const Codes& codes) {
    return tensor({type, {codes.size()}}, codes);
}

CommandValue Job::tensor(const TensorDescriptor& layout, const Codes& codes, size_t byteOffset) {
    const CommandValue value = input("", layout.dataType(), layout.rank());
    place(value, layout, byteOffset, false);
    std::byte* first = job_.buffers.back().data() + byteOffset;
    for (int64_t at = 0; at < std::ssize(codes); ++at)
        writeBits(layout.dataType(), first, layout.offsetOf(at), codes[at]);
    return value;
}

CommandValue Job::argument(DataType type, uint64_t code) {
    const CommandValue value = scalar("", type);
    job_.scalars.push_back({value, {type, code & valueMask(type)}});
    return value;
}

void Job::keep(const CommandValue& value) {
    keep(value, {value.type(), job_.tensors.at(0).layout.sizes()});
}

void Job::keep(const CommandValue& value, const TensorDescriptor& layout, size_t byteOffset) {
    place(output("", layout.dataType(), value, layout.rank()), layout, byteOffset, true);
}

void Job::keepInPlace(const CommandValue& value) {
    RandomCommand::Tensor same = job_.tensors.at(0);
    same.tag = output("", same.layout.dataType(), value);
    same.isOutput = true;
    job_.tensors.push_back(same);
}

std::vector<Codes> Job::run(Harness& harness, const CommandParameters& parameters) {
    Device& device = harness.device();
    std::vector<std::shared_ptr<void>> memory;
    std::vector<void*> addresses;
    for (const std::vector<std::byte>& buffer : job_.buffers) {
        addresses.push_back(memory.emplace_back(device.allocate(buffer.size())).get());
        device.copyToDevice(addresses.back(), buffer.data(), buffer.size());
    }
    harness.run(*command(), job_.argumentsAt(addresses), parameters);

    std::vector<Codes> results;
    for (const auto& [tag, layout, buffer, byteOffset, isOutput] : job_.tensors) {
        if (!isOutput)
            continue;
        std::vector<std::byte> bytes(job_.buffers[buffer].size());
        device.copyToHost(bytes.data(), addresses[buffer], bytes.size());
        const std::byte* first = bytes.data() + byteOffset;
        int64_t at = 0;
        for (uint64_t& code : results.emplace_back(layout.totalLogicalElements()))
            code = readBits(layout.dataType(), first, layout.offsetOf(at++));
    }
    return results;
}

void Job::check(Harness& harness, bool specialize) {
    INFO(toString(harness.device().target()) << '\n' << job_.toString());
    CHECK_THAT(job_.differenceOn(harness.device(),
                                 [&](const RuntimeArguments& arguments) {
                                     harness.run(*command(), arguments, {}, specialize);
                                 }),
               Catch::Matchers::Equals(""));
}

Codes everyCode(DataType type) {
    Codes codes(std::max(256, 1 << bitsOf(type)));
    for (uint64_t at = 0; at < codes.size(); ++at)
        codes[at] = at & lowBits(bitsOf(type));
    return codes;
}

Codes awkwardCodes(DataType type, size_t randomCount, uint64_t seed) {
    std::mt19937_64 random(seed);
    const int bits = bitsOf(type);
    Codes codes;
    const auto around = [&](uint64_t code) {
        for (uint64_t near : {code - 1, code, code + 1})
            codes.insert(codes.end(), {near, isFloat(type) ? near ^ formatOf(type).signMask() : 0 - near});
    };
    around(0);
    for (int bit = 0; bit < bits; ++bit) {
        around(uint64_t{1} << bit);
        around(fromDouble(type, std::ldexp(1, bit)));
    }
    for (double edge : {HUGE_VAL, std::nan(""), 0x1p63, 0x1p64})
        around(fromDouble(type, edge));
    for (const FloatFormat& format : floatFormats)
        for (uint64_t draw = 0; format.bits() < bits && draw < 128; ++draw) {
            const uint64_t code = draw < 4   ? draw
                                  : draw < 8 ? format.largestCode - draw % 4
                                             : random() % format.largestCode;
            const double value = decodeFloat(format, code);
            const double step = code == format.largestCode ? value - decodeFloat(format, code - 1)
                                                           : decodeFloat(format, code + 1) - value;
            around(fromDouble(type, value + step / 2));
        }
    for (size_t at = 0; at < randomCount || codes.size() % 64 != 0; ++at) {
        const uint64_t code = random();
        codes.push_back(isFloat(type) ? code : code >> (64 - bits + random() % bits));
    }
    for (uint64_t& code : codes)
        code &= lowBits(bits);
    return codes;
}

Codes shuffled(Codes codes, uint64_t seed) {
    std::ranges::shuffle(codes, std::mt19937_64(seed));
    return codes;
}

} // namespace roller::test
