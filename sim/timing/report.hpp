// From the cycles that a compute unit counted to what users read.
#pragma once

#include "sim/timing/compute_unit.hpp"

namespace roller::sim::timing {

TimeProfile profileOf(const Usage& usage, const Program& program);

} // namespace roller::sim::timing
