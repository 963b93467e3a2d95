// A device that runs nothing, and keeps what its last launches were given.
#pragma once

#include <roller/device.hpp>

#include <bit>
#include <utility>

namespace roller::test {

class Recorder : public Device {
public:
    struct Launch {
        std::string kernel;
        uint32_t workgroups = 0, threads = 0;
        std::vector<std::byte> arguments;
        bool operator==(const Launch&) const = default;
    };

    std::vector<Launch> take() { return std::exchange(launches_, {}); }

    std::string description() const override { return "recorder"; }
    Target target() const override { return Target::Gfx942; }
    int computeUnits() const override { return 304; }
    /// The address is always the same, and must not be followed.
    std::shared_ptr<void> allocate(size_t) override {
        return {addressOf(1000), [](void*) {}};
    }
    void copyToDevice(void*, const void*, size_t) override {}
    void copyToHost(void*, const void*, size_t) override {}
    std::shared_ptr<Module> load(std::vector<std::byte>) override { return std::make_shared<Code>(*this); }
    bool isCapturing(Stream) override { return false; }
    void synchronize(Stream) override {}

    /// Far enough from the others for any tensor that a test makes.
    static void* addressOf(int number) { return std::bit_cast<void*>(uintptr_t(number + 1) << 44); }

private:
    struct Code : Module, DeviceKernel {
        explicit Code(Recorder& device, std::string name = {}) : device(device), name(std::move(name)) {}
        std::shared_ptr<DeviceKernel> kernel(const std::string& wanted) override {
            return std::make_shared<Code>(device, wanted);
        }
        void launch(const LaunchShape& shape, std::span<const std::byte> bytes, Stream) override {
            device.launches_.push_back(
                {name, shape.workgroups[0], shape.workgroupSize[0], {bytes.begin(), bytes.end()}});
        }
        Recorder& device;
        std::string name;
    };

    std::vector<Launch> launches_;
};

} // namespace roller::test
