// Evaluates a Command node by node. Each value is a dense row-major array of bits, freed after its last use.
// A per-element value depends only on the logical index, so it is a list as long as its largest user.
// Stores come last, so every load sees memory as it was. Within a Loop, a value holds only the current block.
#include <roller/interpreter.hpp>

#include "lib/command/axis_flow.hpp"
#include "lib/command/state.hpp"
#include "lib/fail.hpp"
#include "lib/formats/convert.hpp"
#include "lib/formats/random.hpp"
#include "lib/interpreter/array.hpp"
#include "lib/interpreter/matrix_product.hpp"
#include "lib/interpreter/scalar.hpp"

#include <roller/elements.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

namespace roller {
namespace {

constexpr int64_t maxValueElements = int64_t{1} << 32;

using namespace host;

class Interpreter {
public:
    Interpreter(const Command& command, std::span<const int64_t> slots)
        : command_(CommandState::of(command)), nodes_(command_.nodes), slots_(slots),
          wholeShapes_(shapesOf(command, slots)), shapes_(wholeShapes_), counts_(nodes_.size()),
          lastUse_(nodes_.size(), -1), values_(nodes_.size()), order_(nodes_.size()) {
        std::iota(order_.begin(), order_.end(), 0);
        std::ranges::stable_sort(order_, {}, [&](int tag) { return stageOf(tag); });
    }

    void run() {
        findNeededElements();
        for (auto next = order_.begin(); next != order_.end();) {
            const int stage = stageOf(*next);
            const auto end = std::find_if(next, order_.end(), [&](int tag) { return stageOf(tag) != stage; });
            if (const int loop = nodes_[*next].loop; loop >= 0)
                runLoop(loop, {next, end});
            else
                std::for_each(next, end, [&](int tag) { compute(tag); });
            next = end;
        }
        for (int tag = 0; tag < std::ssize(nodes_); ++tag)
            if (nodes_[tag].kind == NodeKind::Store)
                store(tag);
    }

private:
    /// A Loop's body comes after all that does not need its results, and before all that does.
    int stageOf(int tag) const {
        return nodes_[tag].loop >= 0 ? 2 * nodes_[tag].loop : 2 * command_.usage[tag].afterLoop + 1;
    }

    void findNeededElements() {
        for (auto next = order_.rbegin(); next != order_.rend(); ++next) {
            const int tag = *next;
            const Node& node = nodes_[tag];
            const bool isNeeded = node.kind == NodeKind::Store || node.kind == NodeKind::Assert ||
                                  node.kind == NodeKind::LoopResult || counts_[tag] != 0;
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
                if (node.kind == NodeKind::Loop)
                    lastUse_[operand] = INT32_MAX;
                else if (lastUse_[operand] < 0)
                    lastUse_[operand] = tag;
            }
        }
    }

    void compute(int tag) {
        if (counts_[tag] == 0)
            return;
        values_[tag] = evaluate(tag);
        // What a Loop reads from outside, its bounds included, must last for all its steps.
        for (int operand : nodes_[tag].operands)
            if (lastUse_[operand] == tag && nodes_[operand].loop == nodes_[tag].loop)
                values_[operand] = Elements();
    }

    void runLoop(int tag, std::span<const int> body) {
        const Node& loop = nodes_[tag];
        std::vector<int> carries, others;
        for (int member : body)
            if (counts_[member] != 0)
                (nodes_[member].kind == NodeKind::Carry ? carries : others).push_back(member);
        for (int carry : carries)
            values_[carry] = values_[nodes_[carry].operands[0]];
        const int64_t size = wholeShapes_[loop.operands[0]][loop.axis];
        for (int64_t first = 0; first < size; first += loop.block) {
            block_ = {first, std::min(first + loop.block, size)};
            for (int member : others) {
                if (const int axis = nodes_[member].loopAxis; axis >= 0) {
                    shapes_[member][axis] = block_.end - block_.begin;
                    counts_[member] = elementCount(sizesOf(member));
                }
                compute(member);
            }
            // One carry may be the next value of another.
            std::vector<Elements> advanced(carries.size());
            std::ranges::transform(carries, advanced.begin(), [&](int carry) { return nextOf(carry); });
            for (size_t i = 0; i < carries.size(); ++i)
                values_[carries[i]] = std::move(advanced[i]);
        }
    }

    Elements nextOf(int carry) const {
        const int next = nodes_[command_.usage[carry].result].operands[1];
        const std::vector<Range> ranges = rangesOf(carry);
        Walk walk = walkOf(next, carry);
        return generate(carry, [&](int64_t i) {
            const uint64_t bits = values_[next][walk.next()];
            return ranges[i].begin < ranges[i].end ? bits : values_[carry][i];
        });
    }

