// MX formats and matrices: their layout, checks, packing and decoding.
#include <roller/mx.hpp>

#include "lib/command/shapes.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/formats/type_names.hpp"
#include "lib/mx/checks.hpp"

#include <roller/elements.hpp>

#include <boost/algorithm/string/predicate.hpp>

namespace roller::mx {
namespace {

bool isElementType(DataType type) {
    using enum DataType;
    return type == FP4 || type == FP6 || type == BF6 || type == FP8 || type == BF8;
}

bool isScaleType(DataType type) {
    return type == DataType::E8M0 || type == DataType::FP8 || type == DataType::E5M3;
}

int64_t blocksIn(int64_t elements, int block) {
    return (elements + block - 1) / block;
}

void checkPackable(DataType type) {
    if (bitsOf(type) > 8)
        fail<ArgumentError>("{} has {} bits; pack and unpack take types of 8 or fewer", toString(type),
                            bitsOf(type));
}

} // namespace

void checkFormat(Format format) {
    if (!isElementType(format.element))
        fail<ArgumentError>("{} is not an MX element type; those are {}", toString(format.element),
                            typeNames(isElementType));
    if (!isScaleType(format.scale))
        fail<ArgumentError>("{} is not an MX scale type; those are {}", toString(format.scale),
                            typeNames(isScaleType));
    if (format.block != 16 && format.block != 32)
        fail<ArgumentError>("an MX block has 16 or 32 elements, not {}", format.block);
}

void checkMatrix(const Matrix& matrix) {
    const size_t dataBytes = matrix.dataLayout().totalAllocatedBytes();
    const size_t scaleBytes = matrix.scaleLayout().totalAllocatedBytes();
    if (matrix.data.size() != dataBytes || matrix.scales.size() != scaleBytes)
        fail<ArgumentError>(
            "an MX matrix of {} x {} {} needs {} bytes of data and {} of scales, but has {} and {}",
            matrix.rows, matrix.columns, toString(matrix.format.element), dataBytes, scaleBytes,
            matrix.data.size(), matrix.scales.size());
}

void checkView(const View& view) {
    checkFormat({view.dataLayout.dataType(), view.scaleLayout.dataType(), view.block});
    std::vector<int64_t> wanted = view.dataLayout.sizes();
    if (view.axis < 0 || view.axis >= std::ssize(wanted))
        fail<ArgumentError>("MX data of rank {} has no axis {}", wanted.size(), view.axis);
    wanted[view.axis] = blocksIn(wanted[view.axis], view.block);
    if (view.scaleLayout.sizes() != wanted)
        fail<ArgumentError>(
            "MX data with sizes {}, in blocks of {} along axis {}, needs scales with sizes {}, not {}",
            formatSizes(view.dataLayout.sizes()), view.block, view.axis, formatSizes(wanted),
            formatSizes(view.scaleLayout.sizes()));
    if (view.dataLayout.totalLogicalElements() != 0 && (view.data == nullptr || view.scales == nullptr))
        fail<ArgumentError>("an MX view with sizes {} has a null pointer",
                            formatSizes(view.dataLayout.sizes()));
}

std::optional<Format> parseFormat(std::string_view name) {
    if (!boost::istarts_with(name, "mx"))
        return {};
    try {
        const Format format{parseDataType(name.substr(2))};
        checkFormat(format);
        return format;
    } catch (const RequestError&) {
        fail<ArgumentError>("unknown MX type '{}'; the MX types are mxfp8, mxbf8, mxfp6, mxbf6, mxfp4", name);
    }
}

Matrix::Matrix(Format format, int64_t rows, int64_t columns)
    : format(format), rows(rows), columns(columns), data(dataLayout().totalAllocatedBytes()),
      scales(scaleLayout().totalAllocatedBytes()) {}

TensorDescriptor Matrix::dataLayout() const {
    checkFormat(format);
    return {format.element, {rows, columns}};
}

TensorDescriptor Matrix::scaleLayout() const {
    return {format.scale, {rows, blocksIn(dataLayout().sizes()[1], format.block)}};
}

Matrix::operator View() const {
    checkMatrix(*this);
    return {dataLayout(), data.data(), scaleLayout(), scales.data(), 1, format.block};
}

std::vector<float> decode(const View& view) {
    checkView(view);
    const std::vector<double> scales = readTensor(view.scaleLayout, view.scales);
    const std::span<const int64_t> sizes = view.dataLayout.sizes();
    const int64_t inner = elementCount(sizes.subspan(view.axis + 1));
    const int64_t extent = sizes[view.axis];
    const int64_t blocks = view.scaleLayout.sizes()[view.axis];

    std::vector<float> values(view.dataLayout.totalLogicalElements());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t outer = i / inner / extent;
        const int64_t block = i / inner % extent / view.block;
        const double element =
            readElement(view.dataLayout.dataType(), view.data, view.dataLayout.offsetOf(i));
        values[i] = static_cast<float>(element) *
                    static_cast<float>(scales[(outer * blocks + block) * inner + i % inner]);
    }
    return values;
}

std::vector<std::byte> pack(DataType type, std::span<const uint8_t> codes) {
    checkPackable(type);
    std::vector<std::byte> packed(bytesFor(type, codes.size()));
    for (int64_t i = 0; i < std::ssize(codes); ++i) {
        if (codes[i] > valueMask(type))
            fail<ArgumentError>("code {} is {:#x}; the codes of {} end at {:#x}", i, codes[i], toString(type),
                                valueMask(type));
        writeBits(type, packed.data(), i, codes[i]);
    }
    return packed;
}

std::vector<uint8_t> unpack(DataType type, std::span<const std::byte> packed, size_t count) {
    checkPackable(type);
    if (packed.size() < bytesFor(type, count))
        fail<ArgumentError>("{} elements of {} take {} bytes, but unpack got {}", count, toString(type),
                            bytesFor(type, count), packed.size());
    std::vector<uint8_t> codes(count);
    for (int64_t i = 0; i < std::ssize(codes); ++i)
        codes[i] = static_cast<uint8_t>(readBits(type, packed.data(), i));
    return codes;
}

} // namespace roller::mx
