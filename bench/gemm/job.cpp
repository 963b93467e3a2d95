#include "gemm/job.hpp"

#include "lib/integers.hpp"

#include <roller/mx.hpp>
#include <roller/short_form.hpp>

#include <fmt/core.h>

#include <cmath>
#include <random>

namespace roller::bench {
namespace {

using enum DataType;
constexpr int block = 32;
constexpr Factor f16{Half}, bf16{BFloat16}, mxfp8{FP8, true}, mxfp4{FP4, true};

class Builder {
public:
    explicit Builder(const Job& job) : job_(job) {}

    BuiltJob run() {
        const CommandValue x = factor("x", job_.x, job_.m, job_.layout[0] == 'T');
        const auto product = [&](const std::string& name) {
            return matmul(x, transpose(factor(name, job_.w, job_.n, job_.layout[1] == 'N')));
        };
        const CommandValue first = product("w");
        const CommandValue y = fuse(first, job_.isPair() ? product("w2") : first);
        const TensorDescriptor out = matrices(job_.outputType(), job_.m, job_.n, true);
        note("out", build_.output("out", out.dataType(), y), out);

        CommandArguments arguments = build_.command()->createArguments();
        uintptr_t address = 0;
        for (const auto& [tag, layout] : layouts_)
            arguments.setTensor(Operations::OperationTag(tag), layout,
                                std::bit_cast<const void*>(address += uintptr_t{1} << 40));
        return {tags_, {*build_.command(), arguments}};
    }

private:
    TensorDescriptor matrices(DataType type, int64_t rows, int64_t columns, bool isRowMajor) const {
        Dimensions sizes{rows, columns}, strides = isRowMajor ? Dimensions{columns, 1} : Dimensions{1, rows};
        if (job_.batch > 1) {
            sizes.insert(sizes.begin(), job_.batch);
            strides.insert(strides.begin(), rows * columns);
        }
        return {type, sizes, strides};
    }

    void note(const std::string& name, Operations::OperationTag tag, const TensorDescriptor& layout) {
        tags_[name] = tag.index();
        layouts_.emplace(tag.index(), layout);
    }

    CommandValue input(const std::string& name, const TensorDescriptor& layout,
                       std::vector<int64_t> extents = {}) {
        const CommandValue value = build_.input(name, layout.dataType(), layout.rank(), std::move(extents));
        // A load comes straight after its tensor.
        note(name, Operations::OperationTag(value.tag().index() - 1), layout);
        return value;
    }

    CommandValue factor(const std::string& name, Factor factor, int64_t rows, bool isAlongDepth) {
        CommandValue data = input(name, matrices(factor.type, rows, job_.k, isAlongDepth));
        if (!factor.isMx)
            return data;
        const TensorDescriptor plain = matrices(E8M0, rows, ceilDiv<int64_t>(job_.k, block), true);
        const int axis = plain.rank() - 1;
        return dequantize(
            data, input(name + "_scales", job_.hasShuffledScales ? mx::shuffledLayout(plain, axis) : plain),
            axis, block);
    }

    CommandValue fuse(const CommandValue& first, const CommandValue& second) {
        const DataType out = job_.outputType();
        switch (job_.fusion) {
        case Fusion::None: return first;
        case Fusion::Gate: return silu(first) * second;
        case Fusion::Residual: return first + input("extra", matrices(out, job_.m, job_.n, true));
        case Fusion::Scales: {
            const CommandValue byRow = first * input("extra", {Float, {job_.m, 1}}, {-1, 1});
            return byRow * input("extra2", {Float, {job_.n}});
        }
        case Fusion::Expert: break;
        }
        const CommandValue gate = min(first + input("extra", {out, {job_.n}}), 7);
        const CommandValue linear = clamp(second + input("extra2", {out, {job_.n}}), -7, 7);
        return gate * sigmoid(1.702 * gate) * (linear + 1);
    }

