#include <roller/context.hpp>

#include "lib/fail.hpp"
#include "lib/targets/description.hpp"

#include <roller/device.hpp>

namespace roller {
namespace {

const Device& required(const std::shared_ptr<Device>& device) {
    if (!device)
        fail<RequestError>("a Context was given a null device; pass a Target to compile without one");
    return *device;
}

} // namespace

Context::Context(Target target, CompileOptions options)
    : target_(target), computeUnits_(describeTarget(target).computeUnits), options_(options) {}

Context::Context(std::shared_ptr<Device> device, CompileOptions options)
    : target_(required(device).target()), computeUnits_(device->computeUnits()), options_(options),
      device_(std::move(device)) {}

} // namespace roller
