// The values, pointers, sizes and strides that a Command runs on.
#pragma once

#include <roller/operations.hpp>
#include <roller/tensor_descriptor.hpp>

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace roller {

struct CommandState;

enum class ArgumentType : uint8_t { Value, Size, Stride };

/// Arguments as a launch takes them. Any number of threads may launch with the same ones.
class RuntimeArguments {
private:
    friend class CommandArguments;
    friend class ArgumentChecker;

    /// The fingerprint of the Command that these were last found to fit. A copy starts with none.
    struct Verdict : std::atomic<uint64_t> {
        Verdict() = default;
        Verdict(const Verdict&) noexcept : atomic(0) {}
        Verdict& operator=(const Verdict&) noexcept {
            store(0, std::memory_order_relaxed);
            return *this;
        }
    };

    std::shared_ptr<const CommandState> command_;
    std::vector<int64_t> slots_;
    std::vector<bool> isSet_;
    size_t unsetCount_ = 0;
    mutable Verdict verdict_;
    mutable Verdict layoutVerdict_; ///< of the sizes and strides alone
};

/// A tag here is that of a Tensor or Scalar, or of a load from one. A call that throws (ArgumentError)
/// changes nothing. How the arguments fit together is checked at launch.
class CommandArguments {
public:
    /// A scalar's value; see Number for the conversions.
    void setArgument(Operations::OperationTag tag, ArgumentType type, Number value);
    void setArgument(Operations::OperationTag tag, ArgumentType type, Arithmetic auto value) {
        setArgument(tag, type, Number(value));
    }
    /// A tensor's pointer.
    void setArgument(Operations::OperationTag tag, ArgumentType type, const void* pointer);
    /// A tensor's size or stride, in elements.
    void setArgument(Operations::OperationTag tag, ArgumentType type, int axis, Number value);

    void setScalar(Operations::OperationTag tag, Number value);
    /// Without strides the tensor is dense and row-major.
    void setTensor(Operations::OperationTag tag, const void* pointer, Dimensions sizes,
                   Dimensions strides = {});
    void setTensor(Operations::OperationTag tag, const TensorDescriptor& descriptor, const void* pointer);

    /// A reference into this object; copy it to keep today's values.
    const RuntimeArguments& runtimeArguments() const { return arguments_; }
    operator const RuntimeArguments&() const { return arguments_; }

private:
    friend class Command;
    explicit CommandArguments(std::shared_ptr<const CommandState> command);
    /// Returns whether the slot changed.
    bool setSlot(int slot, int64_t value);
    void setLayoutSlot(int slot, int64_t value);

    RuntimeArguments arguments_;
};

void setCommandTensorArg(CommandArguments& arguments, Operations::OperationTag tag,
                         const TensorDescriptor& descriptor, const void* pointer);

} // namespace roller
