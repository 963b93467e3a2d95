// Throwing errors with formatted messages.
#pragma once

#include <roller/error.hpp>

#include <fmt/core.h>

namespace roller {

template <class ErrorType, class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    throw ErrorType(fmt::vformat(format, fmt::make_format_args(arguments...)));
}

/// For a state that no request can cause.
template <class... Arguments>
[[noreturn]] void bug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    throw InternalError("this is a bug in roller: " +
                        fmt::vformat(format, fmt::make_format_args(arguments...)));
}

} // namespace roller
