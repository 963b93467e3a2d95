#include "passes/editing.hpp"
#include "passes/passes.hpp"

#include <algorithm>
#include <set>

namespace roller::passes {

using namespace ir;

void splitEdges(Kernel& kernel) {
    ControlGraph& control = kernel.control;
    IndexPool& pool = kernel.pool();

    std::set<int> edgeGuards;
    std::vector<int> starts;
    Index isWhole = pool.constant(1);
    for (int number = 0; number < std::ssize(kernel.axes); ++number) {
        const Axis& axis = kernel.axes[number];
        const int tile = kernel.plan.tile[number];
        // An axis that is always shorter than its tile has no interior, and keeps its guards.
        if (axis.isContracted || axis.guards.empty() || pool.rangeOf(axis.extent).max < tile)
            continue;
        edgeGuards.insert(axis.guards.begin(), axis.guards.end());
        const Index last =
            pool.add(kernel.coordinates.placeholder(static_cast<int>(starts.size())), tile - 1);
        isWhole = pool.mul(isWhole, pool.less(last, axis.extent));
        starts.push_back(axis.start);
    }
    // Guards on whole vectors are nothing beside Philox, and a second copy of it doubles the compile time.
    const auto isRagged = [&](int id) {
        return control[id].isGlobalAccess() && kernel.raggedGuardOf(control[id]);
    };
    if (starts.empty() || (isMostlyRandom(kernel) && std::ranges::none_of(control.operations(), isRagged)))
        return;

    std::vector<int>& body = control[ControlGraph::root].body;
    const auto tail = std::find_if(body.rbegin(), body.rend(), [&](int id) {
                          return control[id].kind == Kind::ForLoop;
                      }).base();
    if (tail == body.end())
        return;
    std::vector<int> edge(tail, body.end()), interior;
    body.erase(tail, body.end());

    Replacements copies;
    for (int id : edge) {
        Operation& copy = control[interior.emplace_back(clone(kernel, id, copies))];
        std::erase_if(copy.guards, [&](int guard) { return edgeGuards.contains(guard); });
    }
    const int condition = kernel.coordinates.expression({Role::Condition, "tile is whole"}, starts, isWhole);
    const int whole = control.add({.kind = Kind::Block, .body = std::move(interior)});
    const int ragged = control.add({.kind = Kind::Block, .body = std::move(edge)});
    body.push_back(control.add({.kind = Kind::Conditional, .dimension = condition, .body = {whole, ragged}}));
}

} // namespace roller::passes
