// Choosing a device. Each is made on first use and then shared by the whole process, since memory from one
// call of `defaultDevice` must be valid for the next.
#include "runtime/hip/device.hpp"

#include "lib/fail.hpp"

#include <roller/simulator.hpp>

#include <boost/algorithm/string/predicate.hpp>

#include <cstdlib>
#include <mutex>

namespace roller {
namespace {

/// A device that is made once. If making it throws, the next use tries again.
class Slot {
public:
    template <class Make>
    std::shared_ptr<Device> get(const Make& make) {
        const std::scoped_lock lock(mutex_);
        if (!device_)
            device_ = make();
        return device_;
    }

private:
    std::mutex mutex_;
    std::shared_ptr<Device> device_;
};

/// Made after HIP has started, and so destroyed before HIP's own static objects are.
struct HipDevices {
    std::shared_ptr<hip::Library> library = std::make_shared<hip::Library>();
    std::vector<Slot> slots = std::vector<Slot>(library->deviceCount());

    ~HipDevices() { library->closed = true; }
};

HipDevices& hipDevices() {
    static HipDevices devices;
    return devices;
}

std::shared_ptr<Device> simulatorFor(Target target) {
    static std::array<Slot, allTargets.size()> slots;
    return slots.at(static_cast<size_t>(target)).get([&] { return makeSimulator(target); });
}

enum class Wish : uint8_t { Automatic, Hip, Simulator };

Wish wish() {
    const char* text = std::getenv("ROLLER_DEVICE");
    if (text == nullptr || *text == 0)
        return Wish::Automatic;
    if (boost::iequals(text, "hip"))
        return Wish::Hip;
    if (boost::iequals(text, "sim") || boost::iequals(text, "simulator"))
        return Wish::Simulator;
    fail<RequestError>("ROLLER_DEVICE is '{}'; it may be hip or sim, or be unset", text);
}

/// The calling thread's current HIP device; null if the simulator is to be used.
std::shared_ptr<Device> currentGpu() {
    if (wish() == Wish::Simulator || (wish() == Wish::Automatic && hipDeviceCount() == 0))
        return nullptr;
    const hip::Library& library = *hipDevices().library;
    if (library.deviceCount() == 0)
        fail<DeviceError>("ROLLER_DEVICE asks for HIP, but {}", library.absence());
    int ordinal = 0;
    library.check(library.getDevice(&ordinal), "tell the current device");
    return hipDevice(ordinal);
}

} // namespace

int hipDeviceCount() {
    return hipDevices().library->deviceCount();
}

std::shared_ptr<Device> hipDevice(int ordinal) {
    HipDevices& devices = hipDevices();
    if (devices.slots.empty())
        fail<DeviceError>("there is no HIP device {}: {}", ordinal, devices.library->absence());
    if (ordinal < 0 || ordinal >= hipDeviceCount())
        fail<RequestError>("there is no HIP device {}; they go from 0 to {}", ordinal, hipDeviceCount() - 1);
    return devices.slots[ordinal].get([&] { return hip::openDevice(devices.library, ordinal); });
}

std::shared_ptr<Device> defaultDevice() {
    const std::shared_ptr<Device> gpu = currentGpu();
    return gpu ? gpu : simulatorFor(Target::Gfx942);
}

std::shared_ptr<Device> deviceFor(Target target) {
    std::shared_ptr<Device> gpu = currentGpu();
    if (gpu && gpu->target() == target)
        return gpu;
    if (wish() == Wish::Hip)
        fail<TargetError>("ROLLER_DEVICE asks for HIP, but {} is not a {}", gpu->description(),
                          toString(target));
    return simulatorFor(target);
}

} // namespace roller
