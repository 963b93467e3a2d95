// What the functions of the short form share.
#pragma once

#include <roller/short_form.hpp>

#include <string_view>

namespace roller::short_form {

using Value = CommandValue;
using Values = std::initializer_list<Value>;

/// Throws CommandError unless those values that are not literals come from exactly one Command.
const std::shared_ptr<Command>& commandOf(std::string_view operation, Values values);

Value emit(std::shared_ptr<Command> command, const Operations::Operation& operation);

/// `value` as `type`, in the Command of `peer`.
Value as(DataType type, const Value& value, const Value& peer);

} // namespace roller::short_form
