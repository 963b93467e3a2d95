#include "outcome.hpp"

#include <roller/elements.hpp>
#include <roller/interpreter.hpp>

namespace roller::tool {
namespace {

using Bytes = std::vector<std::byte>;
using Memory = std::map<std::string, Bytes>;

Values generateInputs(const Job& job, uint64_t seed) {
    Values values;
    for (const Operand& input : job.inputs) {
        seed = seed * 0x9E3779B97F4A7C15 + 1; // so that no two tensors, or runs with near seeds, share values
        values[input.name] =
            input.generate
                ? input.generate(seed)
                : reference::randomValues(input.layout.dataType(), input.layout.totalLogicalElements(), seed);
    }
    return values;
}

Memory memoryBefore(const Job& job, const Values& inputs) {
    Memory memory;
    for (const Operand& input : job.inputs)
        if (input.tag.isSet())
            memory[input.name] = reference::filledTensor(input.layout, inputs.at(input.name));
    for (const Operand* output : job.outputs())
        memory[output->name] = reference::blankTensor(output->layout);
    return memory;
}

Memory interpreted(const Job& job, const Values& inputs) {
    Memory memory = memoryBefore(job, inputs);
    interpret(*job.command,
              job.arguments([&](const Operand& operand) { return memory.at(operand.name).data(); }));
    return memory;
}

Outcome judge(const Job& job, Values inputs, const Memory& memory) {
    Outcome outcome{std::move(inputs)};
    const auto stored = [](const Operand& output, const Memory& from) {
        return readTensor(output.layout, from.at(output.name).data());
    };
    for (const Operand* output : job.outputs())
        outcome.values[output->name] = stored(*output, memory);
    if (job.decode)
        job.decode(outcome.values);

    const auto judgeOne = [&](const Operand& output, const reference::Expected& expected) {
        const std::vector<double> actual = stored(output, memory);
        const reference::Comparison comparison =
            reference::compare(output.layout.dataType(), actual, expected);
        outcome.total.elements += comparison.elements;
        outcome.total.wrong += comparison.wrong;
        outcome.total.worstError = std::max(outcome.total.worstError, comparison.worstError);
        if (!comparison.agrees())
            outcome.problems.push_back((job.otherOutputs.empty() ? "" : output.name + ": ") +
                                       comparison.firstWrong);
        if (!reference::paddingIsIntact(output.layout, memory.at(output.name), actual))
            outcome.problems.push_back("the padding of " + output.name + " was overwritten");
    };
    judgeOne(job.output, job.expect
                             ? job.expect(outcome.values)
                             : reference::Expected{stored(job.output, interpreted(job, outcome.values))});
    for (const OtherOutput& output : job.otherOutputs)
        judgeOne(output, output.expect(outcome.values));
    return outcome;
}

} // namespace

Outcome runOn(Device& device, const Job& job, uint64_t seed,
              const std::function<void(const Placement&)>& launch,
              const std::function<void(const Placement&)>& afterwards) {
    Values inputs = generateInputs(job, seed);
    Memory memory = memoryBefore(job, inputs);
    std::map<std::string, std::shared_ptr<void>> onDevice;
    for (const auto& [name, bytes] : memory)
        device.copyToDevice((onDevice[name] = device.allocate(bytes.size())).get(), bytes.data(),
                            bytes.size());
    const Placement place = [&](const Operand& operand) { return onDevice.at(operand.name).get(); };
    launch(place);
    for (const Operand* output : job.outputs()) {
        Bytes& bytes = memory.at(output->name);
        device.copyToHost(bytes.data(), onDevice.at(output->name).get(), bytes.size());
    }
    if (afterwards)
        afterwards(place);
    return judge(job, std::move(inputs), memory);
}

Outcome runOnInterpreter(const Job& job, uint64_t seed) {
    Values inputs = generateInputs(job, seed);
    const Memory memory = interpreted(job, inputs);
    return judge(job, std::move(inputs), memory);
}

} // namespace roller::tool
