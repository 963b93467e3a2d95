// A computation on whole tensors, built one operation at a time.
#pragma once

#include <roller/command_arguments.hpp>
#include <roller/operations.hpp>

#include <memory>

namespace roller {

/// Copies are cheap and independent. Any number of threads may read a Command that none is changing.
class Command {
public:
    Command();
    Command(const Command&) = default;
    Command& operator=(const Command&) = default;

    /// Throws CommandError or LimitError, and then leaves the Command as it was.
    Operations::OperationTag addOperation(const Operations::Operation& operation);
    Operations::OperationTag addOperation(const std::shared_ptr<Operations::Operation>& operation);

    /// The tag that the next operation will get.
    Operations::OperationTag getNextTag() const;

    DataType typeOf(Operations::OperationTag tag) const;
    int rankOf(Operations::OperationTag tag) const;

    /// The arguments fit any Command that declares the same tensors and scalars under the same tags.
    CommandArguments createArguments() const;

    /// One line for each operation.
    std::string toString() const;

private:
    friend struct CommandState;
    std::shared_ptr<CommandState> state_;
};

} // namespace roller
