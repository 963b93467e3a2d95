// The checks of every launch: nothing missing, legal layouts, shapes that agree, and no harmful overlap.
// Commands of up to 48 operations and 12 tensors allocate nothing. Arguments that passed are not checked
// again until they change, and new pointers or scalars alone do not repeat the checks of sizes and strides.
#include "lib/command/overlap.hpp"
#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace roller {

class ArgumentChecker {
public:
    static std::span<const int64_t> check(const CommandState& command, const RuntimeArguments& arguments) {
        if (arguments.verdict_.load(std::memory_order_relaxed) != command.fingerprint) {
            if (!arguments.command_ || arguments.command_->signature != command.signature)
                fail<ArgumentError>(
                    "these arguments are for other tensors and scalars than the Command's; call "
                    "createArguments on this Command once it is complete");
            ArgumentChecker(command, arguments).run();
            arguments.verdict_.store(command.fingerprint, std::memory_order_relaxed);
        }
        return arguments.slots_;
    }

private:
    template <class T>
    using PerNode = boost::container::small_vector<T, 48>;

    struct AccessedTensor : Footprint {
        int tag;
        bool isOutput;
    };

    ArgumentChecker(const CommandState& command, const RuntimeArguments& arguments)
        : command_(command), arguments_(arguments), nodes_(command.nodes), slots_(arguments.slots_),
          isRead_(nodes_.size(), false) {}

    void run() {
        for (const Node& node : nodes_)
            if (node.kind == NodeKind::Load && (node.operands.size() == 1 || isGateOpen(node.operands[1])))
                isRead_[node.operands[0]] = true;
        if (arguments_.unsetCount_ != 0)
            for (int tag : command_.arguments)
                checkIsSet(tag);
        if (arguments_.layoutVerdict_.load(std::memory_order_relaxed) != command_.fingerprint) {
            checkLayouts();
            arguments_.layoutVerdict_.store(command_.fingerprint, std::memory_order_relaxed);
        }
        for (int tag : command_.arguments)
            if (isRead_[tag] || isStored(tag))
                checkPointer(tag);
        for (const AccessedTensor& tensor : accessed_)
            if (tensor.isOutput)
                checkOverlaps(tensor);
    }

