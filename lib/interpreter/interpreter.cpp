// Evaluates a Command node by node. Each value is a dense row-major array of bits, freed after its last use.
// A per-element value depends only on the logical index, so it is a list as long as its largest user.
// Stores come last, so every load sees memory as it was.
#include <roller/interpreter.hpp>

#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/formats/random.hpp"
#include "lib/interpreter/matrix_product.hpp"
#include "lib/interpreter/scalar.hpp"

#include <roller/elements.hpp>

#include <algorithm>
#include <utility>

namespace roller {
namespace {

constexpr int64_t maxValueElements = int64_t{1} << 32;

using Elements = std::vector<uint64_t>;
using Sizes = std::span<const int64_t>;
using Strides = std::array<int64_t, maxRank>;

/// Gives the offsets of a strided array's elements in row-major order.
class Walk {
public:
    Walk(Sizes sizes, std::span<const int64_t> strides) : sizes_(sizes) {
        std::ranges::copy(strides, strides_.begin());
    }

    int64_t next() {
        const int64_t current = offset_;
        for (size_t axis = sizes_.size(); axis-- > 0;) {
            if (++index_[axis] < sizes_[axis]) {
                offset_ += strides_[axis];
                break;
            }
            offset_ -= (sizes_[axis] - 1) * strides_[axis];
            index_[axis] = 0;
        }
        return current;
    }

private:
    Sizes sizes_;
    Strides strides_{};
    Strides index_{};
    int64_t offset_ = 0;
};

/// Of a dense array seen through a shape of `rank` axes, to which it broadcasts.
Strides broadcastStrides(Sizes sizes, size_t rank) {
    Strides strides{};
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        strides[rank - sizes.size() + axis] = sizes[axis] == 1 ? 0 : elementCount(sizes.subspan(axis + 1));
    return strides;
}

class Interpreter {
public:
    Interpreter(const Command& command, std::span<const int64_t> slots)
        : command_(CommandState::of(command)), nodes_(command_.nodes), slots_(slots),
          shapes_(shapesOf(command, slots)), counts_(nodes_.size()), lastUse_(nodes_.size(), -1),
          values_(nodes_.size()) {}

    void run() {
        findNeededElements();
        for (int tag = 0; tag < std::ssize(nodes_); ++tag) {
            if (counts_[tag] == 0)
                continue;
            values_[tag] = evaluate(tag);
            for (int operand : nodes_[tag].operands)
                if (lastUse_[operand] == tag)
                    values_[operand] = Elements();
        }
        for (int tag = 0; tag < std::ssize(nodes_); ++tag)
            if (nodes_[tag].kind == NodeKind::Store)
                store(tag);
    }

private:
    void findNeededElements() {
        for (int tag = static_cast<int>(nodes_.size()) - 1; tag >= 0; --tag) {
            const Node& node = nodes_[tag];
            const bool isNeeded =
                node.kind == NodeKind::Store || node.kind == NodeKind::Assert || counts_[tag] != 0;
            if (isNeeded && !node.perElement)
                counts_[tag] = elementCount(sizesOf(tag));
            if (counts_[tag] > maxValueElements)
                fail<LimitError>("{} has {} elements; the interpreter takes up to 2^32",
                                 describe(nodes_, tag), counts_[tag]);
            if (counts_[tag] == 0)
                continue;
            for (int operand : dataOperands(node)) {
                if (nodes_[operand].kind != NodeKind::Tensor)
                    counts_[operand] = std::max(counts_[operand], counts_[tag]);
                lastUse_[operand] = std::max(lastUse_[operand], tag);
            }
        }
    }

    Sizes sizesOf(int tag) const {
        return nodes_[tag].perElement ? Sizes(&counts_[tag], 1)
                                      : Sizes(shapes_[tag]).first(nodes_[tag].rank());
    }

