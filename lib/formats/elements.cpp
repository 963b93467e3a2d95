// Elements are packed from bit 0 of the first byte up, so one of 6 bits may straddle two bytes.
#include <roller/elements.hpp>

#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

#include <bit>
#include <cstring>

namespace roller {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The bytes that hold an element, and no others.
struct Place {
    Place(DataType type, int64_t offset) {
        const int bits = bitsOf(type);
        firstByte = offset * bits >> 3;
        shift = static_cast<int>(offset * bits & 7);
        bytes = (shift + bits + 7) / 8;
        mask = ~uint64_t{0} >> (64 - bits) << shift;
    }
    uint64_t read(const void* data) const {
        const auto* first = static_cast<const uint8_t*>(data) + firstByte;
        uint64_t word = 0;
        for (int i = 0; i < bytes; ++i)
            word |= uint64_t{first[i]} << (8 * i);
        return word;
    }

    int64_t firstByte;
    int shift;
    int bytes;
    uint64_t mask;
};

} // namespace

size_t bytesFor(DataType type, size_t count) {
    size_t bits = 0;
    if (__builtin_mul_overflow(count, bitsOf(type), &bits))
        fail<LimitError>("{} elements of {} are more than memory can hold", count, toString(type));
    return bits / 8 + (bits % 8 != 0 ? 1 : 0);
}

uint64_t readBits(DataType type, const void* data, int64_t offset) {
    const Place place(type, offset);
    return (place.read(data) & place.mask) >> place.shift;
}

void writeBits(DataType type, void* data, int64_t offset, uint64_t bits) {
    const Place place(type, offset);
    const uint64_t neighbours = bitsOf(type) < 8 ? place.read(data) & ~place.mask : 0;
    const uint64_t word = neighbours | (bits << place.shift & place.mask);
    std::memcpy(static_cast<std::byte*>(data) + place.firstByte, &word, place.bytes);
}

double readElement(DataType type, const void* data, int64_t offset) {
    const uint64_t bits = readBits(type, data, offset);
    return toDouble(type, type == DataType::Bool && bits != 0 ? 1 : bits);
}

void writeElement(DataType type, void* data, int64_t offset, double value) {
    writeBits(type, data, offset, fromDouble(type, value));
}

std::vector<double> toDoubles(DataType type, const void* data, size_t count) {
    return readTensor(TensorDescriptor(type, {count}), data);
}

std::vector<std::byte> fromDoubles(DataType type, std::span<const double> values) {
    std::vector<std::byte> bytes(bytesFor(type, values.size()));
    writeTensor(TensorDescriptor(type, {values.size()}), bytes.data(), values);
    return bytes;
}

std::vector<double> readTensor(const TensorDescriptor& tensor, const void* data) {
    std::vector<double> values(tensor.totalLogicalElements());
    for (int64_t i = 0; i < std::ssize(values); ++i)
        values[i] = readElement(tensor.dataType(), data, tensor.offsetOf(i));
    return values;
}

void writeTensor(const TensorDescriptor& tensor, void* data, std::span<const double> values) {
    if (values.size() != tensor.totalLogicalElements())
        fail<ArgumentError>("writeTensor got {} values for a tensor of {} elements", values.size(),
                            tensor.totalLogicalElements());
    for (int64_t i = 0; i < std::ssize(values); ++i)
        writeElement(tensor.dataType(), data, tensor.offsetOf(i), values[i]);
}

} // namespace roller
