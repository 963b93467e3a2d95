// Compiling and launching in tests, with every check that there is. Link roller_harness.
#pragma once

#include "support/llvm.hpp"

#include <roller/command_kernel.hpp>
#include <roller/simulator.hpp>

#include <set>

namespace roller::test {

/// As `deviceFor`, but an NVIDIA GPU that is the default device takes the place of every target.
std::shared_ptr<Device> testDeviceFor(Target target);

/// The graphs are validated after each pass, the allocation is proved, the waits are checked over all paths,
/// and each opcode must be one whose simulation is held to LLVM's code or a hardware table. When the harness
/// goes out of scope, LLVM must agree with the bytes of every kernel that it has compiled.
class Harness {
public:
    /// Runs on `testDeviceFor(target)`.
    explicit Harness(Target target);
    explicit Harness(std::shared_ptr<Device> device);
    Harness(const Harness&) = delete;
    Harness& operator=(const Harness&) = delete;
    ~Harness();

    Device& device() const { return *device_; }
    Context context(bool specialize = true) const;

    /// Adds a kernel that was compiled elsewhere to those that LLVM checks.
    void record(const CompiledKernel& kernel);

    CompiledKernel compile(const Command& command, const RuntimeArguments& arguments,
                           const CommandParameters& parameters = {}, bool specialize = true);
    CompiledKernel run(const Command& command, const RuntimeArguments& arguments,
                       const CommandParameters& parameters = {}, bool specialize = true);

private:
    CommandKernel kernelFor(const Command& command, const CommandParameters& parameters,
                            bool specialize) const;
    void checkRecorded();

    std::shared_ptr<Device> device_;
    std::vector<Compiled> recorded_;
    std::set<size_t> seen_;
};

/// A tensor in device memory that ends with its allocation. What is not an element holds NaN.
class DeviceTensor {
public:
    /// `values` are in logical order; with none, the elements are NaN too. The first element lies `offset`
    /// elements into the allocation.
    DeviceTensor(Device& device, TensorDescriptor layout, std::span<const double> values = {},
                 int offset = 0);

    void bind(CommandArguments& arguments, Operations::OperationTag tag) const;
    /// Also checks that nothing between the elements has changed.
    std::vector<double> values() const;

private:
    Device* device_;
    TensorDescriptor layout_;
    size_t bytes_;
    std::shared_ptr<void> memory_;
    std::byte* first_;
};

} // namespace roller::test
