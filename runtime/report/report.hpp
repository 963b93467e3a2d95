// The HTML report: one page with no script and no outside resource. Each section is in a file of its own.
#pragma once

#include "runtime/variant.hpp"

namespace roller::report {

/// `slots` are checked arguments that the variant can run.
std::string page(const Variant& variant, std::span<const int64_t> slots);

} // namespace roller::report