    /// Also fills `shapes_`.
    void checkLayouts() {
        shapes_.resize(nodes_.size(), boost::container::default_init);
        for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
            if (const int donor = command_.usage[tag].shapeDonor; donor >= 0)
                shapes_[tag] = shapes_[donor];
            else if (nodes_[tag].kind == NodeKind::Tensor)
                checkTensor(tag);
            else if (nodes_[tag].rank() == 0 && !isReductionOrView(nodes_[tag].kind))
                shapes_[tag] = scalarShape;
            else
                checkShape(tag);
        }
    }

    std::string name(int tag) const { return describe(nodes_, tag); }
    bool isStored(int tag) const { return command_.usage[tag].store >= 0; }

    [[gnu::cold]] std::string withLayout(int tag) const {
        const TensorView view = command_.viewOf(tag, slots_);
        return fmt::format("{} at {:#x} with sizes [{}] and strides [{}]", name(tag), view.address,
                           fmt::join(view.sizes, ", "), fmt::join(view.strides, ", "));
    }

    bool isGateOpen(int scalar) const {
        return toDouble(nodes_[scalar].type, slots_[command_.usage[scalar].firstSlot]) != 0;
    }

    void checkIsSet(int tag) const {
        const Node& node = nodes_[tag];
        if (node.kind == NodeKind::Tensor && !isRead_[tag] && !isStored(tag))
            return;
        const int first = command_.usage[tag].firstSlot;
        if (!arguments_.isSet_[first])
            fail<ArgumentError>("the {} of {} is not set",
                                node.kind == NodeKind::Tensor ? "pointer" : "value", name(tag));
        for (int i = 0; i < 2 * node.rank(); ++i)
            if (!arguments_.isSet_[first + 1 + i])
                fail<ArgumentError>("the {} of axis {} of {} is not set", i < node.rank() ? "size" : "stride",
                                    i % node.rank(), name(tag));
    }

    void checkTensor(int tag) {
        const TensorView view = command_.viewOf(tag, slots_);
        if (!isLegalLayout(view.sizes, view.strides))
            checkLayout(view.sizes, view.strides, name(tag));
        shapes_[tag] = scalarShape;
        std::ranges::copy(view.sizes, shapes_[tag].begin());
        checkProductLimit(tag);
        if (isStored(tag) && elementCount(view.sizes) != 0 && mayOverlapItself(view))
            fail<ArgumentError>(
                "the output {} overlaps itself; each stride must step past all that the smaller "
                "strides reach",
                withLayout(tag));
    }

    void checkPointer(int tag) {
        const TensorView view = command_.viewOf(tag, slots_);
        const int64_t span = elementSpan(view.sizes, view.strides);
        if (span == 0)
            return;
        const int bits = bitsOf(nodes_[tag].type);
        const uint64_t end = view.address + (span * bits + 7) / 8;
        if (view.address == 0)
            fail<ArgumentError>(
                "{} has a null pointer but sizes {}; only an empty or gated-off tensor may be null",
                name(tag), formatSizes(view.sizes));
        if (bits > 8 && (view.address & (bits / 8 - 1)) != 0)
            fail<ArgumentError>("{} is at {:#x}; a pointer to {} must be a multiple of {}", name(tag),
                                view.address, toString(nodes_[tag].type), bits / 8);
        if (end < view.address)
            fail<ArgumentError>("{} runs past the end of the address space", withLayout(tag));
        accessed_.push_back({{view, bits, end}, tag, isStored(tag)});
    }

    void checkShape(int tag) {
        if (const auto mismatch = inferShape(nodes_, {shapes_.data(), shapes_.size()}, tag))
            throw ArgumentError(*mismatch);
        // Every other value is bounded by one of these, or by the tensor that it is stored to.
        const NodeKind kind = nodes_[tag].kind;
        if (kind == NodeKind::Assert || kind == NodeKind::Contract || kind == NodeKind::Carry) {
            checkCount(tag);
        } else if (isReductionOrView(kind)) {
            checkCount(nodes_[tag].operands[0]);
            checkCount(tag);
            checkProductLimit(tag);
        }
    }

    void checkCount(int tag) const {
        const auto sizes = std::span(shapes_[tag]).first(nodes_[tag].rank());
        if (elementCount(sizes) > maxTensorElements)
            fail<LimitError>("{} has sizes {}; the limit is 2^44 elements", name(tag), formatSizes(sizes));
    }

    void checkProductLimit(int tag) const {
        for (int axis = 0; command_.hasContraction && axis < nodes_[tag].rank(); ++axis)
            if (shapes_[tag][axis] > INT32_MAX)
                fail<LimitError>("axis {} of {} has size {}; in a Command with a T_Mul, sizes are below 2^31",
                                 axis, name(tag), shapes_[tag][axis]);
    }

    void checkOverlaps(const AccessedTensor& output) {
        if (isRead_[output.tag])
            checkInPlace(output.tag, output.tag);
        for (const AccessedTensor& other : accessed_) {
            if (other.tag == output.tag || !mayOverlap(output, other))
                continue;
            if (other.isOutput || !isSameView(output, other))
                fail<ArgumentError>(
                    "the output {} overlaps {}; an output may share memory only with an input that is "
                    "exactly the same view",
                    withLayout(output.tag), withLayout(other.tag));
            checkInPlace(other.tag, output.tag);
        }
    }

    /// Whoever overwrites an element must be the only one who reads it, or share a reduction with those who
    /// do.
    void checkInPlace(int input, int output) {
        if (shapes_.empty())
            checkLayouts();
        constexpr int unreached = -3;
        constexpr int reduced = -2;
        constexpr int elementwise = -1;
        // Otherwise, the tag of an operation through which the node sees other elements of the input.
        PerNode<int> route(nodes_.size(), unreached);
        route[input] = elementwise;
        for (int tag = input + 1; tag < std::ssize(nodes_); ++tag) {
            const NodeKind kind = nodes_[tag].kind;
            for (int operand : dataOperands(nodes_[tag]))
                route[tag] = std::max(route[tag], route[operand]);
            if (route[tag] == elementwise && kind == NodeKind::Reduce)
                route[tag] = reduced;
            if (route[tag] == elementwise || route[tag] == reduced) {
                const bool fits = route[tag] == reduced
                                      ? std::ranges::equal(shapes_[tag], shapes_[input], std::less_equal())
                                      : shapes_[tag] == shapes_[input];
                if (!keepsPlaces(kind, route[tag] == reduced) || !fits ||
                    nodes_[tag].rank() != nodes_[input].rank())
                    route[tag] = tag;
            }
            if (route[tag] >= 0 && endsUse(kind))
                fail<ArgumentError>(
                    "the output {} overlaps the input {}, whose elements {} moves or broadcasts; only "
                    "an input that is used element by element, or reduced, can be overwritten in place",
                    name(output), name(input), name(route[tag]));
        }
    }

    const CommandState& command_;
    const RuntimeArguments& arguments_;
    std::span<const Node> nodes_;
    std::span<const int64_t> slots_;
    PerNode<bool> isRead_;
    PerNode<TensorShape> shapes_;
    boost::container::small_vector<AccessedTensor, 12> accessed_;
};

std::span<const int64_t> checkedSlots(const Command& command, const RuntimeArguments& arguments) {
    requireClosedLoops(command);
    return ArgumentChecker::check(CommandState::of(command), arguments);
}

} // namespace roller
