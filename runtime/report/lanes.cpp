// Tables of lanes: against the elements of a tile, and against the banks of LDS. Both are read off the
// lowered graphs, from which the code is made.
#include "lib/index/evaluator.hpp"
#include "runtime/report/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace roller::report {
namespace {

using namespace ir;

constexpr size_t mostTabs = 24;

std::string titleOf(const Kernel& kernel, int id) {
    return fmt::format("%{} {}", id, kernel.describe(id));
}

std::string heading(int columns) {
    std::string html = "<div class=scroll><table class=grid><tr><th>";
    for (int column = 0; column < columns; ++column)
        html += fmt::format("<th>{}", column);
    return html;
}

std::string digitsText(const Kernel& kernel, std::vector<Digit> digits) {
    std::vector<std::string> words;
    for (size_t at = 0; at < digits.size(); ++at) {
        const auto [axis, extent, weight] = digits[at];
        if (at + 1 < digits.size() && digits[at + 1].axis == axis && digits[at + 1].weight == extent * weight)
            digits[at + 1] = {axis, extent * digits[at + 1].extent, weight};
        else if (axis >= 0)
            words.push_back(fmt::format("{} along {} by {}", extent, kernel.axes[axis].name, weight));
        else
            words.push_back(
                fmt::format("{} {}", extent, axis == Digit::idle ? "of which one works" : "copies"));
    }
    return words.empty() ? "one" : escaped(fmt::to_string(fmt::join(words, ", ")));
}

/// The first corner of a tile, along the two axes that its threads and elements step along first.
class LayoutTable {
public:
    LayoutTable(const Kernel& kernel, const Layout& layout) : kernel_(kernel), layout_(layout) {
        for (const std::vector<Digit>* digits : {&layout.elements, &layout.threads})
            for (const Digit& digit : *digits)
                if (digit.axis >= 0 && std::ranges::count(axes_, digit.axis) == 0)
                    axes_.push_back(digit.axis);
        for (int thread = 0; thread < kernel.workgroupSize(); ++thread)
            for (int element = 0; !layout.isIdle(thread) && element < layout.elementCount(); ++element)
                place(thread, element);
    }

    std::string html() const {
        const int lanes = kernel_.target->waveSize;
        std::string html = fmt::format(
            "<p>Threads: {}. Each thread's elements: {}.</p><p>Columns go along {} and rows along {}; at "
            "most "
            "the first {} × {} are shown. A cell gives the first lane that holds the element, in a colour "
            "for each thread. Hover for its wave and its place in the registers.</p>{}",
            digitsText(kernel_, layout_.threads), digitsText(kernel_, layout_.elements), nameOf(0), nameOf(1),
            mostRows, mostColumns, heading(columns_));
        for (int row = 0; row < rows_; ++row) {
            html += fmt::format("\n<tr><th>{}", row);
            for (int column = 0; column < columns_; ++column) {
                const auto found = holders_.find({row, column});
                if (found == holders_.end()) {
                    html += "<td>";
                    continue;
                }
                const auto [thread, element] = found->second;
                html += fmt::format("<td style=--n:{0} title='wave {1}, lane {2}, element {3}'>{2}", thread,
                                    thread / lanes, thread % lanes, element);
            }
        }
        return html + "</table></div>";
    }

private:
    static constexpr int mostRows = 32, mostColumns = 64;

    std::string nameOf(size_t at) const {
        return at < axes_.size() ? escaped(kernel_.axes[axes_[at]].name) : "no axis";
    }

    void place(int thread, int element) {
        std::array<int, 2> at{};
        for (size_t number = 0; number < axes_.size(); ++number) {
            const int axis = axes_[number];
            const int offset = layout_.threadOffsetOf(thread, axis) + layout_.offsetOf(element, axis) -
                               layout_.offsetOf(0, axis);
            if (offset >= (number == 0 ? mostColumns : number == 1 ? mostRows : 1))
                return;
            if (number < at.size())
                at[number] = offset;
        }
        holders_.try_emplace({at[1], at[0]}, thread, element);
        columns_ = std::max(columns_, at[0] + 1);
        rows_ = std::max(rows_, at[1] + 1);
    }

