// Running a job on seeded random inputs and judging it. The outputs and all padding start as NaN, so an
// element that is left unwritten, or padding that is used or overwritten, is a problem.
#pragma once

#include "job.hpp"

#include <roller/device.hpp>

namespace roller::tool {

struct Outcome {
    Values values; ///< of every input and output, decoded
    reference::Comparison total{};
    std::vector<std::string> problems{};
};

/// `launch` gets the tensors' places on the device. So does `afterwards`, once the outputs have been read.
Outcome runOn(Device& device, const Job& job, uint64_t seed,
              const std::function<void(const Placement&)>& launch,
              const std::function<void(const Placement&)>& afterwards = {});
Outcome runOnInterpreter(const Job& job, uint64_t seed);

} // namespace roller::tool
