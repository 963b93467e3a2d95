#include "passes/editing.hpp"
#include "passes/lds_arrangement.hpp"
#include "passes/passes.hpp"
#include "passes/tile_coordinates.hpp"

#include "lib/integers.hpp"

#include <fmt/core.h>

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
                const auto [entry, isNew] = stored.try_emplace(source);
                auto& [buffer, arrangement] = entry->second;
                if (isNew) {
                    arrangement = arrangeInLds(kernel_, control_[source], kernel_.layoutOf(id));
                    buffer = addBuffer(control_[source], arrangement);
                    body.push_back(store(source, buffer, arrangement));
                }
                operation.kind = Kind::LoadLDS;
                operation.operands.clear();
                operation.buffer = buffer;
                operation.dimension = offsetOf(operation, arrangement);
            }
            body.push_back(id);
        }
        control_[parent].body = std::move(body);
    }

private:
    bool isRenaming(const Operation& conversion) const {
        const int source = conversion.operands[0];
        return !matchElements(kernel_.layouts[conversion.layout], kernel_.layoutOf(source),
                              control_[source].axes)
                    .empty();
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

    int store(int value, int buffer, const LdsArrangement& arrangement) {
        const Operation& source = control_[value];
        Operation operation{.kind = Kind::StoreLDS,
                            .type = source.type,
                            .operands = {value},
                            .axes = source.axes,
                            .tag = source.tag,
                            .layout = source.layout,
                            .guards = tiles_.soleWriterGuardsOf(source.layout),
                            .buffer = buffer};
        operation.dimension = offsetOf(operation, arrangement);
        return control_.add(std::move(operation));
    }

    int offsetOf(const Operation& access, const LdsArrangement& arrangement) {
        const CoordinateGraph::Label label{Role::LdsOffset, kernel_.buffers[access.buffer].name + " offset"};
        const auto digit = [&](const char* name, int extent) {
            return CoordinateGraph::Label{Role::Digit, name, pool_.constant(extent)};
        };
        std::vector<CoordinateGraph::Weighted> inputs;
        for (size_t at = 0; at < arrangement.axes.size(); ++at)
            inputs.push_back({tiles_.indexOf(access.layout, arrangement.axes[at]),
                              pool_.constant(arrangement.pitches[at])});
        if (arrangement.fields.empty())
            return coordinates_.affine(label, inputs);

        const int lineSize = arrangement.unit * arrangement.unitsInLine;
        const std::vector<int> parts =
            coordinates_.digits(coordinates_.affine({Role::Digit, "plain offset"}, inputs),
                                {digit("in unit", arrangement.unit), digit("unit", arrangement.unitsInLine),
                                 digit("line", arrangement.elements / lineSize)});
        int unit = parts[1];
        for (const auto& [from, width, to] : arrangement.fields) {
            const Index field = pool_.mod(pool_.div(coordinates_.placeholder(0), 1 << from), 1 << width);
            unit = coordinates_.exclusiveOr(
                digit("swizzled unit", arrangement.unitsInLine), unit,
                coordinates_.expression({Role::Digit, "field"}, {parts[2]}, pool_.mul(field, 1 << to)));
        }
        return coordinates_.affine(label, {{{parts[0], pool_.constant(1)},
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
