// Running small Commands on the interpreter, and catching refusals.
#pragma once

#include "support/catch.hpp"

#include <roller/elements.hpp>
#include <roller/error.hpp>
#include <roller/interpreter.hpp>
#include <roller/short_form.hpp>

#include <functional>

namespace roller::test {

using Doubles = std::vector<double>;

/// The message of the error of this type that `action` throws.
template <class ErrorType>
std::string refusal(const std::function<void()>& action) {
    try {
        action();
    } catch (const ErrorType& error) {
        return error.what();
    }
    return "nothing was thrown";
}

#define CHECK_REFUSED(ErrorType, action, text)                                                               \
    CHECK_THAT(roller::test::refusal<ErrorType>([&] { action; }), ContainsSubstring(text))

/// A builder whose inputs carry their data.
class HostJob : public CommandBuilder {
public:
    CommandValue tensor(DataType type, const Dimensions& sizes, const Doubles& values) {
        const CommandValue value = input("", type, static_cast<int>(sizes.size()));
        inputs_.push_back({value, {type, sizes}, fromDoubles(type, values)});
        return value;
    }

    /// Stores the value to a new tensor of these sizes. Call it once.
    Doubles run(const CommandValue& value, const Dimensions& sizes) {
        const TensorDescriptor layout(value.type(), sizes);
        const Operations::OperationTag tag = output("result", value.type(), value, layout.rank());
        std::vector<std::byte> result(layout.totalAllocatedBytes());
        CommandArguments arguments = command()->createArguments();
        for (const Input& input : inputs_)
            arguments.setTensor(input.tag, input.layout, input.bytes.data());
        arguments.setTensor(tag, layout, result.data());
        interpret(*command(), arguments);
        return readTensor(layout, result.data());
    }

private:
    struct Input {
        Operations::OperationTag tag;
        TensorDescriptor layout;
        std::vector<std::byte> bytes;
    };
    std::vector<Input> inputs_;
};

} // namespace roller::test