    /// For each element of the node, the part of the current block that lies within its Loop's bounds.
    std::vector<Range> rangesOf(int tag) const {
        const Node& loop = nodes_[nodes_[tag].loop];
        std::vector<Range> ranges(counts_[tag], {0, block_.end - block_.begin});
        for (const auto& [bound, side] :
             {std::pair(loop.begin, &Range::begin), std::pair(loop.end, &Range::end)}) {
            if (bound < 0)
                continue;
            Walk walk = walkOf(bound, tag);
            for (Range& range : ranges) {
                const auto position = static_cast<int64_t>(values_[bound][walk.next()]);
                range.*side = std::clamp(position, block_.begin, block_.end) - block_.begin;
            }
        }
        return ranges;
    }

    Sizes sizesOf(int tag) const {
        return nodes_[tag].perElement ? Sizes(&counts_[tag], 1)
                                      : Sizes(shapes_[tag]).first(nodes_[tag].rank());
    }

    Array arrayOf(int tag) const { return {sizesOf(tag), values_[tag]}; }

    /// Walks an operand in step with the elements of `user`.
    Walk walkOf(int operand, int user) const {
        const Sizes sizes = sizesOf(user);
        const Sizes whole = nodes_[user].perElement ? sizes : Sizes(wholeShapes_[user]).first(sizes.size());
        return walkOf(operand, user,
                      broadcastStrides(nodes_[operand].perElement ? whole : sizesOf(operand), sizes.size()));
    }

    Walk walkOf(int operand, int user, const Strides& strides) const {
        const int axis = nodes_[user].loopAxis;
        return {sizesOf(user), strides,
                axis >= 0 && nodes_[operand].loopAxis < 0 ? block_.begin * strides[axis] : 0};
    }

    /// Calls `element(i)` in order.
    template <class Function>
    Elements generate(int tag, Function element) const {
        Elements elements(counts_[tag]);
        for (int64_t i = 0; i < counts_[tag]; ++i)
            elements[i] = element(i);
        return elements;
    }

    Elements copy(int tag, Walk walk) const {
        const Elements& source = values_[nodes_[tag].operands[0]];
        return generate(tag, [&](int64_t) { return source[walk.next()]; });
    }

