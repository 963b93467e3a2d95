// Measured times on the default GPU. peers/torch_times.py times the same jobs in the same way: on random
// data, with each launch on the next of enough copies to overflow L2, and the median of batches between two
// events.
//
//     gpu_times [JOB[:MxNxK[:WAVES[:DEPTH[:PARTS]]]]...]      A 0 leaves that choice to roller.
#include <roller/roller.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

using namespace roller;
using enum DataType;
using Operations::OperationTag;

namespace {

constexpr size_t rowCount = 16384, rowLength = 4096;

struct Tensor {
    OperationTag tag;
    TensorDescriptor layout;
};

struct Job {
    std::shared_ptr<Command> command;
    std::vector<Tensor> tensors;
    std::vector<std::pair<OperationTag, Number>> scalars;
    double operations = 0;
    bool isProduct = false; ///< of its first two tensors, into its third
    bool mayDropBits = false;
};

TensorDescriptor matrix(DataType type, size_t rows, size_t columns, bool isRowMajor = true) {
    return {
        type, {rows, columns}, isRowMajor ? std::vector<size_t>{columns, 1} : std::vector<size_t>{1, rows}};
}

Job add() {
    const kernels::Add add = kernels::add(Float);
    const TensorDescriptor layout(Float, {size_t{1} << 27});
    return {add.command, {{add.a, layout}, {add.b, layout}, {add.sum, layout}}};
}

Job bias(size_t columns) {
    CommandBuilder build;
    const CommandValue x = build.input("x", BFloat16, 2), b = build.input("b", BFloat16, 1);
    const TensorDescriptor layout = matrix(BFloat16, rowCount, columns);
    return {build.command(),
            {{x, layout}, {b, {BFloat16, {columns}}}, {build.output("y", BFloat16, x + b), layout}}};
}

Job dropout(size_t columns) {
    const kernels::DropoutBlock block = kernels::dropoutBlock(BFloat16);
    const TensorDescriptor layout = matrix(BFloat16, rowCount, columns);
    return {
        block.command,
        {{block.x, layout}, {block.bias, {BFloat16, {columns}}}, {block.residual, layout}, {block.y, layout}},
        {{block.probability, 0.1}, {block.seed, 1}, {block.offset, 0}}};
}

/// x @ w.T as in a linear layer, or else x @ w. All are row-major.
Job product(size_t m, size_t n, size_t k, bool isLinear = true, DataType type = BFloat16) {
    const DataType out = type == Int8 ? Int32 : bitsOf(type) < 16 ? BFloat16 : type;
    const kernels::Gemm gemm = kernels::gemm({.typeA = type, .typeOut = out, .alpha = false, .beta = false});
    return {
        gemm.command,
        {{gemm.a, matrix(type, m, k)}, {gemm.b, matrix(type, k, n, !isLinear)}, {gemm.d, matrix(out, m, n)}},
        {},
        2.0 * static_cast<double>(m * n * k),
        true};
}

Job droppingBits(Job job) {
    job.mayDropBits = true;
    return job;
}

Job softmax(size_t columns) {
    const kernels::Softmax softmax = kernels::softmax(BFloat16);
    const TensorDescriptor layout = matrix(BFloat16, rowCount * rowLength / columns, columns);
    return {softmax.command, {{softmax.x, layout}, {softmax.y, layout}}};
}

Job layerNorm() {
    const kernels::Norm norm = kernels::layerNorm({.type = BFloat16});
    const TensorDescriptor layout = matrix(BFloat16, rowCount, rowLength), row(BFloat16, {rowLength});
    return {norm.command, {{norm.x, layout}, {norm.weight, row}, {norm.bias, row}, {norm.y, layout}}};
}

/// The sum is not written.
Job addNorm() {
    CommandBuilder build;
    const CommandValue x = build.input("x", BFloat16, 2), residual = build.input("residual", BFloat16, 2);
    const CommandValue weight = build.input("weight", BFloat16, 1), total = cast(x + residual, Float);
    const CommandValue factor = rsqrt(sum(total * total, -1) / cast(size(total, -1), Float) + 1e-5);
    const TensorDescriptor layout = matrix(BFloat16, rowCount, rowLength);
    return {
        build.command(),
        {{x, layout},
         {residual, layout},
         {weight, {BFloat16, {rowLength}}},
         {build.output("y", FP8, total * factor * cast(weight, Float)), matrix(FP8, rowCount, rowLength)}}};
}

Job quantize() {
    const kernels::Quantize quantize = kernels::quantize({.format = {FP8}});
    return {quantize.command,
            {{quantize.x, matrix(BFloat16, rowCount, rowLength)},
             {quantize.y, matrix(FP8, rowCount, rowLength)},
             {quantize.scales, matrix(E8M0, rowCount, rowLength / 32)}}};
}

/// 3x3, padded, NHWC, with as many channels out as in.
Job convolution(size_t batch, size_t channels, size_t side) {
    const kernels::Conv conv = kernels::conv(
        {.type = BFloat16, .padding = 1, .filter = 3, .channelsPerGroup = static_cast<int64_t>(channels)});
    const auto channelsLast = [&](size_t count, size_t width) {
        return TensorDescriptor(BFloat16, {count, channels, width, width},
                                std::vector<size_t>{width * width * channels, 1, width * channels, channels});
    };
    return {conv.command,
            {{conv.x, channelsLast(batch, side)},
             {conv.w, channelsLast(channels, 3)},
             {conv.y, channelsLast(batch, side)}},
            {},
            18.0 * static_cast<double>(batch * side * side * channels * channels)};
}

Job attention(bool isCausal) {
    constexpr size_t batch = 4, heads = 32, length = 4096, dim = 128;
    const kernels::Attention attention =
        kernels::attention({.type = BFloat16, .dim = dim, .causal = isCausal});
    const TensorDescriptor layout(BFloat16, {batch, heads, length, dim});
    return {attention.command,
            {{attention.q, layout}, {attention.k, layout}, {attention.v, layout}, {attention.o, layout}},
            {},
            (isCausal ? 2.0 : 4.0) * batch * heads * length * length * dim};
}

std::vector<std::pair<std::string, std::function<Job()>>> jobs() {
    return {{"add", add},
            {"bias", [] { return bias(4096); }},
            {"bias-odd", [] { return bias(4095); }},
            {"dropout", [] { return dropout(4096); }},
            {"softmax", [] { return softmax(rowLength); }},
            {"softmax-odd", [] { return softmax(rowLength - 1); }},
            {"layernorm", layerNorm},
            {"add-norm", addNorm},
            {"quantize", quantize},
            {"conv", [] { return convolution(64, 256, 56); }},
            {"conv-64", [] { return convolution(256, 64, 56); }},
            {"attention", [] { return attention(false); }},
            {"attention-causal", [] { return attention(true); }},
            {"gemm", [] { return product(4096, 4096, 4096); }},
            {"gemm-nn", [] { return product(4096, 4096, 4096, false); }},
            {"gemm-odd", [] { return product(4097, 4095, 4099); }},
            {"gemm-16", [] { return product(16, 14336, 4096); }},
            {"gemm-1", [] { return product(1, 4096, 4096); }},
            {"gemm-1024", [] { return product(1024, 1024, 1024); }},
            {"gemm-i8", [] { return product(4096, 4096, 4096, true, Int8); }},
            {"gemm-e4m3", [] { return product(4096, 4096, 4096, true, FP8); }},
            {"gemm-e4m3-xf32", [] { return droppingBits(product(4096, 4096, 4096, true, FP8)); }},
            {"gemm-f32-xf32", [] { return droppingBits(product(4096, 4096, 4096, true, Float)); }},
            {"gemm-f64", [] { return product(4096, 4096, 4096, true, Double); }},
            {"gemm-f32", [] { return product(4096, 4096, 4096, true, Float); }}};
}

std::shared_ptr<void> randomTensor(const TensorDescriptor& layout, uint64_t seed) {
    CommandBuilder build;
    const CommandValue key = build.scalar("seed", UInt64);
    const DataType type = layout.dataType();
    const OperationTag x = build.output("x", type, normal(philox(key)) * (isFloat(type) ? 1.0 : 32.0), 1);
    std::shared_ptr<void> memory = defaultDevice()->allocate(layout.totalAllocatedBytes());
    CommandArguments arguments = build.command()->createArguments();
    arguments.setTensor(x, {type, {layout.totalAllocatedBytes() * 8 / bitsOf(type)}}, memory.get());
    arguments.setScalar(key, seed);
    CommandKernel(build.command()).launchKernel(arguments);
    return memory;
}

/// The largest error among some elements of a product, as a share of their typical size.
double sampledError(const Job& job, std::span<const std::shared_ptr<void>> memory) {
    std::array<std::vector<std::byte>, 3> copies;
    for (size_t at = 0; at < copies.size(); ++at) {
        copies[at].resize(job.tensors[at].layout.totalAllocatedBytes());
        defaultDevice()->copyToHost(copies[at].data(), memory[at].get(), copies[at].size());
    }
    const auto element = [&](size_t at, size_t row, size_t column) {
        const TensorDescriptor& layout = job.tensors[at].layout;
        return readElement(layout.dataType(), copies[at].data(),
                           row * layout.strides()[0] + column * layout.strides()[1]);
    };
    std::mt19937_64 random(1);
    double worst = 0;
    for (int sample = 0; sample < 300; ++sample) {
        const size_t row = random() % job.tensors[2].layout.sizes()[0],
                     column = random() % job.tensors[2].layout.sizes()[1];
        double sum = 0, squares = 0;
        for (size_t k = 0; k < static_cast<size_t>(job.tensors[0].layout.sizes()[1]); ++k) {
            const double term = element(0, row, k) * element(1, k, column);
            sum += term;
            squares += term * term;
        }
        const double error = std::abs(element(2, row, column) - sum) / std::sqrt(squares);
        worst = error <= worst ? worst : std::isnan(error) ? HUGE_VAL : error;
    }
    return worst;
}

CommandParameters parametersFrom(const std::vector<std::string>& fields) {
    const auto number = [&](size_t at) { return at < fields.size() ? std::stoi(fields[at]) : 0; };
    CommandParameters parameters;
    if (number(1) != 0)
        parameters.setTile({number(1), number(2), number(3)});
    const size_t next = number(1) != 0 ? 4 : 2;
    if (number(next) != 0)
        parameters.setWaves(number(next));
    if (number(next + 1) != 0)
        parameters.setPipelineDepth(number(next + 1));
    if (const int parts = number(next + 2); parts != 0)
        parameters.setSplit(parts > 1 ? Split::SplitK : Split::None,
                            parts > 1 ? std::optional(parts) : std::nullopt);
    return parameters;
}

void measure(const std::string& title, const Job& job, CommandParameters parameters) {
    constexpr size_t beyondCache = 200 << 20;
    constexpr int batches = 9, launchesInBatch = 10;
    Device& device = *defaultDevice();
    size_t bytes = 0;
    for (const Tensor& tensor : job.tensors)
        bytes += tensor.layout.totalAllocatedBytes();
    std::vector<std::shared_ptr<void>> memory;
    std::vector<CommandArguments> copies;
    while (copies.size() * bytes < beyondCache) {
        CommandArguments& arguments = copies.emplace_back(job.command->createArguments());
        for (const auto& [tag, layout] : job.tensors)
            arguments.setTensor(tag, layout, memory.emplace_back(randomTensor(layout, memory.size())).get());
        for (const auto& [tag, value] : job.scalars)
            arguments.setScalar(tag, value);
    }

    CommandKernel kernel(job.command);
    parameters.setAllowXf32(job.mayDropBits);
    kernel.setCommandParameters(parameters);
    const size_t workspaceBytes = kernel.workspaceBytes(copies[0]);
    const std::shared_ptr<void> workspace = device.allocate(workspaceBytes);
    size_t turn = 0;
    const auto launch = [&] {
        for (int count = 0; count < launchesInBatch; ++count)
            kernel.launchKernel(copies[turn++ % copies.size()], nullptr,
                                Workspace{workspace.get(), workspaceBytes});
    };
    std::vector<double> times(batches);
    for (double& seconds : times) {
        launch(); // so that the GPU is busy when the first event comes
        seconds = device.time(launch).value() / launchesInBatch;
    }
    std::ranges::sort(times);
    const double seconds = times[batches / 2];
    const CompiledKernel compiled = kernel.prepare(copies[0]);
    fmt::print("{:30} {:8.1f} us {:5.2f} TB/s {:4.0f} TFLOP/s  {}", title, 1e6 * seconds,
               static_cast<double>(bytes) / seconds / 1e12, job.operations / seconds / 1e12, compiled.plan());
    if (job.operations > 0)
        fmt::print(", depth {}", compiled.parameters().pipelineDepth.value_or(1));
    fmt::print("{}\n", job.isProduct && sampledError(job, memory) > 0x1p-5 ? "  WRONG" : "");
    std::fflush(stdout);
}

} // namespace

int main(int count, char** words) try {
    if (!defaultDevice()->time([] {})) {
        fmt::print(stderr, "{} has no clock; this benchmark needs a GPU\n", defaultDevice()->description());
        return 2;
    }
    fmt::print("{}\n", defaultDevice()->description());
    const auto all = jobs();
    std::vector<std::string> wishes(words + 1, words + count);
    for (size_t at = 0; count == 1 && at < all.size(); ++at)
        wishes.push_back(all[at].first);
    for (const std::string& wish : wishes) {
        const size_t colon = std::min(wish.find(':'), wish.size());
        const auto job =
            std::ranges::find(all, wish.substr(0, colon), [](const auto& row) { return row.first; });
        if (job == all.end())
            throw std::invalid_argument("there is no job " + wish);
        std::vector<std::string> fields;
        boost::split(fields, wish.substr(colon), boost::is_any_of(":x"));
        try {
            measure(wish, job->second(), parametersFrom(fields));
        } catch (const Error& error) {
            fmt::print("{:30} {}\n", wish, error.what());
        }
    }
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
