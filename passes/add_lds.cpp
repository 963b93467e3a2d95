#include "passes/editing.hpp"
#include "passes/lds_arrangement.hpp"
#include "passes/operands_in_lds.hpp"
#include "passes/passes.hpp"
#include "passes/tile_coordinates.hpp"

#include "lib/integers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace roller::passes {
namespace {

using namespace ir;

class LdsRouter {
public:
    explicit LdsRouter(Kernel& kernel)
        : kernel_(kernel), control_(kernel.control), coordinates_(kernel.coordinates), pool_(kernel.pool()),
          tiles_(kernel) {}

    /// The readers of a value in one body share its buffer.
    void route(int parent) {
        std::map<int, std::pair<int, LdsArrangement>> stored;
        std::vector<int> body;
        for (int id : control_[parent].body) {
            Operation& operation = control_[id];
            if (operation.kind == Kind::ConvertLayout && !isRenaming(operation)) {
                const int source = operation.operands[0];
                if (operation.path.order == LdsOrder::TransposingReads)
                    readTransposed(operation);
                const auto [entry, isNew] = stored.try_emplace(source);
                auto& [buffer, arrangement] = entry->second;
                if (isNew) {
                    arrangement = operation.isInPlace ? arrangementInPlace(kernel_, operation)
                                                      : arrangeInLds(kernel_, control_[source], operation,
                                                                     innermostAxisFor(operation));
                    buffer = operation.buffer = addBuffer(control_[source], arrangement);
                    if (operation.isInPlace) // The instruction's swizzle counts from LDS's own start.
                        kernel_.buffers[buffer].alignment = 1024;
                    // It joins the stores before it if its value is ready by then, so that one barrier serves
                    // all.
                    const auto ready = std::find_if(body.rbegin(), body.rend(), [&](int other) {
                        return other == source || control_[other].kind == Kind::StoreLDS ||
                               !control_[other].body.empty();
                    });
                    body.insert(ready == body.rend() ? body.end() : ready.base(),
                                store(source, arrangement, operation));
                }
                operation.kind = Kind::LoadLDS;
                operation.operands.clear();
                operation.buffer = buffer;
                operation.dimension =
                    operation.isInPlace
                        ? offsetInPlace(kernel_, tiles_, operation, operation.layout)
                        : swizzled(plainOffsetOf(operation, arrangement), operation, arrangement);
            }
            body.push_back(id);
        }
        control_[parent].body = std::move(body);
    }

private:
    bool isRenaming(const Operation& conversion) const {
        const int source = conversion.operands[0];
        return !conversion.isInPlace && !matchElements(kernel_.layouts[conversion.layout],
                                                       kernel_.layoutOf(source), control_[source].axes)
                                             .empty();
    }

    /// A fragment's slices go along its depth, and its first lanes along its rows.
    int innermostAxisFor(const Operation& read) const {
        if (read.path.order == LdsOrder::Automatic)
            return none;
        const int depth = kernel_.layouts[read.layout].start.axis;
        for (int axis : axesIn(read.axes))
            if (kernel_.plan.tile[axis] > 1 && (axis == depth) == (read.path.order == LdsOrder::KMajor))
                return axis;
        return none;
    }

    /// Item 16n + l goes to lane l as element n. So of the digits of that number, the lowest select within
    /// what a lane reads, and the others select the lane.
    void readTransposed(Operation& read) {
        constexpr size_t laneBits = 4;
        const Layout wanted = kernel_.layouts[read.layout];
        const auto elementBits = static_cast<size_t>(std::countr_zero<unsigned>(64 / bitsOf(read.type)));
        Layout threads;
        for (const Digit& digit : wanted.threads)
            threads.addElements(digit);
        std::vector<Digit> item(threads.elements.begin(), threads.elements.begin() + laneBits);
        item.insert(item.end(), wanted.elements.begin(), wanted.elements.begin() + elementBits);

        Layout reader{.elements = wanted.elements, .start = wanted.start};
        for (size_t at = 0; at < elementBits; ++at) {
            reader.elements[at] = item[at];
            read.vector.push_back(static_cast<int>(at));
        }
        for (size_t at = 0; at < threads.elements.size(); ++at)
            reader.addThreads(at < laneBits ? item[elementBits + at] : threads.elements[at]);
        read.layout = kernel_.addLayout(reader);
        read.isTransposing = true;
    }

    bool goesOnlyToLds(int value) const {
        return std::ranges::all_of(control_.operations(), [&](int id) {
            const Operation& user = control_[id];
            return std::ranges::count(user.operands, value) == 0 ||
                   (user.kind == Kind::ConvertLayout && !isRenaming(user));
        });
    }

    /// Whether each wave's part of each vector fills LDS lane after lane, before any swizzle.
    bool fillsInOrder(const Operation& store, int plainOffset, const LdsArrangement& arrangement) {
        const int run = kernel_.target->directLdsBits / bitsOf(store.type);
        const Layout& layout = kernel_.layouts[store.layout];
        const Index offset = pool_.split(coordinates_.valueOf(plainOffset), uses::thread).first;
        const Index thread = coordinates_.valueOf(kernel_.thread);
        bool isInOrder = store.guards.empty() && arrangement.axes.size() == 2 &&
                         layout.elementCount() >= run &&
                         arrangement.pitches[1] == kernel_.plan.tile[arrangement.axes[0]];
        for (int lane = 1; lane < kernel_.target->waveSize; lane *= 2)
            isInOrder =
                isInOrder && pool_.is(pool_.substitute(offset, thread, pool_.constant(lane)), lane * run);
        return isInOrder;
    }