    Elements evaluate(int tag) {
        const Node& node = nodes_[tag];
        switch (node.kind) {
        case NodeKind::Scalar: return {static_cast<uint64_t>(slots_[command_.usage[tag].firstSlot])};
        case NodeKind::Constant: return {node.bits};
        case NodeKind::Reshape:
        case NodeKind::LoopResult:
        case NodeKind::LoadScalar: return values_[node.operands[0]];
        case NodeKind::Load: return load(tag);
        case NodeKind::Broadcast:
        case NodeKind::LoopBlock:
        case NodeKind::Store: return copy(tag, walkOf(node.operands[0], tag));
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
        case NodeKind::Size: return {static_cast<uint64_t>(wholeShapes_[node.operands[0]][node.axis])};
        case NodeKind::Reduce:
            return reduce(node, arrayOf(node.operands[0]), sizesOf(tag),
                          isAlongLoop(nodes_, tag) ? rangesOf(tag) : std::vector<Range>());
        case NodeKind::Slice:
        case NodeKind::Pad:
        case NodeKind::Window:
            return pick(arrayOf(node.operands[0]), node.axis,
                        positionsOf(node, shapes_[node.operands[0]][node.axis], sizesOf(tag)));
        case NodeKind::Gather:
            return pick(arrayOf(node.operands[0]), node.axis, integersOf(node.operands[1]));
        case NodeKind::Loop: return {};
        case NodeKind::Carry:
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
        std::array<Row, 3> rows{};
        for (int operand : node.operands) {
            walks.push_back(walkOf(operand, tag));
            rows[walks.size() - 1].stride = walks.back().byRows();
        }
        Elements result(counts_[tag]);
        const int64_t length = sizesOf(tag).empty() ? 1 : sizesOf(tag).back();
        for (int64_t first = 0; first < counts_[tag]; first += length) {
            for (size_t i = 0; i < walks.size(); ++i)
                rows[i].first = &values_[node.operands[i]][walks[i].next()];
            interpretRow(node.op, nodes_[node.operands[0]].type, node.type,
                         std::span(rows).first(walks.size()), std::span(result).subspan(first, length));
        }
        return result;
    }

    std::vector<int64_t> integersOf(int tag) const {
        std::vector<int64_t> integers(values_[tag].size());
        std::ranges::transform(values_[tag], integers.begin(), [&](uint64_t bits) {
            return static_cast<int64_t>(widenInteger(nodes_[tag].type, bits));
        });
        return integers;
    }

    struct Factor {
        std::vector<int64_t> sizes;
        std::vector<double> elements;
    };

    /// An operand of a Contract. If it meets a Loop's axis without having it, only the current block.
    Factor factorOf(int tag, int position) const {
        const int operand = nodes_[tag].operands[position];
        Factor factor{{sizesOf(operand).begin(), sizesOf(operand).end()}, {}};
        std::span<const uint64_t> bits = values_[operand];
        Elements block;
        for (int axis = 0; axis < nodes_[operand].rank() && nodes_[operand].loopAxis < 0; ++axis) {
            const AxisFlow flow = flowOf(nodes_, tag, position, axis);
            const bool meets = flow.isIntact ? flow.first == nodes_[tag].loopAxis : isAlongLoop(nodes_, tag);
            if (!meets || factor.sizes[axis] == 1)
                continue;
            factor.sizes[axis] = block_.end - block_.begin;
            std::vector<int64_t> positions(factor.sizes[axis]);
            std::iota(positions.begin(), positions.end(), block_.begin);
            bits = block = pick(arrayOf(operand), axis, positions);
        }
        factor.elements.resize(bits.size());
        std::ranges::transform(bits, factor.elements.begin(),
                               [&](uint64_t code) { return toDouble(nodes_[operand].type, code); });
        return factor;
    }

    Elements contract(int tag) const {
        const Node& node = nodes_[tag];
        const Sizes batchSizes = sizesOf(tag).first(node.rank() - 2);
        const int64_t m = sizesOf(tag).last(2)[0];
        const int64_t n = sizesOf(tag).back();
        if (sizesOf(node.operands[0]).back() == 0)
            return Elements(counts_[tag]);

        const Factor a = factorOf(tag, 0), b = factorOf(tag, 1);
        const int64_t k = a.sizes.back();
        std::vector<double> sums(counts_[tag]);
        Walk aWalk(batchSizes, broadcastStrides(a.sizes, node.rank()));
        Walk bWalk(batchSizes, broadcastStrides(b.sizes, node.rank()));
        std::vector<MatrixProduct> batch;
        for (int64_t first = 0; first < counts_[tag]; first += m * n)
            batch.push_back({&a.elements[aWalk.next()], &b.elements[bWalk.next()], &sums[first]});
        multiplyMatrices(batch, m, n, k);

        // Sums that a Loop's bounds cut short are few, and are done again.
        const std::vector<Range> ranges = isAlongLoop(nodes_, tag) ? rangesOf(tag) : std::vector<Range>();
        for (int64_t i = 0; i < std::ssize(ranges); ++i) {
            if (ranges[i].end - ranges[i].begin == k)
                continue;
            sums[i] = 0;
            for (int64_t depth = ranges[i].begin; depth < ranges[i].end; ++depth) {
                const MatrixProduct& product = batch[i / n / m];
                sums[i] += product.a[i / n % m * k + depth] * product.b[depth * n + i % n];
            }
        }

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
        return copy(tag, Walk(sizesOf(tag), permuted));
    }

    /// Of element `i`, along the node's axis.
    int64_t coordinate(int tag, int64_t i) const {
        const int axis = nodes_[tag].axis;
        const int64_t first = axis == nodes_[tag].loopAxis ? block_.begin : 0;
        return first + i / elementCount(sizesOf(tag).subspan(axis + 1)) % sizesOf(tag)[axis];
    }

    Elements spread(int tag) const {
        const Node& node = nodes_[tag];
        Strides strides = broadcastStrides(sizesOf(node.operands[0]), node.rank());
        const int64_t blockStride = std::exchange(strides[node.axis], 0);
        Walk walk = walkOf(node.operands[0], tag, strides);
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
    std::vector<TensorShape> wholeShapes_;
    std::vector<TensorShape> shapes_; ///< of what `values_` holds
    std::vector<int64_t> counts_;     ///< the elements to compute; 0 if no result needs the node
    std::vector<int> lastUse_;
    std::vector<Elements> values_;
    std::vector<int> order_;
    Range block_{}; ///< of the Loop that is running
};

} // namespace

void interpret(const Command& command, const RuntimeArguments& arguments) {
    Interpreter(command, checkedSlots(command, arguments)).run();
}

} // namespace roller