    const Kernel& kernel_;
    const Layout& layout_;
    std::vector<int> axes_;
    int rows_ = 0, columns_ = 0;
    std::map<std::pair<int, int>, std::pair<int, int>> holders_;
};

/// In bytes, for each lane of the first wave, with every other coordinate 0.
std::vector<int64_t> firstAddresses(const Kernel& kernel, const Operation& access) {
    const IndexPool& pool = kernel.pool();
    const Index offset = kernel.coordinates.valueOf(access.dimension);
    std::vector<Index> variables{kernel.coordinates.valueOf(kernel.thread)};
    for (Index index; index <= offset; ++index.id)
        if (pool[index].kind == IndexKind::Variable)
            variables.push_back(index);
    const int slots = slotCountOf(kernel.command) + 1;
    const Evaluator evaluator(pool, {&offset, 1}, variables, slots);

    std::vector<int64_t> inputs(slots + variables.size()), addresses(kernel.target->waveSize);
    for (int64_t& address : addresses) {
        evaluator.run(inputs, {&address, 1});
        address = address * bitsOf(access.type) / 8 + kernel.buffers[access.buffer].offset;
        ++inputs[slots];
    }
    return addresses;
}

std::string bankTable(const Kernel& kernel, const Operation& access) {
    const Layout& layout = kernel.layouts[access.layout];
    const int vectorBytes = std::max(1, Vectors(layout, access.vector).width() * bitsOf(access.type) / 8);
    const int bytes = vectorBytes & -vectorBytes;
    const LdsService& service = kernel.target->ldsService(access.kind == Kind::StoreLDS, bytes);
    const std::vector<int64_t> addresses = firstAddresses(kernel, access);

    std::string rows;
    size_t turns = 0;
    for (int number = 0; const std::vector<int>& group : service.groups) {
        std::vector<std::map<int64_t, int>> banks(service.banks); // from word to the first lane that wants it
        for (int lane : group)
            for (int64_t byte = addresses[lane]; !layout.isIdle(lane) && byte < addresses[lane] + bytes;
                 byte += 4)
                banks[byte / 4 % service.banks].try_emplace(byte / 4, lane);
        turns += std::max<size_t>(1, std::ranges::max(banks, {}, &std::map<int64_t, int>::size).size());
        rows += fmt::format("\n<tr><th>group {}", number++);
        for (const std::map<int64_t, int>& words : banks) {
            rows += words.empty()       ? "<td>"
                    : words.size() == 1 ? fmt::format("<td style=--n:{}>", words.begin()->second)
                                        : "<td class=conflict>";
            for (const auto& [word, lane] : words)
                rows += fmt::format("<div title='byte {}'>{}</div>", 4 * word, lane);
        }
    }
    return fmt::format(
        "<p>The first access of wave 0, {} bytes a lane: <b>{}</b>. LDS serves a row of lanes at a "
        "time. Columns are banks, and a red one holds different words that must take turns.</p>"
        "{}{}</table></div>",
        bytes,
        turns == service.groups.size() ? "no conflict"
                                       : fmt::format("{} turns in place of {}", turns, service.groups.size()),
        heading(service.banks), rows);
}

} // namespace

std::vector<Tab> layoutTabs(const Kernel& kernel) {
    std::vector<Tab> result;
    std::set<std::tuple<int, Kind, int>> seen;
    for (int id : kernel.control.operations()) {
        const Operation& operation = kernel.control[id];
        const bool matters = operation.isGlobalAccess() || operation.kind == Kind::LoadLDS ||
                             operation.kind == Kind::MatrixMultiply;
        if (matters && operation.layout != none && operation.axes != 0 && result.size() < mostTabs &&
            seen.emplace(std::max(operation.tensor, operation.buffer), operation.kind, operation.axes).second)
            result.push_back({titleOf(kernel, id), LayoutTable(kernel, kernel.layoutOf(id)).html()});
    }
    return result;
}

std::vector<Tab> bankTabs(const Kernel& kernel) {
    std::vector<Tab> result;
    std::set<std::pair<int, Kind>> seen;
    for (int id : kernel.control.operations()) {
        const Operation& operation = kernel.control[id];
        if (operation.isLdsAccess() && !operation.isDirect && result.size() < mostTabs &&
            seen.emplace(operation.buffer, operation.kind).second)
            result.push_back({titleOf(kernel, id), bankTable(kernel, operation)});
    }
    return result;
}

} // namespace roller::report
