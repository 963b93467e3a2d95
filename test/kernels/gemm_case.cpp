#include "kernels/gemm_case.hpp"

#include "reference/reference.hpp"
#include "support/catch.hpp"

#include <fmt/format.h>

namespace roller::test {

std::string GemmCase::toString() const {
    return fmt::format("{}x{}x{} {} {}*{}, alpha {}, beta {}, padding {}, offset {}, batch {}, tile {}, "
                       "waves {}, seed {}{}{}{}",
                       m, n, k, layout, roller::toString(typeA), roller::toString(typeB), alpha, beta,
                       padding, offset, batch, fmt::join(parameters.tile.value_or(std::array{0, 0, 0}), "x"),
                       parameters.waves.value_or(0), seed, specialize ? "" : ", general",
                       isInPlace ? ", in place" : "", isRowMajorOutput ? ", row-major" : "");
}

TensorDescriptor matrixLayout(DataType type, int64_t rows, int64_t columns, bool isRowMajor, int64_t padding,
                              int64_t batch) {
    const int64_t leading = std::max<int64_t>(1, (isRowMajor ? columns : rows) + padding);
    Dimensions sizes{rows, columns}, strides{isRowMajor ? leading : 1, isRowMajor ? 1 : leading};
    if (batch > 0) {
        sizes.insert(sizes.begin(), batch);
        strides.insert(strides.begin(), leading * (isRowMajor ? rows : columns) + padding);
    }
    return {type, sizes, strides};
}

GemmResult check(Harness& harness, const GemmCase& job) {
    INFO(toString(harness.device().target()) << " " << job.toString());
    const kernels::Gemm gemm = kernels::gemm({.typeA = job.typeA,
                                              .typeB = job.typeB,
                                              .typeOut = job.typeOut,
                                              .batched = job.batch > 0,
                                              .epilogue = job.epilogue});
    const DataType typeOut = gemm.command->typeOf(gemm.d);
    const reference::ProductShape shape{size_t(job.m), size_t(job.n), size_t(job.k),
                                        size_t(std::max<int64_t>(job.batch, 1))};
    std::vector<double> a = reference::randomFactor(reference::Factor::Left, job.typeA, shape, job.seed);
    const std::vector<double> b =
        reference::randomFactor(reference::Factor::Right, job.typeB, shape, job.seed + 1);
    const std::vector<double> c =
        reference::randomValues(typeOut, job.beta == 0 ? 0 : shape.batch * shape.m * shape.n, job.seed + 2);
    const std::vector<double> bias = reference::randomValues(typeOut, shape.n, job.seed + 3);

    TensorDescriptor layoutA =
        matrixLayout(job.typeA, job.m, job.k, job.layout[0] == 'T', job.padding, job.batch);
    if (job.sharesA) {
        layoutA = {job.typeA, layoutA.sizes(), {0, layoutA.strides()[1], layoutA.strides()[2]}};
        for (size_t at = shape.m * shape.k; at < a.size(); ++at)
            a[at] = a[at - shape.m * shape.k];
    }
    const TensorDescriptor layoutD =
        matrixLayout(typeOut, job.m, job.n, job.isRowMajorOutput, job.padding, job.batch);
    Device& device = harness.device();
    const DeviceTensor onA(device, layoutA, a, job.offset);
    const DeviceTensor onB(
        device, matrixLayout(job.typeB, job.k, job.n, job.layout[1] == 'T', job.padding, job.batch), b,
        job.offset);
    const DeviceTensor onC(device, layoutD, c, job.offset),
        onBias(device, {typeOut, {job.n}}, bias, job.offset);
    const DeviceTensor onD = job.isInPlace ? onC : DeviceTensor(device, layoutD, {}, job.offset);

    CommandArguments arguments = gemm.command->createArguments();
    onA.bind(arguments, gemm.a);
    onB.bind(arguments, gemm.b);
    onC.bind(arguments, gemm.c);
    onD.bind(arguments, gemm.d);
    if (gemm.bias.isSet())
        onBias.bind(arguments, gemm.bias);
    arguments.setScalar(gemm.alpha, job.alpha);
    arguments.setScalar(gemm.beta, job.beta);
    GemmResult result{harness.run(*gemm.command, arguments, job.parameters, job.specialize), onD.values()};

    const DataType sum = job.typeA == DataType::Double ? DataType::Double
                         : isFloat(job.typeA)          ? DataType::Float
                                                       : DataType::Int32;
    const reference::Comparison comparison =
        reference::compare(typeOut, result.values,
                           reference::gemm(a, b, shape, {job.alpha, job.beta, c, bias, job.epilogue}, sum));
    INFO(result.kernel.plan() << ": " << comparison.firstWrong);
    CHECK(comparison.wrong == 0);
    return result;
}

} // namespace roller::test
