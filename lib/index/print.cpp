#include "lib/index/index.hpp"

#include <fmt/core.h>

namespace roller::ir {

std::string IndexPool::toString(Index a, const std::function<std::string(Index)>& nameOfLeaf) const {
    // Shared operands would make the full text exponentially long.
    int budget = 60;
    const std::function<std::string(Index, bool)> print = [&](Index index, bool nested) -> std::string {
        const IndexNode& node = nodes_[index.id];
        const auto part = [&](int position, bool inner = true) {
            return print(operand(index, position), inner);
        };
        const auto group = [&](const std::string& text) { return nested ? "(" + text + ")" : text; };
        const auto infix = [&](std::string_view symbol) {
            std::string text = part(0);
            for (int position = 1; position < node.termCount; ++position)
                text += fmt::format(" {} {}", symbol, part(position));
            return group(text);
        };
        const auto call = [&](std::string_view name) {
            std::string text = part(0, false);
            for (int position = 1; position < node.termCount; ++position)
                text += ", " + part(position, false);
            return fmt::format("{}({})", name, text);
        };
        if (--budget < 0)
            return "…";

        switch (node.kind) {
        case IndexKind::Variable:
        case IndexKind::Argument: return nameOfLeaf(index);
        case IndexKind::AnyBits: return group(part(0) + " ≠ 0");
        case IndexKind::Product: return infix("·");
        case IndexKind::Div: return infix("/");
        case IndexKind::Mod: return infix("%");
        case IndexKind::Xor: return infix("^");
        case IndexKind::Min: return call("min");
        case IndexKind::Max: return call("max");
        case IndexKind::Negative: return group(part(0, false) + " < 0");
        case IndexKind::Select: return call("select");
        case IndexKind::Bounded: return part(0, nested);
        case IndexKind::CeilLog2: return call("ceilLog2");
        case IndexKind::Reciprocal: return call("reciprocal");
        case IndexKind::Inverse: return call("inverse");
        case IndexKind::Fetch: return call("fetch");
        case IndexKind::Sum: break;
        }

        std::string text;
        const auto append = [&](int64_t weight, const std::string& item) {
            text += (weight < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ")) + item;
        };
        for (int position = 0; position < node.termCount; ++position) {
            const auto [atom, weight] = term(index, position);
            // A size that is known to be a multiple of 8 is kept as 8 · (size / 8).
            if (nodes_[atom.id].kind == IndexKind::Div &&
                nodes_[operand(atom, 0).id].kind == IndexKind::Argument &&
                is(operand(atom, 1), std::abs(weight)))
                append(weight, nameOfLeaf(operand(atom, 0)));
            else
                append(weight, std::abs(weight) == 1
                                   ? part(position)
                                   : fmt::format("{}·{}", std::abs(weight), part(position)));
        }
        if (node.number != 0 || text.empty())
            append(node.number, std::to_string(std::abs(node.number)));
        return text.find(' ') == std::string::npos ? text : group(text);
    };
    return print(a, false);
}

} // namespace roller::ir
