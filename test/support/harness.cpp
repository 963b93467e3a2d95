#include "support/harness.hpp"

#include "isa/opcode.hpp"
#include "reference/reference.hpp"
#include "support/catch.hpp"
#include "support/covered_opcodes.hpp"

#include <roller/check.hpp>
#include <roller/elements.hpp>

namespace roller::test {
namespace {

/// The static check cannot always tell which LDS bytes an access touches; the simulator can.
std::string findingsIn(const CompiledKernel& kernel) {
    std::string text;
    for (const Finding& finding : checkCodeObject(kernel.codeObject()).findings)
        if (finding.severity != Severity::Unknown)
            text += toString(finding) + "\n";
    return text;
}

/// Instructions whose simulation nothing outside roller vouches for.
std::string uncoveredOpcodesIn(const std::string& assembly) {
    static const std::set<std::string> covered = coveredOpcodes();
    std::set<std::string> used;
    const std::string code = assembly.substr(0, assembly.find(".amdgpu_metadata"));
    for (size_t at = code.find("\n    "); at != std::string::npos; at = code.find("\n    ", at + 1))
        used.insert(code.substr(at + 5, code.find_first_of(" \n", at + 5) - at - 5));
    std::string text;
    for (std::string name : used) {
        for (std::string_view form : {"_e32", "_e64", "_sdwa", "_dpp"})
            if (name.ends_with(form))
                name.resize(name.size() - form.size());
        const auto opcode = isa::findOpcode(name);
        // A trap computes nothing.
        if (opcode && *opcode != isa::Opcode::s_trap &&
            !covered.contains(std::string(isa::info(*opcode).name)))
            text += name + " ";
    }
    return text;
}

} // namespace

std::shared_ptr<Device> testDeviceFor(Target target) {
    const std::shared_ptr<Device> device = defaultDevice();
    return isAmd(device->target()) ? deviceFor(target) : device;
}

Harness::Harness(Target target) : device_(testDeviceFor(target)) {}

Harness::Harness(std::shared_ptr<Device> device) : device_(std::move(device)) {}

Harness::~Harness() { // NOLINT(bugprone-exception-escape): the checks report, and do not throw
    checkRecorded();
}

void Harness::checkRecorded() {
    if (recorded_.empty())
        return;
    std::string difference;
    CHECK_NOTHROW(difference = checkAgainstLlvm(recorded_));
    CHECK_THAT(difference, Catch::Matchers::Equals(""));
    recorded_.clear();
}

Context Harness::context(bool specialize) const {
    return Context(device_, {.specialize = specialize, .validate = true});
}

void Harness::record(const CompiledKernel& kernel) {
    constexpr size_t batch = 200;
    if (!isAmd(device_->target())) // The driver assembles it.
        return;
    const auto* first = reinterpret_cast<const char*>(kernel.codeObject().data());
    const std::string_view bytes(first, kernel.codeObject().size());
    if (!seen_.insert(std::hash<std::string_view>()(bytes)).second)
        return;
    recorded_.push_back({kernel.assembly(), {bytes.begin(), bytes.end()}, device_->target()});
    CHECK_THAT(findingsIn(kernel), Catch::Matchers::Equals(""));
    CHECK_THAT(uncoveredOpcodesIn(recorded_.back().assembly), Catch::Matchers::Equals(""));
    if (recorded_.size() == batch)
        checkRecorded();
}

CommandKernel Harness::kernelFor(const Command& command, const CommandParameters& parameters,
                                 bool specialize) const {
    CommandKernel kernel(command);
    kernel.setContext(context(specialize));
    kernel.setCommandParameters(parameters);
    return kernel;
}

CompiledKernel Harness::compile(const Command& command, const RuntimeArguments& arguments,
                                const CommandParameters& parameters, bool specialize) {
    CompiledKernel compiled = kernelFor(command, parameters, specialize).prepare(arguments);
    record(compiled);
    return compiled;
}

CompiledKernel Harness::run(const Command& command, const RuntimeArguments& arguments,
                            const CommandParameters& parameters, bool specialize) {
    CommandKernel kernel = kernelFor(command, parameters, specialize);
    CompiledKernel compiled = kernel.prepare(arguments);
    record(compiled);
    kernel.launchKernel(arguments);
    device_->synchronize();
    return compiled;
}

DeviceTensor::DeviceTensor(Device& device, TensorDescriptor layout, std::span<const double> values,
                           int offset)
    : device_(&device), layout_(std::move(layout)) {
    const std::vector<std::byte> bytes =
        values.empty() ? reference::blankTensor(layout_) : reference::filledTensor(layout_, values);
    const size_t skipped = static_cast<size_t>(offset) * bitsOf(layout_.dataType()) / 8;
    bytes_ = bytes.size();
    memory_ = device.allocate(skipped + bytes_);
    first_ = bytes_ == 0 ? nullptr : static_cast<std::byte*>(memory_.get()) + skipped;
    device.copyToDevice(first_, bytes.data(), bytes_);
}

void DeviceTensor::bind(CommandArguments& arguments, Operations::OperationTag tag) const {
    arguments.setTensor(tag, layout_, first_);
}

std::vector<double> DeviceTensor::values() const {
    std::vector<std::byte> bytes(bytes_);
    device_->copyToHost(bytes.data(), first_, bytes_);
    std::vector<double> result = readTensor(layout_, bytes.data());
    const bool paddingIsIntact = reference::paddingIsIntact(layout_, std::move(bytes), result);
    CHECK(paddingIsIntact);
    return result;
}

} // namespace roller::test
