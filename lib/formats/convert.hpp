// Conversion between any two types, on the host. Values travel as their bits, zero-extended.
#pragma once

#include "lib/formats/format.hpp"

#include <roller/number.hpp>

#include <optional>
#include <string>

namespace roller {

/// The bits that a value of the type can have set. Bool has one.
uint64_t valueMask(DataType type);

/// An integer's bits, sign-extended if its type is signed.
uint64_t widenInteger(DataType type, uint64_t bits);

/// What Convert gives, or, with `NonSaturate`, ConvertNonSaturating.
uint64_t convertBits(DataType from, DataType to, uint64_t bits, std::optional<Overflow> overflow = {});

double toDouble(DataType type, uint64_t bits);
uint64_t fromDouble(DataType type, double value);

/// The number's bits in `type`; none if that is an integer type or Bool and cannot hold it exactly.
std::optional<uint64_t> numberAs(DataType type, Number number);

std::string toString(Number number);

} // namespace roller
