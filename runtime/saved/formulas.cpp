#include "runtime/saved/formulas.hpp"

#include "lib/command/state.hpp"

#include <map>

namespace roller::saved {
namespace {

using namespace isa::notes;
using ir::IndexKind;
using Step = ir::Evaluator::Step;

struct Operator {
    std::string_view name;
    IndexKind kind;
    int operands, literals = 0;
};

// These names and meanings are fixed by the format, whatever becomes of IndexKind.
constexpr std::array<Operator, 15> operators{{
    {"add", IndexKind::Sum, 2},
    {"mul", IndexKind::Product, 2},
    {"div", IndexKind::Div, 2},
    {"mod", IndexKind::Mod, 2},
    {"xor", IndexKind::Xor, 2},
    {"min", IndexKind::Min, 2},
    {"max", IndexKind::Max, 2},
    {"negative", IndexKind::Negative, 1},
    {"select", IndexKind::Select, 3},
    {"any_bits", IndexKind::AnyBits, 1, 1},
    {"ceil_log2", IndexKind::CeilLog2, 1},
    {"reciprocal", IndexKind::Reciprocal, 1, 1},
    {"inverse_multiplier", IndexKind::Inverse, 1, 2}, // in the order of Inverse::Part
    {"inverse_addend", IndexKind::Inverse, 1, 2},
    {"inverse_shift", IndexKind::Inverse, 1, 2},
}};
constexpr auto* firstInverse = std::ranges::find(operators, IndexKind::Inverse, &Operator::kind);

/// An Evaluator starts with the constants 1 and 0.
constexpr int oneStep = 0, zeroStep = 1, firstStep = 2;

class Table {
public:
    using Entry = std::pair<std::string_view, std::vector<int64_t>>;

    Table(const ir::Evaluator& evaluator, const Command& command)
        : command_(CommandState::of(command)), places_(firstStep) {
        for (size_t at = firstStep; at < evaluator.steps().size(); ++at)
            places_.push_back(add(evaluator.steps()[at]));
    }

    int placeOf(int step) { return step < firstStep ? constant(step == oneStep ? 1 : 0) : places_[step]; }
    const std::vector<Entry>& entries() const { return entries_; }

private:
    int entry(std::string_view name, std::vector<int64_t> numbers) {
        const auto [found, isNew] = known_.try_emplace({name, std::move(numbers)}, entries_.size());
        if (isNew)
            entries_.push_back(found->first);
        return found->second;
    }
    int constant(int64_t value) { return entry("constant", {value}); }

    int input(int64_t slot) {
        if (slot == command_.slotCount)
            return entry("workspace", {});
        const auto firstSlot = [&](int tag) { return command_.usage[tag].firstSlot; };
        const auto tag = std::ranges::upper_bound(command_.arguments, slot, {}, firstSlot) - 1;
        const Node& node = command_.nodes[*tag];
        const int64_t argument = tag - command_.arguments.begin(), field = slot - firstSlot(*tag) - 1;
        if (field < 0)
            return entry(node.kind == NodeKind::Tensor ? "pointer" : "scalar", {argument});
        return entry(field < node.rank() ? "size" : "stride", {argument, field % node.rank()});
    }

    int add(const Step& step) {
        if (step.kind == IndexKind::Argument)
            return input(step.number);
        if (step.kind == IndexKind::Sum) {
            const int term = step.b == oneStep  ? constant(step.number)
                             : step.number == 1 ? placeOf(step.b)
                                                : entry("mul", {placeOf(step.b), constant(step.number)});
            return step.a == zeroStep ? term : entry("add", {placeOf(step.a), term});
        }
        if (step.kind == IndexKind::Inverse) {
            const auto request = std::bit_cast<ir::InverseRequest>(step.number);
            return entry(firstInverse[static_cast<int>(request.part)].name,
                         {placeOf(step.a), request.bits, request.isSigned ? 1 : 0});
        }
        const auto* found = std::ranges::find(operators, step.kind, &Operator::kind);
        if (found == operators.end())
            bug("a saved kernel has no name for steps of kind {}", static_cast<int>(step.kind));
        const std::array operands{step.a, step.b, step.c};
        std::vector<int64_t> numbers;
        for (int operand : std::span(operands).first(found->operands))
            numbers.push_back(placeOf(operand));
        numbers.resize(found->operands + found->literals, step.number);
        return entry(found->name, std::move(numbers));
    }

