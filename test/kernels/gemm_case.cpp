#include "kernels/gemm_case.hpp"

#include "reference/reference.hpp"
#include "support/catch.hpp"

#include "support/seeds.hpp"

#include <roller/mx.hpp>

#include <fmt/format.h>

namespace roller::test {

namespace {

/// An operand's scales: powers of two, or for other scale types small multiples of them, so that sums stay
/// exact.
class Scales {
public:
    Scales(const std::optional<kernels::BlockScales>& kind, const GemmCase& job, bool isA)
        : kind_(kind), job_(job), isA_(isA), blocks_(kind ? (job.k + kind->block - 1) / kind->block : 0) {
        Dice dice(job.seed + (isA ? 10 : 11));
        values_.resize(std::max<int64_t>(job.batch, 1) * (isA ? job.m : job.n) * blocks_);
        for (double& value : values_)
            value = dice.pick({1, 2, 4}) * (kind->type != DataType::E8M0 && dice.oneIn(2) ? 3 : 1);
    }

    std::vector<double> applied(std::vector<double> data) const {
        const int64_t columns = isA_ ? job_.k : job_.n;
        for (int64_t at = 0; kind_ && at < std::ssize(data); ++at) {
            const int64_t row = at / columns, column = at % columns;
            data[at] *=
                values_[isA_ ? row * blocks_ + column / kind_->block
                             : (row / job_.k * blocks_ + row % job_.k / kind_->block) * columns + column];
        }
        return data;
    }

    std::optional<DeviceTensor> bind(Device& device, CommandArguments& arguments,
                                     Operations::OperationTag tag) const {
        if (!kind_)
            return std::nullopt;
        TensorDescriptor layout = matrixLayout(kind_->type, isA_ ? job_.m : blocks_, isA_ ? blocks_ : job_.n,
                                               isA_, job_.padding, job_.batch);
        if (job_.areScalesShuffled)
            layout = mx::shuffledLayout(layout, layout.rank() - (isA_ ? 1 : 2));
        DeviceTensor tensor(device, layout, values_);
        tensor.bind(arguments, tag);
        return tensor;
    }

private:
    const std::optional<kernels::BlockScales>& kind_;
    const GemmCase& job_;
    bool isA_;
    int64_t blocks_;
    std::vector<double> values_;
};

std::string toString(const OperandPath& path) {
    return fmt::format("{}/{}/{}", static_cast<int>(path.memory), static_cast<int>(path.order),
                       static_cast<int>(path.skew));
}

} // namespace

std::string GemmCase::toString() const {
    std::string text = fmt::format(
        "{}x{}x{} {} {}*{}, alpha {}, beta {}, padding {}, offset {}, batch {}, seed {}", m, n, k, layout,
        roller::toString(typeA), roller::toString(typeB), alpha, beta, padding, offset, batch, seed);
    const std::array<int, 3> open{};
    text += fmt::format(", tile {}, instruction {}, waves {}, paths {} {}, depth {}, split {} in {}",
                        fmt::join(parameters.tile.value_or(open), "x"),
                        fmt::join(parameters.matrixInstruction.value_or(open), "x"),
                        parameters.waves.value_or(0), test::toString(parameters.operandPaths[0]),
                        test::toString(parameters.operandPaths[1]), parameters.pipelineDepth.value_or(0),
                        static_cast<int>(parameters.split), parameters.splitParts.value_or(0));
    for (const auto& [holds, word] : {std::pair(!specialize, "general"),
                                      {isInPlace, "in place"},
                                      {isRowMajorOutput, "row-major"},
                                      {scalesA.has_value(), "A scaled"},
                                      {scalesB.has_value(), "B scaled"},
                                      {areScalesShuffled, "shuffled"}})
        text += holds ? std::string(", ") + word : "";
    return text;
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
    INFO(roller::toString(harness.device().target()) << " " << job.toString());
    const kernels::Gemm gemm = kernels::gemm({.typeA = job.typeA,
                                              .typeB = job.typeB,
                                              .typeOut = job.typeOut,
                                              .batched = job.batch > 0,
                                              .epilogue = job.epilogue,
                                              .scalesA = job.scalesA,
                                              .scalesB = job.scalesB});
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
    const Scales aScales(job.scalesA, job, true), bScales(job.scalesB, job, false);
    const auto onAScales = aScales.bind(device, arguments, gemm.aScales),
               onBScales = bScales.bind(device, arguments, gemm.bScales);
    arguments.setScalar(gemm.alpha, job.alpha);
    arguments.setScalar(gemm.beta, job.beta);
    GemmResult result{harness.run(*gemm.command, arguments, job.parameters, job.specialize), onD.values()};

    const DataType sum = job.typeA == DataType::Double ? DataType::Double
                         : isFloat(job.typeA)          ? DataType::Float
                                                       : DataType::Int32;
    const reference::Comparison comparison =
        reference::compare(typeOut, result.values,
                           reference::gemm(aScales.applied(a), bScales.applied(b), shape,
                                           {job.alpha, job.beta, c, bias, job.epilogue}, sum));
    INFO(result.kernel.plan() << ": " << comparison.firstWrong);
    CHECK(comparison.wrong == 0);
    return result;
}

} // namespace roller::test
