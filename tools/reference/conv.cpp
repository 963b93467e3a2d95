// Convolution in f64: for each image and group, the matrix of patches times that of the filters.
#include "reference.hpp"

#include "lib/integers.hpp"

namespace roller::reference {
namespace {

/// Pixels x (channel, r, s), from the channels of one group of one image.
std::vector<double> patchesOf(const double* image, ConvShape shape, const kernels::ConvOptions& options) {
    const kernels::HeightWidth out = convolvedSize(shape, options);
    std::vector<double> patches;
    for (int64_t pixel = 0; pixel < out.h * out.w; ++pixel)
        for (int64_t c = 0; c < shape.c / options.groups; ++c)
            for (int64_t tap = 0; tap < shape.r * shape.s; ++tap) {
                const int64_t h =
                    pixel / out.w * options.stride.h + tap / shape.s * options.dilation.h - options.padding.h;
                const int64_t w =
                    pixel % out.w * options.stride.w + tap % shape.s * options.dilation.w - options.padding.w;
                const bool isInside = h >= 0 && h < shape.h && w >= 0 && w < shape.w;
                patches.push_back(isInside ? image[(c * shape.h + h) * shape.w + w] : 0);
            }
    return patches;
}

void appendTransposed(std::vector<double>& to, const double* matrix, size_t rows, size_t columns) {
    for (size_t i = 0; i < rows * columns; ++i)
        to.push_back(matrix[i % rows * columns + i / rows]);
}

} // namespace

kernels::HeightWidth convolvedSize(ConvShape shape, const kernels::ConvOptions& options) {
    const auto along = [&](int64_t size, int64_t taps, int64_t kernels::HeightWidth::* side) {
        const int64_t room = size + 2 * options.padding.*side - (taps - 1) * options.dilation.*side - 1;
        return std::max<int64_t>(floorDiv(room, options.stride.*side) + 1, 0);
    };
    return {along(shape.h, shape.r, &kernels::HeightWidth::h),
            along(shape.w, shape.s, &kernels::HeightWidth::w)};
}

Expected conv(std::span<const double> x, std::span<const double> w, ConvShape shape,
              const kernels::ConvOptions& options, const GemmTerms& terms) {
    const kernels::HeightWidth out = convolvedSize(shape, options);
    const size_t groups = options.groups, pixels = out.h * out.w, filters = shape.k / groups;
    const size_t channels = shape.c / groups, depth = channels * shape.r * shape.s;
    Expected result;
    for (size_t part = 0; part < shape.batch * groups && pixels * filters != 0; ++part) {
        std::vector<double> weights, residual;
        appendTransposed(weights, w.data() + part % groups * filters * depth, filters, depth);
        GemmTerms own = terms;
        if (!terms.bias.empty())
            own.bias = terms.bias.subspan(part % groups * filters, filters);
        if (!terms.residual.empty())
            appendTransposed(residual, &terms.residual[part * filters * pixels], filters, pixels);
        own.residual = residual;
        const Expected product =
            gemm(patchesOf(x.data() + part * channels * shape.h * shape.w, shape, options), weights,
                 {pixels, filters, depth}, own,
                 options.type == DataType::Double ? DataType::Double : DataType::Float);
        appendTransposed(result.values, product.values.data(), pixels, filters);
        appendTransposed(result.slack, product.slack.data(), pixels, filters);
    }
    return result;
}

} // namespace roller::reference