    const CommandState& command_;
    std::vector<int> places_; ///< by step
    std::vector<Entry> entries_;
    std::map<Entry, int> known_;
};

class EntryReader {
public:
    EntryReader(const Object& entry, int place) : fields_(elementsOf(entry, "values")), place_(place) {
        if (!fields_.empty())
            name_ = textOf(fields_[0], "values");
    }

    Step step(const CommandState& command, bool knowsWorkspace) const {
        if (name_ == "constant")
            return {.number = field(0)};
        if (name_ == "workspace" && knowsWorkspace)
            return {.kind = IndexKind::Argument, .number = command.slotCount};
        if (name_ == "pointer" || name_ == "scalar" || name_ == "size" || name_ == "stride")
            return {.kind = IndexKind::Argument, .number = slot(command)};

        const auto* found = std::ranges::find(operators, name_, &Operator::name);
        if (found == operators.end())
            fail<CodeObjectError>("the saved kernel has a formula with the unknown operator {:?}", name_);
        const auto operand = [&](int at) {
            return at < found->operands ? firstStep + within(at, 0, place_ - 1) : oneStep;
        };
        return {found->kind, operand(0), operand(1), operand(2), literalOf(*found)};
    }

private:
    int64_t field(size_t at) const {
        if (at + 1 >= fields_.size())
            fail<CodeObjectError>("the saved kernel's value {}, {:?}, has too few operands", place_, name_);
        return integerOf(fields_[at + 1], "values");
    }

    int within(size_t at, int64_t low, int64_t high) const {
        if (field(at) < low || field(at) > high)
            fail<CodeObjectError>("the saved kernel's value {}, {:?}, has the operand {}, outside {} to {}",
                                  place_, name_, field(at), low, high);
        return static_cast<int>(field(at));
    }

    int slot(const CommandState& command) const {
        const int tag = command.arguments[within(0, 0, std::ssize(command.arguments) - 1)];
        const int first = command.usage[tag].firstSlot, rank = command.nodes[tag].rank();
        if (name_ == "pointer" || name_ == "scalar")
            return first;
        return first + 1 + (name_ == "stride" ? rank : 0) + within(1, 0, rank - 1);
    }

    int64_t literalOf(const Operator& row) const {
        switch (row.kind) {
        case IndexKind::Sum: return 1;
        case IndexKind::AnyBits: return field(1);
        case IndexKind::Reciprocal: return within(1, 1, 64);
        case IndexKind::Inverse:
            return std::bit_cast<int64_t>(ir::InverseRequest{
                within(1, 1, 64), within(2, 0, 1) == 1, static_cast<Inverse::Part>(&row - firstInverse)});
        default: return 0;
        }
    }

    std::span<const Object> fields_;
    std::string_view name_;
    int place_;
};

} // namespace

std::vector<int> packValues(Writer& writer, const ir::Evaluator& evaluator, const Command& command) {
    Table table(evaluator, command);
    std::vector<int> results;
    for (int root : evaluator.roots())
        results.push_back(table.placeOf(root));
    writer.entry("values", table.entries(), [&](const Table::Entry& entry) {
        writer.array(1 + entry.second.size());
        writer.value(entry.first);
        for (int64_t number : entry.second)
            writer.value(number);
    });
    return results;
}

ir::Evaluator unpackValues(const Map& owner, std::vector<int> results, const Command& command,
                           bool knowsWorkspace) {
    std::vector<Step> steps(firstStep);
    int count = 0;
    for (const Object& entry : owner.elements("values"))
        steps.push_back(EntryReader(entry, count++).step(CommandState::of(command), knowsWorkspace));
    for (int& result : results) {
        if (result < 0 || result >= count)
            fail<CodeObjectError>("the saved kernel refers to value {} of a table of {}", result, count);
        result += firstStep;
    }
    return {std::move(steps), std::move(results)};
}

int argumentNumberOf(const Command& command, int tag) {
    const std::vector<int>& tags = CommandState::of(command).arguments;
    return static_cast<int>(std::ranges::lower_bound(tags, tag) - tags.begin());
}

} // namespace roller::saved