    /// The lanes cannot choose where they write, so each fetches the element that belongs there. The swizzle
    /// is its own inverse.
    void swizzleSource(Operation& load, int swizzledOffset, const LdsArrangement& arrangement) {
        std::vector<CoordinateGraph::Label> labels;
        labels.reserve(arrangement.axes.size());
        for (int axis : arrangement.axes)
            labels.push_back({Role::TileIndex, kernel_.axes[axis].name + " fetched",
                              pool_.constant(kernel_.plan.tile[axis])});
        const std::vector<int> indices = coordinates_.digits(swizzledOffset, labels);
        CoordinateGraph::Rebinding rebinding;
        for (size_t at = 0; at < indices.size(); ++at)
            rebinding[tiles_.indexOf(load.layout, arrangement.axes[at])] = indices[at];
        rebind(kernel_, load, rebinding);
    }

    int addBuffer(const Operation& source, const LdsArrangement& arrangement) {
        const Operation* origin = &source;
        while (origin->tensor == none && !origin->operands.empty() && origin->kind == Kind::Assign)
            origin = &control_[origin->operands[origin->arith == Arith::Select ? 1 : 0]];
        const int number = static_cast<int>(kernel_.buffers.size());
        kernel_.buffers.push_back({origin->tensor != none ? kernel_.nameOf(origin->tensor) + " tile"
                                                          : fmt::format("tile{}", number),
                                   source.type, ceilDiv(arrangement.elements * bitsOf(source.type), 8)});
        return number;
    }

    int store(int value, const LdsArrangement& arrangement, const Operation& read) {
        const Operation& source = control_[value];
        Operation operation{.kind = Kind::StoreLDS,
                            .type = source.type,
                            .operands = {value},
                            .axes = source.axes,
                            .tag = source.tag,
                            .layout = source.layout,
                            .guards = tiles_.soleWriterGuardsOf(source.layout),
                            .buffer = read.buffer};
        const int plain = read.isInPlace ? offsetInPlace(kernel_, tiles_, read, source.layout)
                                         : plainOffsetOf(operation, arrangement);
        operation.dimension = swizzled(plain, operation, arrangement);
        const bool mayBeDirect = read.path.memory == MemoryType::DirectToLDS && goesOnlyToLds(value);
        if (mayBeDirect && kernel_.target->directLoadsScatter) {
            operation.isDirect = operation.guards.empty();
        } else if (mayBeDirect && fillsInOrder(operation, plain, arrangement)) {
            swizzleSource(control_[value], std::exchange(operation.dimension, plain), arrangement);
            operation.isDirect = true;
        }
        return control_.add(std::move(operation));
    }

    CoordinateGraph::Label labelOf(const Operation& access, std::string_view what) const {
        return {Role::LdsOffset, fmt::format("{} {}", kernel_.buffers[access.buffer].name, what)};
    }

    int plainOffsetOf(const Operation& access, const LdsArrangement& arrangement) {
        std::vector<CoordinateGraph::Weighted> inputs;
        inputs.reserve(arrangement.axes.size());
        for (size_t at = 0; at < arrangement.axes.size(); ++at)
            inputs.push_back({tiles_.indexOf(access.layout, arrangement.axes[at]),
                              pool_.constant(arrangement.pitches[at])});
        return coordinates_.affine(labelOf(access, "offset"), inputs);
    }

    int swizzled(int offset, const Operation& access, const LdsArrangement& arrangement) {
        if (arrangement.fields.empty())
            return offset;
        const auto digit = [&](const char* name, int extent) {
            return CoordinateGraph::Label{Role::Digit, name, pool_.constant(extent)};
        };
        const int lineSize = arrangement.unit * arrangement.unitsInLine;
        const std::vector<int> parts = coordinates_.digits(
            offset, {digit("in unit", arrangement.unit), digit("unit", arrangement.unitsInLine),
                     digit("line", arrangement.elements / lineSize)});
        int unit = parts[1];
        for (const auto& [from, width, to] : arrangement.fields) {
            const Index field = pool_.mod(
                pool_.div(coordinates_.placeholder(0), from < 0 ? arrangement.unitsInLine / 2 : 1 << from),
                1 << width);
            unit = coordinates_.exclusiveOr(digit("swizzled unit", arrangement.unitsInLine), unit,
                                            coordinates_.expression({Role::Digit, "field"},
                                                                    {parts[from < 0 ? 1 : 2]},
                                                                    pool_.mul(field, 1 << to)));
        }
        return coordinates_.affine(labelOf(access, "swizzled"), {{{parts[0], pool_.constant(1)},
                                                                  {unit, pool_.constant(arrangement.unit)},
                                                                  {parts[2], pool_.constant(lineSize)}}});
    }

    Kernel& kernel_;
    ControlGraph& control_;
    CoordinateGraph& coordinates_;
    IndexPool& pool_;
    TileCoordinates tiles_;
};

} // namespace

void addLDS(Kernel& kernel) {
    LdsRouter router(kernel);
    for (int parent : parentsIn(kernel))
        router.route(parent);
}

} // namespace roller::passes
