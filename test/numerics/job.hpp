// A Command that carries its data, to be run on each target and compared with the interpreter.
#pragma once

#include "support/catch.hpp"
#include "support/harness.hpp"
#include "support/random_command.hpp"
#include "support/seeds.hpp"

#include "lib/formats/convert.hpp"

#include <roller/short_form.hpp>

namespace roller::test {

/// Elements' bits, zero-extended.
using Codes = std::vector<uint64_t>;

class Job : public CommandBuilder {
public:
    Job();

    CommandValue tensor(DataType type, const Codes& codes);
    /// `codes` are in logical order. The first element lies `byteOffset` into its allocation.
    CommandValue tensor(const TensorDescriptor& layout, const Codes& codes, size_t byteOffset = 0);
    CommandValue argument(DataType type, uint64_t code);
    /// Adds an output, by default dense and of the first tensor's sizes.
    void keep(const CommandValue& value);
    void keep(const CommandValue& value, const TensorDescriptor& layout, size_t byteOffset = 0);
    /// Adds an output that is the first tensor's own memory.
    void keepInPlace(const CommandValue& value);

    /// Each output's elements.
    std::vector<Codes> run(Harness& harness, const CommandParameters& parameters = {});
    /// Requires the interpreter's bytes, in and around every tensor. NaNs compare as a class.
    void check(Harness& harness, bool specialize = true);

private:
    void place(Operations::OperationTag tag, const TensorDescriptor& layout, size_t byteOffset,
               bool isOutput);

    RandomCommand job_;
};

/// 0 to 2^bits - 1, repeated to make at least 256.
Codes everyCode(DataType type);
/// A multiple of 64: the type's edges, the ties of every narrower float and their neighbours, and random
/// bits.
Codes awkwardCodes(DataType type, size_t randomCount, uint64_t seed = 1);
Codes shuffled(Codes codes, uint64_t seed);

} // namespace roller::test
