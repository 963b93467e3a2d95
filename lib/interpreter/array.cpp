// Views and reductions on the host. Floats sum in f64, with a compensation for its roundings.
#include "lib/interpreter/array.hpp"

#include "lib/formats/convert.hpp"
#include "lib/interpreter/scalar.hpp"

#include <cmath>

namespace roller::host {
namespace {

/// Neumaier's sum, which is a fair reference for f64 too.
double accurateSum(DataType type, const uint64_t* line, int64_t stride, Range range) {
    double sum = 0, lost = 0;
    for (int64_t i = range.begin; i < range.end; ++i) {
        const double term = toDouble(type, line[i * stride]), next = sum + term;
        lost += std::abs(sum) >= std::abs(term) ? (sum - next) + term : (term - next) + sum;
        sum = next;
    }
    return std::isfinite(sum) ? sum + lost : sum;
}

uint64_t reduceLine(const Node& node, const uint64_t* line, int64_t stride, Range range) {
    if (node.op == Arith::Add && isFloat(node.type))
        return fromDouble(node.type, accurateSum(node.type, line, stride, range));
    uint64_t result = identityOf(node.op, node.type);
    for (int64_t i = range.begin; i < range.end; ++i)
        result = interpretArith(node.op, node.type, node.type, {result, line[i * stride], 0});
    return result;
}

} // namespace

Elements pick(const Array& source, int axis, std::span<const int64_t> positions) {
    const int64_t outer = elementCount(source.sizes.first(axis));
    const int64_t size = source.sizes[axis];
    const int64_t inner = elementCount(source.sizes.subspan(axis + 1));
    Elements result(outer * positions.size() * inner);
    uint64_t* next = result.data();
    for (int64_t i = 0; i < outer; ++i)
        for (int64_t position : positions) {
            if (position >= 0 && position < size)
                std::copy_n(source.elements.data() + (i * size + position) * inner, inner, next);
            next += inner;
        }
    return result;
}

std::vector<int64_t> positionsOf(const Node& view, int64_t size, Sizes result) {
    const int64_t first = view.kind == NodeKind::Pad ? -view.start : sliceBound(view.start, size);
    const int64_t length = view.kind == NodeKind::Window ? result[view.axis + 1] : 1;
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < result[view.axis]; ++i)
        for (int64_t j = 0; j < length; ++j)
            positions.push_back(first + i * view.step + j * view.dilation);
    return positions;
}

Elements reduce(const Node& node, const Array& source, Sizes result, std::span<const Range> ranges) {
    const int64_t size = source.sizes[node.axis], blocks = result[node.axis];
    const int64_t block = node.block == 0 ? size : node.block;
    const int64_t inner = elementCount(result.subspan(node.axis + 1));
    Elements elements(elementCount(result), identityOf(node.op, node.type));
    for (int64_t i = 0; size != 0 && i < std::ssize(elements); ++i) {
        const int64_t first = i / inner % blocks * block;
        const Range range = ranges.empty() ? Range{first, std::min(first + block, size)} : ranges[i];
        elements[i] =
            reduceLine(node, &source.elements[i / inner / blocks * size * inner + i % inner], inner, range);
    }
    return elements;
}

} // namespace roller::host
