// The time of one launch, and what that takes from the simulator.
#pragma once

#include "isa/launch.hpp"
#include "sim/program.hpp"

#include <roller/simulator.hpp>
#include <roller/timing.hpp>

namespace roller::sim::timing {

struct LoadedKernel {
    const Program& program;
    const Memory& memory;
    const isa::LaunchLimits& limits;
    int computeUnits;
};

/// A kernel whose launches can be modelled.
class ModelledKernel : public DeviceKernel {
public:
    virtual LoadedKernel loaded() const = 0;
};

/// Its new memory holds no garbage, so an allocation costs nothing until it is touched.
std::shared_ptr<Simulator> makeZeroFilledSimulator(Target target);

LaunchTime modelLaunch(const LoadedKernel& kernel, const LaunchShape& shape,
                       std::span<const std::byte> arguments, const TimingOptions& options);

} // namespace roller::sim::timing