    /// Walks an operand in step with the elements of `user`.
    Walk walkOf(int operand, int user) const {
        const Sizes sizes = sizesOf(user);
        return {sizes, broadcastStrides(nodes_[operand].perElement ? sizes : sizesOf(operand), sizes.size())};
    }

    /// Calls `element(i)` in order.
    template <class Function>
    Elements generate(int tag, Function element) const {
        Elements elements(counts_[tag]);
        for (int64_t i = 0; i < counts_[tag]; ++i)
            elements[i] = element(i);
        return elements;
    }

    Elements gather(int tag, Walk walk) const {
        const Elements& source = values_[nodes_[tag].operands[0]];
        return generate(tag, [&](int64_t) { return source[walk.next()]; });
    }

    Elements evaluate(int tag) {
        const Node& node = nodes_[tag];
        switch (node.kind) {
        case NodeKind::Scalar: return {static_cast<uint64_t>(slots_[command_.usage[tag].firstSlot])};
        case NodeKind::Constant: return {node.bits};
        case NodeKind::LoadScalar: return values_[node.operands[0]];
        case NodeKind::Load: return load(tag);
        case NodeKind::Store: return gather(tag, walkOf(node.operands[0], tag));
        case NodeKind::Arith: return arith(tag);
        case NodeKind::Contract: return contract(tag);
        case NodeKind::Permute: return permute(tag);
        case NodeKind::Spread: return spread(tag);
        case NodeKind::Coordinate: return generate(tag, [&](int64_t i) { return coordinate(tag, i); });
        case NodeKind::ThreadIndex: return generate(tag, [](int64_t i) { return static_cast<uint32_t>(i); });
        case NodeKind::Generator:
            return {values_[node.operands[0]][0],
                    node.operands.size() > 1 ? values_[node.operands[1]][0] : 0};
        case NodeKind::Draw: return draw(tag);
        case NodeKind::Assert: checkAssertion(tag); return {};
        case NodeKind::Tensor:
        case NodeKind::Group: break;
        }
        bug("{} has no value", describe(nodes_, tag));
    }

    static void* pointerOf(const TensorView& view) { return std::bit_cast<void*>(view.address); }

    Elements load(int tag) const {
        const Node& node = nodes_[tag];
        if (node.operands.size() > 1 &&
            toDouble(nodes_[node.operands[1]].type, values_[node.operands[1]][0]) == 0)
            return Elements(counts_[tag]);
        const TensorView view = command_.viewOf(node.operands[0], slots_);
        Walk walk(view.sizes, view.strides);
        return generate(tag, [&](int64_t) {
            const uint64_t bits = readBits(node.type, pointerOf(view), walk.next());
            return node.type == DataType::Bool && bits != 0 ? 1 : bits;
        });
    }

    void store(int tag) const {
        const TensorView view = command_.viewOf(nodes_[tag].operands[1], slots_);
        Walk walk(view.sizes, view.strides);
        for (uint64_t bits : values_[tag])
            writeBits(nodes_[tag].type, pointerOf(view), walk.next(), bits);
    }

    Elements arith(int tag) const {
        const Node& node = nodes_[tag];
        std::vector<Walk> walks;
        walks.reserve(node.operands.size());
        for (int operand : node.operands)
            walks.push_back(walkOf(operand, tag));
        return generate(tag, [&](int64_t) {
            std::array<uint64_t, 3> operands{};
            for (size_t i = 0; i < walks.size(); ++i)
                operands[i] = values_[node.operands[i]][walks[i].next()];
            return interpretArith(node.op, nodes_[node.operands[0]].type, node.type, operands);
        });
    }

    std::vector<double> doublesOf(int tag) const {
        std::vector<double> doubles(values_[tag].size());
        std::ranges::transform(values_[tag], doubles.begin(),
                               [&](uint64_t bits) { return toDouble(nodes_[tag].type, bits); });
        return doubles;
    }

