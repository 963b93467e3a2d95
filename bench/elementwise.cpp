// What each function and conversion costs: vector ALU instructions an element in a contiguous kernel, as the
// simulator counts them, less one a thread for its address.
#include <roller/roller.hpp>
#include <roller/simulator.hpp>

#include <fmt/core.h>

#include <iostream>

namespace roller::bench {
namespace {

using enum DataType;
constexpr int64_t count = int64_t{1} << 26;

/// Builds a Command on rows of memory, and runs its first workgroup.
class Probe : public CommandBuilder {
public:
    explicit Probe(Target target)
        : simulator_(makeSimulator(target, {.chooseWorkgroups = [](const LaunchShape&) {
                                       return std::vector<WorkgroupId>{{0, 0, 0}};
                                   }})) {}

    CommandValue row(DataType type, int64_t size = count) {
        const CommandValue value = input("", type, 1);
        tensors_.emplace_back(value, TensorDescriptor(type, {size}));
        return value;
    }
    CommandValue argument(DataType type) { return scalars_.emplace_back(scalar("", type)); }

    double instructionsFor(const CommandValue& value) {
        tensors_.emplace_back(output("", value.type(), value), TensorDescriptor(value.type(), {count}));
        CommandArguments arguments = command()->createArguments();
        std::vector<std::shared_ptr<void>> memory;
        for (const auto& [tag, layout] : tensors_)
            arguments.setTensor(
                tag, layout, memory.emplace_back(simulator_->allocate(layout.totalAllocatedBytes())).get());
        for (const CommandValue& each : scalars_)
            arguments.setScalar(each, 7);
        CommandKernel kernel(command());
        kernel.setContext(Context(simulator_));
        kernel.launchKernel(arguments);

        const SimulatorCounters counters = simulator_->counters();
        uint64_t instructions = 0;
        for (const auto& [name, times] : counters.opcodes)
            instructions += name.starts_with("v_") ? times : 0;
        const uint64_t elements = 8 * counters.globalBytesWritten / bitsOf(value.type());
        return 64.0 * static_cast<double>(instructions - counters.waves) / static_cast<double>(elements);
    }

private:
    std::shared_ptr<Simulator> simulator_;
    std::vector<std::pair<Operations::OperationTag, TensorDescriptor>> tensors_;
    std::vector<CommandValue> scalars_;
};

void report(const std::string& name, const std::function<CommandValue(Probe&)>& build) {
    fmt::print("{:<34}", name);
    for (Target target : allTargets) {
        Probe probe(target);
        fmt::print("{:>8.1f}", probe.instructionsFor(build(probe)));
    }
    fmt::print("\n");
}

void run() {
    fmt::print("{:<34}", "");
    for (Target target : allTargets)
        fmt::print("{:>8}", toString(target));
    fmt::print("\n");

    using Function = std::pair<const char*, CommandValue (*)(const CommandValue&)>;
    for (const Function& function : {Function{"sqrt", sqrt},
                                     {"rsqrt", rsqrt},
                                     {"exp2", exp2},
                                     {"exp", exp},
                                     {"log", log},
                                     {"tanh", tanh},
                                     {"erf", erf},
                                     {"sigmoid", sigmoid},
                                     {"silu", silu},
                                     {"gelu", gelu},
                                     {"cos2Pi", cos2Pi}})
        report(function.first, [&](Probe& probe) { return function.second(probe.row(Float)); });
    for (DataType type : {Float, Double, UInt32, Int32, UInt64})
        report(fmt::format("{} / tensor", toString(type)),
               [&](Probe& probe) { return probe.row(type) / probe.row(type); });
    for (DataType type : {UInt32, Int32, UInt64})
        report(fmt::format("{} / scalar", toString(type)),
               [&](Probe& probe) { return probe.row(type) / probe.argument(type); });

    for (DataType type : {Half, BFloat16, FP8, BF8, FP8Fnuz, FP6, FP4}) {
        report(fmt::format("{} to f32", toString(type)),
               [&](Probe& probe) { return cast(probe.row(type), Float); });
        report(fmt::format("f32 to {}", toString(type)),
               [&](Probe& probe) { return cast(probe.row(Float), type); });
    }
    report("f32 to e4m3, stochastic by Philox",
           [](Probe& probe) { return stochasticRound(probe.row(Float), FP8, probe.argument(UInt64)); });
    for (DataType type : {FP8, BF8, FP6, FP4})
        report(fmt::format("{} times e8m0 to bf16", toString(type)), [&](Probe& probe) {
            return cast(dequantize(probe.row(type), probe.row(E8M0, count / 32), 0, 32), BFloat16);
        });
}

} // namespace
} // namespace roller::bench

int main() try { roller::bench::run(); } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
