// Reading and writing elements of any type in host memory. Offsets count elements.
#pragma once

#include <roller/data_type.hpp>
#include <roller/tensor_descriptor.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace roller {

/// The bytes that `count` packed elements take.
size_t bytesFor(DataType type, size_t count);

/// An element's bits, zero-extended. A write leaves the rest of a shared byte as it was.
uint64_t readBits(DataType type, const void* data, int64_t offset);
void writeBits(DataType type, void* data, int64_t offset, uint64_t bits);

/// An element's value, converted from or to Double as E_Cvt does.
double readElement(DataType type, const void* data, int64_t offset);
void writeElement(DataType type, void* data, int64_t offset, double value);

/// The same for dense arrays.
std::vector<double> toDoubles(DataType type, const void* data, size_t count);
std::vector<std::byte> fromDoubles(DataType type, std::span<const double> values);

/// The same for a strided tensor, whose values are listed in row-major order. Gaps are left alone.
std::vector<double> readTensor(const TensorDescriptor& tensor, const void* data);
void writeTensor(const TensorDescriptor& tensor, void* data, std::span<const double> values);

} // namespace roller
