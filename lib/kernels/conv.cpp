// The ready-made convolution: a product of views, so the matrix of patches never exists in memory.
#include "lib/command/shapes.hpp"
#include "lib/fail.hpp"
#include "lib/kernels/epilogue.hpp"

#include <boost/algorithm/string/predicate.hpp>

namespace roller::kernels {

Conv conv(const ConvOptions& options) {
    if (options.groups < 1)
        fail<CommandError>("conv got {} groups; it needs 1 or more", options.groups);
    CommandBuilder build;
    constexpr int64_t any = Operations::Tensor::anySize;
    const int64_t channels = options.channelsPerGroup;
    const auto w = build.input("w", options.type, 4, {any, channels, options.filter.h, options.filter.w});
    const auto x =
        build.input("x", options.type, 4,
                    {any, channels < 0 ? any : elementCount(std::array{channels, options.groups}), any, any});
    Conv result{.command = build.command(), .x = x, .w = w};

    auto patches = pad(x, 2, options.padding.h, options.padding.h);
    patches = pad(patches, 3, options.padding.w, options.padding.w);
    patches = windows(patches, 3, size(w, 3), options.stride.w, options.dilation.w);
    patches = windows(patches, 2, size(w, 2), options.stride.h, options.dilation.h);
    patches = unflatten(patches, 1, {options.groups, size(w, 1)}); // n g c ho r wo s
    const auto filters = unflatten(w, 0, {options.groups, -1});    // g k c r s

    // The layout's fastest axis goes last among the pixels, or the depth. Where a filter's taps are not that
    // axis they go first, so that a whole tile has one tap, and one test for padding.
    const bool batchLast = options.layout == ImageLayout::CHWN,
               tapsFirst = batchLast || options.layout == ImageLayout::NHWC;
    patches = permute(patches, batchLast   ? std::vector{1, 3, 5, 0, 4, 6, 2}
                               : tapsFirst ? std::vector{1, 0, 3, 5, 4, 6, 2}
                                           : std::vector{1, 0, 3, 5, 2, 4, 6});
    const auto a = flatten(flatten(patches, 4, 6), 1, 3);
    const auto b =
        flatten(permute(filters, tapsFirst ? std::vector{0, 3, 4, 2, 1} : std::vector{0, 2, 3, 4, 1}), 1, 3);
    auto y = unflatten(matmul(a, b), 1, {size(patches, 1), size(patches, 2), size(patches, 3)});
    y = flatten(permute(y, batchLast ? std::vector{3, 0, 4, 1, 2} : std::vector{1, 0, 4, 2, 3}), 1, 2);

    const DataType out = options.typeOut.value_or(defaultOutputType(x, y));
    y = applyEpilogue(build, startEpilogue(y, out), options.epilogue, out, -3, result.bias, result.residual);
    result.y = build.output("y", out, y);
    return result;
}

namespace {
constexpr std::array<std::string_view, 4> layoutNames{"NCHW", "CNHW", "NHWC", "CHWN"};
}

std::string_view toString(ImageLayout layout) {
    return layoutNames.at(static_cast<size_t>(layout));
}

ImageLayout parseImageLayout(std::string_view name) {
    for (size_t i = 0; i < layoutNames.size(); ++i)
        if (boost::iequals(name, layoutNames[i]))
            return static_cast<ImageLayout>(i);
    fail<RequestError>("unknown image layout '{}'; the layouts are NCHW, CNHW, NHWC and CHWN", name);
}

std::vector<int64_t> stridesOf(ImageLayout layout, const std::vector<int64_t>& sizes) {
    if (sizes.size() != 4)
        fail<ArgumentError>("an image has 4 sizes, but got {}", formatSizes(sizes));
    std::vector<int64_t> strides(4);
    checkLayout(sizes, strides, "the image");
    int64_t stride = 1;
    for (size_t place = 4; place-- > 0;) {
        const size_t axis = layoutNames[0].find(toString(layout)[place]);
        strides[axis] = stride;
        stride = elementCount(std::array{stride, sizes[axis]});
    }
    return strides;
}

} // namespace roller::kernels