    Elements contract(int tag) const {
        const Node& node = nodes_[tag];
        const Sizes batchSizes = sizesOf(tag).first(node.rank() - 2);
        const int64_t m = sizesOf(tag).last(2)[0];
        const int64_t n = sizesOf(tag).back();
        const int64_t k = sizesOf(node.operands[0]).back();
        if (k == 0)
            return Elements(counts_[tag]);

        const std::vector<double> a = doublesOf(node.operands[0]);
        const std::vector<double> b = doublesOf(node.operands[1]);
        std::vector<double> sums(counts_[tag]);
        Walk aWalk(batchSizes, broadcastStrides(sizesOf(node.operands[0]), node.rank()));
        Walk bWalk(batchSizes, broadcastStrides(sizesOf(node.operands[1]), node.rank()));
        std::vector<MatrixProduct> batch;
        for (int64_t first = 0; first < counts_[tag]; first += m * n)
            batch.push_back({&a[aWalk.next()], &b[bWalk.next()], &sums[first]});
        multiplyMatrices(batch, m, n, k);

        // Sums of Int8 products are exact in double, and wrap as Int32 sums do.
        return generate(tag, [&](int64_t i) {
            return isFloat(node.type) ? fromDouble(node.type, sums[i])
                                      : static_cast<uint32_t>(static_cast<int64_t>(sums[i]));
        });
    }

    Elements permute(int tag) const {
        const Node& node = nodes_[tag];
        const Strides source = broadcastStrides(sizesOf(node.operands[0]), node.rank());
        Strides permuted{};
        for (int axis = 0; axis < node.rank(); ++axis)
            permuted[axis] = source[node.permutation[axis]];
        return gather(tag, Walk(sizesOf(tag), permuted));
    }

    /// Of element `i`, along the node's axis.
    int64_t coordinate(int tag, int64_t i) const {
        const int axis = nodes_[tag].axis;
        return i / elementCount(sizesOf(tag).subspan(axis + 1)) % sizesOf(tag)[axis];
    }

    Elements spread(int tag) const {
        const Node& node = nodes_[tag];
        Strides strides = broadcastStrides(sizesOf(node.operands[0]), node.rank());
        const int64_t blockStride = std::exchange(strides[node.axis], 0);
        Walk walk(sizesOf(tag), strides);
        return generate(tag, [&](int64_t i) {
            return values_[node.operands[0]][walk.next() + coordinate(tag, i) / node.block * blockStride];
        });
    }

    Elements draw(int tag) const {
        const Node& node = nodes_[tag];
        const uint64_t seed = values_[node.operands[0]][0];
        const uint64_t offset = values_[node.operands[0]][1];
        return generate(tag, [&](int64_t i) {
            if (node.generator == GeneratorKind::Philox)
                return philoxDraw(seed, offset + node.ordinal, i);
            // Without PerThread there is one element, so i is 0.
            auto state = static_cast<uint32_t>(seed + i);
            for (int step = 0; step <= node.ordinal; ++step)
                state = lfsrStep(state);
            return state;
        });
    }

    void checkAssertion(int tag) const {
        const Elements& condition = values_[nodes_[tag].operands[0]];
        if (const auto found = std::ranges::find(condition, 0); found != condition.end())
            fail<DeviceError>("{} failed at element {}, in row-major order, of {}", describe(nodes_, tag),
                              found - condition.begin(), formatSizes(sizesOf(tag)));
    }

    const CommandState& command_;
    std::span<const Node> nodes_;
    std::span<const int64_t> slots_;
    std::vector<TensorShape> shapes_;
    std::vector<int64_t> counts_; ///< the elements to compute; 0 if no result needs the node
    std::vector<int> lastUse_;
    std::vector<Elements> values_;
};

} // namespace

void interpret(const Command& command, const RuntimeArguments& arguments) {
    Interpreter(command, checkedSlots(command, arguments)).run();
}

} // namespace roller
