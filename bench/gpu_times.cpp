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

Job dropout(size_t columns) {
    const kernels::DropoutBlock block = kernels::dropoutBlock(BFloat16);
    const TensorDescriptor layout = matrix(BFloat16, 16384, columns);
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

std::vector<std::pair<std::string, std::function<Job()>>> jobs() {
    return {{"add", add},
            {"dropout", [] { return dropout(4096); }},
            {"dropout-odd", [] { return dropout(4095); }},
            {"gemm", [] { return product(4096, 4096, 4096); }},
            {"gemm-nn", [] { return product(4096, 4096, 4096, false); }},
            {"gemm-odd", [] { return product(4097, 4095, 4099); }},
            {"gemm-16", [] { return product(16, 14336, 4096); }},
            {"gemm-1", [] { return product(1, 4096, 4096); }},
            {"gemm-1024", [] { return product(1024, 1024, 1024); }},
            {"gemm-i8", [] { return product(4096, 4096, 4096, true, Int8); }},
            {"gemm-e4m3", [] { return product(4096, 4096, 4096, true, FP8); }},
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

void measure(const std::string& title, const Job& job, const CommandParameters& parameters) {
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
        } catch (const ParameterError& error) {
            fmt::print("{:30} {}\n", wish, error.what());
        }
    }
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
