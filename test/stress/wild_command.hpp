// Seeded Commands from calls with random operands, axes and counts, most of which are wrong. Values are
// integers, so that every order of summing gives the same result.
#pragma once

#include "lib/command/node.hpp"

#include <roller/command.hpp>

#include <functional>

namespace roller::test {

struct WildCommand {
    struct Tensor {
        Operations::OperationTag tag;
        std::vector<int64_t> sizes; ///< which fit together
        int buffer = 0;             ///< the output, which comes last, may share an input's
    };

    Command command; ///< fixes no size
    std::vector<Tensor> tensors;

    /// The tensors are dense. `place` gives a buffer's address.
    CommandArguments arguments(const std::function<const void*(int)>& place) const;
    std::string toString() const;
};

/// Fails the test if a call that is refused changes the Command, or throws anything but a RequestError.
/// `growth` is added to each size above 1, which often gives the same Command.
WildCommand wildCommand(uint64_t seed, int growth = 0);

} // namespace roller::test
