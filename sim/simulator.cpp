// The simulator as a Device.
#include <roller/simulator.hpp>

#include "isa/launch.hpp"
#include "lib/fail.hpp"
#include "sim/launch.hpp"
#include "sim/timing/model.hpp"

#include <cstring>
#include <mutex>

namespace roller {
namespace sim {
namespace {

class SimulatedDevice final : public Simulator, public std::enable_shared_from_this<SimulatedDevice> {
public:
    SimulatedDevice(Target target, SimulatorOptions options, bool hasGarbage = true)
        : target_(target), hasGarbage_(hasGarbage) {
        if (!isAmd(target))
            fail<TargetError>("{} has no simulator or timing model, and runs only on its GPU; gfx90a, gfx942 "
                              "and gfx950 have both",
                              toString(target));
        setOptions(std::move(options));
    }

    std::string description() const override {
        return fmt::format("{} simulator (on the CPU)", toString(target_));
    }
    Target target() const override { return target_; }
    int computeUnits() const override { return computeUnitsOf(target_, options()); }

    std::shared_ptr<void> allocate(size_t bytes) override {
        return memory_->allocate(bytes, hasGarbage_ ? std::optional(options().seed) : std::nullopt);
    }

    void copyToDevice(void* destination, const void* source, size_t bytes) override {
        copy(destination, source, bytes, destination);
    }
    void copyToHost(void* destination, const void* source, size_t bytes) override {
        copy(destination, source, bytes, source);
    }
    bool isAllocated(const void* address, size_t bytes) const override {
        return memory_->find(deviceAddress(address), bytes).has_value();
    }

    std::shared_ptr<Module> load(std::vector<std::byte> codeObject) override;
    bool isCapturing(Stream /*stream*/) override { return false; }
    void synchronize(Stream /*stream*/) override {}

    SimulatorOptions options() const override {
        const std::lock_guard lock(mutex_);
        return options_;
    }
    void setOptions(SimulatorOptions options) override {
        if (options.threads < 0 || options.computeUnits < 0)
            fail<ParameterError>("the simulator's threads ({}) and compute units ({}) must be 0 or more",
                                 options.threads, options.computeUnits);
        const std::lock_guard lock(mutex_);
        options_ = std::move(options);
    }

    SimulatorCounters counters() const override {
        const std::lock_guard lock(mutex_);
        return totals_.named();
    }
    void resetCounters() override {
        const std::lock_guard lock(mutex_);
        totals_ = {};
    }
    void count(const Totals& totals) {
        const std::lock_guard lock(mutex_);
        totals_.counters += totals.counters;
        for (size_t opcode = 0; opcode < totals.opcodes.size(); ++opcode)
            totals_.opcodes[opcode] += totals.opcodes[opcode];
    }

    const Memory& memory() const { return *memory_; }

private:
    void copy(void* destination, const void* source, size_t bytes, const void* onDevice) const {
        if (bytes == 0)
            return;
        if (destination == nullptr || source == nullptr)
            fail<ArgumentError>("cannot copy {} bytes from or to a null pointer", bytes);
        if (!isAllocated(onDevice, bytes))
            fail<DeviceError>("cannot copy {}", memory_->describeMiss(deviceAddress(onDevice), bytes));
        std::memmove(destination, source, bytes);
    }

    const Target target_;
    const bool hasGarbage_;
    const std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
    mutable std::mutex mutex_;
    SimulatorOptions options_;
    Totals totals_;
};

class SimulatedKernel final : public timing::ModelledKernel {
public:
    SimulatedKernel(std::shared_ptr<SimulatedDevice> device, std::shared_ptr<const LoadedObject> loaded,
                    const isa::KernelInfo& kernel)
        : device_(std::move(device)), program_(std::move(loaded), kernel), limits_(kernel) {}

    void launch(const LaunchShape& shape, std::span<const std::byte> arguments, Stream /*stream*/) override {
        if (!limits_.admit(shape, arguments.size()))
            return;
        const SimulatorOptions options = device_->options();
        Launch launch(program_, device_->memory(), options, shape, arguments);
        device_->count(runWorkgroups(launch));
    }

