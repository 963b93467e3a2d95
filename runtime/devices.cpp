// Choosing a device. Each is made on first use and then shared by the whole process, since memory from one
// call of `defaultDevice` must be valid for the next.
#include "runtime/cuda/device.hpp"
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

struct CudaDevices {
    std::shared_ptr<cuda::Driver> driver = std::make_shared<cuda::Driver>();
    std::vector<Slot> slots = std::vector<Slot>(driver->deviceCount());

    ~CudaDevices() { driver->closed = true; }
};

CudaDevices& cudaDevices() {
    static CudaDevices devices;
    return devices;
}

std::shared_ptr<Device> currentCudaDevice() {
    const cuda::Driver& driver = *cudaDevices().driver;
    return cudaDevice(driver.deviceCount() == 0 ? 0 : driver.currentOrdinal());
}

std::shared_ptr<Device> simulatorFor(Target target) {
    static std::array<Slot, allTargets.size()> slots;
    if (!isAmd(target))
        return makeSimulator(target); // which says that there is none
    return slots.at(static_cast<size_t>(target)).get([&] { return makeSimulator(target); });
}

enum class Wish : uint8_t { Automatic, Hip, Cuda, Simulator };

Wish wish() {
    const char* text = std::getenv("ROLLER_DEVICE");
    if (text == nullptr || *text == 0)
        return Wish::Automatic;
    if (boost::iequals(text, "hip"))
        return Wish::Hip;
    if (boost::iequals(text, "cuda"))
        return Wish::Cuda;
    if (boost::iequals(text, "sim") || boost::iequals(text, "simulator"))
        return Wish::Simulator;
    fail<RequestError>("ROLLER_DEVICE is '{}'; it may be hip, cuda or sim, or be unset", text);
}

/// The calling thread's current device; null if the simulator is to be used.
std::shared_ptr<Device> currentGpu() {
    if (wish() == Wish::Simulator)
        return nullptr;
    if (wish() == Wish::Cuda)
        return currentCudaDevice();
    if (wish() == Wish::Automatic && hipDeviceCount() == 0) {
        // Many machines have some other NVIDIA GPU, and their users want the simulator.
        const cuda::Driver& driver = *cudaDevices().driver;
        const bool isUsable =
            driver.deviceCount() > 0 && cuda::obstacleTo(driver, driver.currentOrdinal()).empty();
        return isUsable ? currentCudaDevice() : nullptr;
    }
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

int cudaDeviceCount() {
    return cudaDevices().driver->deviceCount();
}

std::shared_ptr<Device> cudaDevice(int ordinal) {
    CudaDevices& devices = cudaDevices();
    if (devices.slots.empty())
        fail<DeviceError>("there is no CUDA device {}: {}", ordinal, devices.driver->absence());
    if (ordinal < 0 || ordinal >= cudaDeviceCount())
        fail<RequestError>("there is no CUDA device {}; they go from 0 to {}", ordinal,
                           cudaDeviceCount() - 1);
    return devices.slots[ordinal].get([&] { return cuda::openDevice(devices.driver, ordinal); });
}

std::shared_ptr<Device> defaultDevice() {
    const std::shared_ptr<Device> gpu = currentGpu();
    return gpu ? gpu : simulatorFor(Target::Gfx942);
}

std::shared_ptr<Device> deviceFor(Target target) {
    std::shared_ptr<Device> gpu = currentGpu();
    if (gpu && gpu->target() == target)
        return gpu;
    if (wish() == Wish::Hip || wish() == Wish::Cuda)
        fail<TargetError>("ROLLER_DEVICE asks for {}, but {} is not a {}",
                          wish() == Wish::Hip ? "HIP" : "CUDA", gpu->description(), toString(target));
    return isAmd(target) || wish() == Wish::Simulator ? simulatorFor(target) : currentCudaDevice();
}

} // namespace roller
