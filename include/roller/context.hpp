// What a Command is compiled for, and where it runs.
#pragma once

#include <roller/target.hpp>

#include <memory>

namespace roller {

class Device;

struct CompileOptions {
    /// Whether a launch builds the best variant for its arguments' class. If not, it uses the general one.
    bool specialize = true;
    /// Checks the graphs after each pass, and the register allocation. For tests and bug reports.
    bool validate = false;
};

/// Immutable, and cheap to copy.
class Context {
public:
    /// Compiles for `target`. A launch needs the default device to have that target.
    explicit Context(Target target, CompileOptions options = {});
    explicit Context(std::shared_ptr<Device> device, CompileOptions options = {});

    Target target() const { return target_; }
    int computeUnits() const { return computeUnits_; }
    const CompileOptions& options() const { return options_; }
    /// Null if the context was made from a target.
    const std::shared_ptr<Device>& device() const { return device_; }

private:
    Target target_;
    int computeUnits_;
    CompileOptions options_;
    std::shared_ptr<Device> device_;
};

using ContextPtr = std::shared_ptr<const Context>;

} // namespace roller