    timing::LoadedKernel loaded() const override {
        return {program_, device_->memory(), limits_, device_->computeUnits()};
    }

private:
    const std::shared_ptr<SimulatedDevice> device_;
    const Program program_;
    const isa::LaunchLimits limits_;
};

class SimulatedModule final : public Module {
public:
    SimulatedModule(std::shared_ptr<SimulatedDevice> device, isa::CodeObject object)
        : device_(std::move(device)), loaded_(std::make_shared<LoadedObject>(std::move(object))) {}

    std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
        const isa::KernelInfo* info = &isa::kernelNamed(loaded_->object().kernels, name);
        const std::lock_guard lock(mutex_);
        std::shared_ptr<DeviceKernel>& kernel = kernels_[info];
        if (!kernel)
            kernel = std::make_shared<SimulatedKernel>(device_, loaded_, *info);
        return kernel;
    }

private:
    const std::shared_ptr<SimulatedDevice> device_;
    const std::shared_ptr<const LoadedObject> loaded_;
    std::mutex mutex_;
    std::map<const isa::KernelInfo*, std::shared_ptr<DeviceKernel>> kernels_;
};

std::shared_ptr<Module> SimulatedDevice::load(std::vector<std::byte> codeObject) {
    isa::CodeObject object =
        isa::readCodeObject({reinterpret_cast<const uint8_t*>(codeObject.data()), codeObject.size()});
    if (object.target != target_)
        fail<TargetError>("the code object is for {}, but the device is a {}", toString(object.target),
                          description());
    return std::make_shared<SimulatedModule>(shared_from_this(), std::move(object));
}

std::string messageOf(const Fault& fault) {
    const auto [x, y, z] = fault.workgroup;
    return fmt::format("{} in kernel {}, workgroup ({}, {}, {}), wave {}, at {:#x} `{}`: {}",
                       toString(fault.kind), fault.kernel, x, y, z, fault.wave, fault.address,
                       fault.instruction, fault.cause);
}

} // namespace

std::shared_ptr<Simulator> timing::makeZeroFilledSimulator(Target target) {
    return std::make_shared<SimulatedDevice>(target, SimulatorOptions{}, false);
}

} // namespace sim

std::string_view toString(FaultKind kind) {
    switch (kind) {
    case FaultKind::OutOfBounds: return "out of bounds";
    case FaultKind::Misaligned: return "misaligned";
    case FaultKind::MissingWait: return "missing wait";
    case FaultKind::MissingWaitState: return "missing wait state";
    case FaultKind::UndefinedValue: return "undefined value";
    case FaultKind::Disputed: return "disputed behaviour";
    case FaultKind::LdsRace: return "LDS race";
    case FaultKind::GlobalRace: return "global race";
    case FaultKind::Deadlock: return "deadlock";
    case FaultKind::Trap: return "trap";
    case FaultKind::Unsupported: return "unsupported";
    }
    return "unknown fault";
}

SimulatorFault::SimulatorFault(Fault fault)
    : DeviceError(sim::messageOf(fault)), fault_(std::make_shared<const Fault>(std::move(fault))) {}

SimulatorCounters& SimulatorCounters::operator+=(const SimulatorCounters& other) {
    using Self = SimulatorCounters;
    for (const auto count :
         {&Self::launches, &Self::workgroups, &Self::waves, &Self::instructions, &Self::matrixFlops,
          &Self::globalBytesRead, &Self::globalBytesWritten, &Self::scalarBytesRead, &Self::ldsBytesRead,
          &Self::ldsBytesWritten, &Self::ldsCycles, &Self::ldsConflictCycles})
        this->*count += other.*count;
    for (const auto& [name, count] : other.opcodes)
        opcodes[name] += count;
    return *this;
}

std::shared_ptr<Simulator> makeSimulator(Target target, SimulatorOptions options) {
    return std::make_shared<sim::SimulatedDevice>(target, std::move(options));
}

} // namespace roller
