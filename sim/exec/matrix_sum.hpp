// One element of a matrix product, rounded as the hardware rounds it.
#pragma once

#include "lib/formats/format.hpp"

#include <roller/target.hpp>

#include <span>

namespace roller::sim {

/// For inputs narrower than f32; `a` and `b` hold the whole of K. For xf32, `formatA` is f32's.
/// gfx950's rounding is not known, so there the products are summed in f64 and rounded once.
float hardwareSum(Target target, const FloatFormat& formatA, const FloatFormat& formatB,
                  std::span<const double> a, std::span<const double> b, float c, unsigned gfx90aGroup);

} // namespace roller::sim
