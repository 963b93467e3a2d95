// The timing model as a Device. A simulator loads its code and holds its memory.
#include <roller/timing.hpp>

#include "lib/fail.hpp"
#include "sim/timing/card.hpp"
#include "sim/timing/model.hpp"

#include <mutex>
#include <utility>

namespace roller {
namespace sim::timing {
namespace {

/// What a device shares with its kernels.
struct Log {
    std::mutex mutex;
    TimingOptions options;
    std::vector<LaunchTime> launches;
};

const ModelledKernel& modelled(const DeviceKernel& kernel) {
    const auto* result = dynamic_cast<const ModelledKernel*>(&kernel);
    if (result == nullptr)
        fail<RequestError>("only a kernel that a simulator or a timing model loaded can be modelled");
    return *result;
}

class LoggingKernel final : public ModelledKernel {
public:
    LoggingKernel(std::shared_ptr<DeviceKernel> simulated, std::shared_ptr<Log> log)
        : simulated_(std::move(simulated)), log_(std::move(log)) {}

    LoadedKernel loaded() const override { return modelled(*simulated_).loaded(); }

    void launch(const LaunchShape& shape, std::span<const std::byte> arguments, Stream /*stream*/) override {
        std::unique_lock lock(log_->mutex);
        const TimingOptions options = log_->options;
        lock.unlock();
        LaunchTime time = modelLaunch(loaded(), shape, arguments, options);
        lock.lock();
        if (time.workgroups != 0)
            log_->launches.push_back(std::move(time));
    }

private:
    const std::shared_ptr<DeviceKernel> simulated_;
    const std::shared_ptr<Log> log_;
};

class LoggingModule final : public Module {
public:
    LoggingModule(std::shared_ptr<Module> simulated, std::shared_ptr<Log> log)
        : simulated_(std::move(simulated)), log_(std::move(log)) {}

    std::shared_ptr<DeviceKernel> kernel(const std::string& name) override {
        return std::make_shared<LoggingKernel>(simulated_->kernel(name), log_);
    }

private:
    const std::shared_ptr<Module> simulated_;
    const std::shared_ptr<Log> log_;
};

class ModelDevice final : public TimingModel {
public:
    ModelDevice(Target target, const TimingOptions& options) : simulator_(makeZeroFilledSimulator(target)) {
        setOptions(options);
    }

    std::string description() const override { return fmt::format("{} timing model", toString(target())); }
    Target target() const override { return simulator_->target(); }
    int computeUnits() const override { return simulator_->computeUnits(); }

    std::shared_ptr<void> allocate(size_t bytes) override { return simulator_->allocate(bytes); }
    void copyToDevice(void* destination, const void* source, size_t bytes) override {
        simulator_->copyToDevice(destination, source, bytes);
    }
    void copyToHost(void* destination, const void* source, size_t bytes) override {
        simulator_->copyToHost(destination, source, bytes);
    }

    std::shared_ptr<Module> load(std::vector<std::byte> codeObject) override {
        return std::make_shared<LoggingModule>(simulator_->load(std::move(codeObject)), log_);
    }
    bool isCapturing(Stream /*stream*/) override { return false; }
    void synchronize(Stream /*stream*/) override {}

    void setOptions(const TimingOptions& options) override {
        checkOptions(options);
        const std::lock_guard lock(log_->mutex);
        log_->options = options;
    }
    std::vector<LaunchTime> takeLaunches() override {
        const std::lock_guard lock(log_->mutex);
        return std::exchange(log_->launches, {});
    }

private:
    const std::shared_ptr<Simulator> simulator_;
    const std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

} // namespace
} // namespace sim::timing

LaunchTime modelLaunch(DeviceKernel& kernel, const LaunchShape& shape, std::span<const std::byte> arguments,
                       const TimingOptions& options) {
    return sim::timing::modelLaunch(sim::timing::modelled(kernel).loaded(), shape, arguments, options);
}

double memoryBandwidth(Target target) {
    return sim::timing::cardOf(target).readBytesPerSecond;
}

std::shared_ptr<TimingModel> makeTimingModel(Target target, const TimingOptions& options) {
    return std::make_shared<sim::timing::ModelDevice>(target, options);
}

double totalSeconds(std::span<const LaunchTime> launches) {
    double seconds = 0;
    for (const LaunchTime& launch : launches)
        seconds += launch.seconds;
    return seconds;
}

} // namespace roller
