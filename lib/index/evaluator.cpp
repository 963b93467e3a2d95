#include "lib/index/evaluator.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <boost/container/small_vector.hpp>

#include <algorithm>
#include <bit>

namespace roller::ir {
namespace {

int ceilLog2(uint64_t value) {
    return value <= 1 ? 0 : std::bit_width(value - 1);
}

int64_t reciprocal(uint64_t divisor, int bits) {
    __extension__ using Wide = unsigned __int128;
    if (divisor == 0)
        return 0;
    return static_cast<int64_t>((((Wide{1} << ceilLog2(divisor)) - divisor) << bits) / divisor + 1);
}

} // namespace

Evaluator::Evaluator(const IndexPool& pool, std::span<const Index> roots, std::span<const Index> variables,
                     int slotCount)
    : steps_(2) {
    // Operands have lower ids than their users, so one sweep down finds what is needed, and one up orders it.
    constexpr int unused = -1, needed = 0;
    std::vector<int> stepOf(roots.empty() ? 0 : std::ranges::max(roots).id + 1, unused);
    for (Index root : roots)
        stepOf[root.id] = needed;
    for (int id = static_cast<int>(stepOf.size()) - 1; id >= 0; --id)
        for (int position = 0; stepOf[id] == needed && position < pool[{id}].termCount; ++position)
            stepOf[pool.operand({id}, position).id] = needed;

    const auto append = [&](Step step) {
        steps_.push_back(step);
        return static_cast<int>(steps_.size()) - 1;
    };
    for (Index index; index.id < std::ssize(stepOf); ++index.id) {
        if (stepOf[index.id] == unused)
            continue;
        const IndexNode& node = pool[index];
        const auto input = [&](int at) {
            return at < node.termCount ? stepOf[pool.operand(index, at).id] : 0;
        };
        int step = 1;
        if (node.kind == IndexKind::Sum) {
            if (node.number != 0)
                step = append({.number = node.number});
            for (int at = 0; at < node.termCount; ++at)
                step = append({.a = step, .b = input(at), .number = pool.term(index, at).weight});
        } else if (node.kind == IndexKind::Product || node.kind == IndexKind::Bounded) {
            step = input(0);
            for (int at = 1; at < node.termCount; ++at)
                step = append({IndexKind::Product, step, input(at)});
        } else if (node.kind == IndexKind::Variable) {
            const auto found = std::ranges::find(variables, index);
            if (found == variables.end())
                bug("an expression for the host depends on a coordinate");
            step = append({.kind = IndexKind::Argument, .number = slotCount + (found - variables.begin())});
        } else {
            step = append({node.kind, input(0), input(1), input(2), node.number});
        }
        stepOf[index.id] = step;
    }
    for (Index root : roots)
        roots_.push_back(stepOf[root.id]);
}

void Evaluator::run(std::span<const int64_t> inputs, std::span<int64_t> results) const {
    boost::container::small_vector<int64_t, 256> storage(steps_.size() + 2, boost::container::default_init);
    int64_t* values = storage.data();
    values[0] = 1;
    values[1] = 0;
    for (size_t at = 2; at < steps_.size(); ++at) {
        const Step& step = steps_[at];
        const int64_t a = values[step.a], b = values[step.b];
        int64_t& result = values[at];
        switch (step.kind) {
        case IndexKind::Sum: result = static_cast<int64_t>(a + static_cast<uint64_t>(step.number) * b); break;
        case IndexKind::Argument: result = inputs[step.number]; break;
        case IndexKind::AnyBits: result = (a & step.number) != 0 ? 1 : 0; break;
        case IndexKind::Product: result = static_cast<int64_t>(static_cast<uint64_t>(a) * b); break;
        case IndexKind::Div:
            result = isPowerOfTwo(b) ? a >> std::countr_zero(static_cast<uint64_t>(b))
                     : b > 0         ? floorDiv(a, b)
                                     : 0;
            break;
        case IndexKind::Mod: result = isPowerOfTwo(b) ? a & (b - 1) : b > 0 ? floorMod(a, b) : 0; break;
        case IndexKind::Xor: result = a ^ b; break;
        case IndexKind::Min: result = std::min(a, b); break;
        case IndexKind::Max: result = std::max(a, b); break;
        case IndexKind::Negative: result = a < 0 ? 1 : 0; break;
        case IndexKind::Select: result = a != 0 ? b : values[step.c]; break;
        case IndexKind::CeilLog2: result = ceilLog2(a); break;
        case IndexKind::Reciprocal: result = reciprocal(a, static_cast<int>(step.number)); break;
        case IndexKind::Inverse: {
            const auto request = std::bit_cast<InverseRequest>(step.number);
            result = static_cast<int64_t>(inverseOf(a, request.bits, request.isSigned)[request.part]);
            break;
        }
        case IndexKind::Variable:
        case IndexKind::Fetch:
        case IndexKind::Bounded: bug("a step of kind {}", static_cast<int>(step.kind));
        }
    }
    std::ranges::transform(roots_, results.begin(), [&](int step) { return values[step]; });
}

int64_t evaluate(const IndexPool& pool, Index expression, std::span<const int64_t> slots) {
    int64_t result = 0;
    Evaluator(pool, {&expression, 1}).run(slots, {&result, 1});
    return result;
}

} // namespace roller::ir