    const Job& job_;
    CommandBuilder build_;
    std::map<std::string, int> tags_;
    std::map<int, TensorDescriptor> layouts_;
};

std::string toString(Factor factor) {
    return fmt::format("{}{}", factor.isMx ? "mx-" : "", toString(factor.type));
}

/// For each compute unit, from AMD's white papers. A target without the instruction multiplies in 16 bits.
double flopsPerCycle(const Job& job, Target target) {
    const int bits = std::max(bitsOf(job.x.type), bitsOf(job.w.type));
    const double half = target == Target::Gfx90a ? 1024 : target == Target::Gfx942 ? 2048 : 4096;
    if (bits > 16)
        return bits == 64 && target == Target::Gfx950 ? 128 : 256;
    if (bits == 16 || target == Target::Gfx90a || (job.w.isMx && target != Target::Gfx950))
        return half;
    return bits == 8 ? 2 * half : 4 * half;
}

} // namespace

std::string_view toString(Fusion fusion) {
    constexpr std::array<std::string_view, 5> names{"none", "gate", "residual", "scales", "expert"};
    return names.at(static_cast<size_t>(fusion));
}

DataType Job::outputType() const {
    return x.type == Int8 ? Int32 : bitsOf(x.type) >= 16 ? x.type : BFloat16;
}

std::string Job::name() const {
    return fmt::format("{}{} {} {}{}x{}x{}{}", toString(x), x.type != w.type ? "*" + toString(w) : "", layout,
                       batch > 1 ? fmt::format("{}*", batch) : "", m, n, k,
                       fusion != Fusion::None ? fmt::format(" {}", toString(fusion)) : "");
}

BuiltJob build(const Job& job) {
    return Builder(job).run();
}

std::vector<Job> comparedJobs(Target target) {
    const Factor fp8{target == Target::Gfx942 ? FP8Fnuz : FP8};
    std::vector<Job> jobs{{"square", f16, f16, 1024, 1024, 1024},
                          {"square", f16, f16, 4096, 4096, 4096},
                          {"square", bf16, bf16, 8192, 8192, 8192},
                          {"fused", bf16, bf16, 8192, 14336, 4096, Fusion::Gate},
                          {"fused", bf16, bf16, 8192, 4096, 14336, Fusion::Residual},
                          {"odd", bf16, bf16, 4097, 14336, 4096, Fusion::Gate},
                          {"odd", bf16, bf16, 4097, 4096, 14336, Fusion::Residual},
                          {"odd", bf16, bf16, 546, 9728, 2560},
                          {"odd", f16, f16, 448, 160, 931},
                          {"odd", f16, f16, 2047, 2049, 2051},
                          {"decode", bf16, bf16, 1, 14336, 4096, Fusion::Gate},
                          {"decode", bf16, mxfp4, 16, 2880, 2880, Fusion::Expert},
                          {"fused", bf16, mxfp4, 1024, 2880, 2880, Fusion::Expert}};
    if (target != Target::Gfx90a)
        for (const auto [m, n, k] :
             {std::array{1, 1280, 8192}, {4, 7168, 8192}, {17, 8192, 3584}, {64, 7168, 8192}})
            jobs.push_back({"decode", fp8, fp8, m, n, k, Fusion::Scales});
    if (target == Target::Gfx950) {
        jobs.push_back({"fused", mxfp8, mxfp4, 1024, 2880, 2880, Fusion::Expert});
        jobs.push_back({"square", mxfp4, mxfp4, 8192, 8192, 8192});
        for (const char* layout : {"TN", "NN", "NT"})
            jobs.push_back({"training", mxfp8, mxfp8, 16384, 14336, 4096, Fusion::None, layout});
    }
    return jobs;
}

std::vector<Job> randomJobs(size_t count, uint64_t seed) {
    struct Range {
        double low, high;
    };
    struct Group {
        const char* name;
        Range m, n, k, batch;
        int64_t multiple;
    };
    constexpr std::array<Group, 8> groups{{{"square", {1024, 8192}, {1024, 8192}, {1024, 8192}, {1, 1}, 256},
                                           {"tall", {8192, 200000}, {64, 512}, {64, 4096}, {1, 1}, 32},
                                           {"wide", {96, 768}, {4096, 65536}, {512, 8192}, {1, 1}, 32},
                                           {"odd", {300, 6000}, {300, 6000}, {300, 6000}, {1, 1}, 1},
                                           {"small", {32, 768}, {32, 768}, {64, 1024}, {1, 1}, 16},
                                           {"decode", {1, 64}, {1024, 32768}, {2048, 16384}, {1, 1}, 128},
                                           {"deep", {64, 1536}, {64, 1536}, {8192, 131072}, {1, 1}, 64},
                                           {"batched", {64, 1024}, {64, 1024}, {64, 1024}, {4, 256}, 32}}};
    constexpr std::array<std::array<Factor, 2>, 11> types{{{f16, f16},
                                                           {bf16, bf16},
                                                           {{{Float}, {Float}}},
                                                           {{{Int8}, {Int8}}},
                                                           {mxfp4, mxfp4},
                                                           {f16, f16},
                                                           {{{FP8}, {FP8}}},
                                                           {{{Double}, {Double}}},
                                                           {bf16, bf16},
                                                           {mxfp8, mxfp8},
                                                           {bf16, mxfp4}}};
    std::mt19937_64 random(seed);
    const auto draw = [&](Range range, int64_t multiple) {
        const double value =
            range.low * std::pow(range.high / range.low, static_cast<double>(random()) * 0x1p-64);
        return range.low == 1 ? std::llround(value) : roundUp<int64_t>(std::llround(value), multiple);
    };
    std::vector<Job> jobs;
    for (size_t at = 0; at < count; ++at) {
        const Group& group = groups[at % groups.size()];
        const auto [x, w] = types[(at + seed) % types.size()];
        Job& job = jobs.emplace_back(
            Job{group.name, x, w, draw(group.m, group.multiple), draw(group.n, group.multiple),
                draw(group.k, w.isMx ? std::max<int64_t>(group.multiple, block) : group.multiple)});
        job.batch = draw(group.batch, 1);
        if (!w.isMx && job.group != "decode")
            job.layout = std::array{"TN", "TN", "NN", "NT", "TT"}[random() % 5];
    }
    return jobs;
}

double rooflineSeconds(const Job& job, Target target, double megahertz) {
    double bytes = 0;
    for (const auto& [tag, tensor] : build(job).problem.tensors)
        bytes += static_cast<double>(tensor.totalLogicalElements()) * bitsOf(tensor.dataType()) / 8;
    const double flops = (job.isPair() ? 4 : 2) * static_cast<double>(job.batch * job.m * job.n * job.k);
    return std::max(flops / (flopsPerCycle(job, target) * Context(target).computeUnits() * megahertz * 1e6),
                    bytes / memoryBandwidth(target));
}

CommandKernel kernelFor(const BuiltJob& job, const Context& context, const CommandParameters& parameters) {
    CommandKernel kernel(job.problem.command);
    kernel.setContext(context);
    kernel.setCommandParameters(parameters);
    return kernel;
}

std::vector<LaunchTime> modelRoller(const BuiltJob& job, Target target, const CommandParameters& parameters,
                                    const TimingOptions& options) {
    const std::shared_ptr<TimingModel> model = makeTimingModel(target, options);
    kernelFor(job, Context(model), parameters).launchKernel(job.problem.placelessArguments());
    return model->takeLaunches();
}

} // namespace roller::bench
