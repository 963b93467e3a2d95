// The two graphs for Graphviz. Only the dimensions that lead to a live operation are drawn.
#include "lib/graph/kernel.hpp"

#include <fmt/format.h>

namespace roller::ir {
namespace {

/// A DOT string that shows exactly this text, with a line for each "\n".
std::string quoted(std::string_view text) {
    std::string result = "\"";
    for (char c : text) {
        switch (c) {
        case '"': result += "\\\""; break;
        case '\\': result += "\\\\"; break;
        case '\n': result += "\\n"; break;
        case '&': result += "&amp;"; break;
        default: result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
        }
    }
    return result + '"';
}

std::string_view colorOf(Kind kind) {
    switch (kind) {
    case Kind::Load:
    case Kind::LoadScalar:
    case Kind::Store: return "#cfe2ff";
    case Kind::LoadLDS:
    case Kind::StoreLDS:
    case Kind::ConvertLayout: return "#d1f0d1";
    case Kind::Contract:
    case Kind::MatrixMultiply: return "#ffd9b3";
    case Kind::Kernel:
    case Kind::Block:
    case Kind::ForLoop:
    case Kind::Conditional:
    case Kind::Carry:
    case Kind::Barrier: return "#e2e2e2";
    default: return "#fff6cc";
    }
}

std::string_view colorOf(Role role) {
    switch (role) {
    case Role::Axis:
    case Role::Workgroup:
    case Role::Thread:
    case Role::Element:
    case Role::LoopCounter: return "#e8d9f5";
    case Role::Address: return "#cfe2ff";
    case Role::LdsOffset: return "#d1f0d1";
    default: return "white";
    }
}

class Drawing {
public:
    explicit Drawing(const Kernel& kernel)
        : kernel_(kernel), control_(kernel.control), coordinates_(kernel.coordinates) {}

    std::string draw(Graphs which) {
        line("digraph roller {{");
        line("graph [compound=true, fontname=Helvetica, labeljust=l, nodesep=0.2, ranksep=0.3];");
        line("node [fontname=Helvetica, fontsize=11, style=filled, height=0.3];");
        line("edge [fontname=Helvetica, fontsize=9, arrowsize=0.6];");
        if (which != Graphs::Control)
            drawCoordinates();
        if (which != Graphs::Coordinates)
            drawControl();
        if (which == Graphs::Both)
            drawLinks();
        line("}}");
        return std::move(text_);
    }

private:
    template <class... Arguments>
    void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        text_ += fmt::vformat(format, fmt::make_format_args(arguments...)) + '\n';
    }

    void drawOperation(int id) {
        const Operation& operation = control_[id];
        const bool isFramed = id != ControlGraph::root && !operation.body.empty();
        if (isFramed)
            line("subgraph cluster_body{} {{ label=\"\"; style=rounded; color=gray50;", id);
        std::string label = fmt::format("%{} {}", id, kernel_.describe(id));
        if (!operation.operands.empty())
            label += fmt::format("\nof %{}", fmt::join(operation.operands, ", %"));
        if (operation.layout != none && operation.axes != 0) {
            // A ReduceInWave's vector is in terms of its operand's layout.
            const Vectors vectors(kernel_.layoutOf(id),
                                  operation.kind == Kind::ReduceInWave ? std::vector<int>()
                                                                       : operation.vector,
                                  operation.repeated);
            label += fmt::format("\n{} × {} in each thread", vectors.count(), vectors.width());
        }
        line("op{} [shape=box, fillcolor=\"{}\", label={}];", id, colorOf(operation.kind), quoted(label));
        for (int child : operation.body)
            drawOperation(child);
        if (isFramed)
            line("}}");
    }

    void drawControl() {
        line("subgraph cluster_control {{");
        line("label=\"Control graph: what runs\\lsolid: Sequence, dotted: Body, orange: to the next "
             "step\\l\";");
        drawOperation(ControlGraph::root);
        for (int id : control_.graph().edges()) {
            const auto [from, to, label] = control_.graph().edge(id);
            if (label == static_cast<uint8_t>(EdgeKind::Body))
                line("op{} -> op{} [style=dotted];", from, to);
            else if (control_[from].body.empty())
                line("op{} -> op{};", from, to);
            else // What follows a loop goes below its frame.
                line("op{} -> op{} [ltail=cluster_body{}, minlen=2];", control_.operations(from).back(), to,
                     from);
        }
        for (int carry : control_.operations(Kind::Carry))
            line("op{} -> op{} [color=darkorange, dir=back];", carry, control_[carry].operands[1]);
        line("}}");
    }

    std::string labelOf(const Transform& transform) const {
        const auto parameter = [&](size_t at) { return kernel_.toString(transform.parameters[at]); };
        switch (transform.kind) {
        case TransformKind::Affine:
            return transform.parameters.back() == Index{} ? "Affine"
                                                          : "Affine + " + parameter(transform.inputs.size());
        case TransformKind::Digits: return "Digits";
        case TransformKind::Xor: return "Xor";
        case TransformKind::Guard: return "Guard < " + parameter(0);
        case TransformKind::Expression: break;
        }
        return "Expression\n" + parameter(0);
    }

    void drawTransform(int id, const std::vector<bool>& isLive) {
        const Transform& transform = coordinates_.transform(id);
        line("dim{} [shape=box, style=rounded, color=gray40, fontsize=9, label={}];", id,
             quoted(labelOf(transform)));
        for (size_t at = 0; at < transform.inputs.size(); ++at) {
            std::string label;
            if (transform.kind == TransformKind::Affine && !kernel_.pool().is(transform.parameters[at], 1))
                label = " × " + kernel_.toString(transform.parameters[at]);
            else if (transform.kind == TransformKind::Expression)
                label = std::string(" ") + static_cast<char>('x' + at);
            line("dim{} -> dim{} [label={}];", transform.inputs[at], id, quoted(label));
        }
        for (int output : coordinates_.outputsOf(id))
            if (isLive[output])
                line("dim{} -> dim{};", id, output);
    }

    void drawCoordinates() {
        std::vector<int> used;
        for (int id : control_.operations()) {
            used.insert(used.end(), control_[id].guards.begin(), control_[id].guards.end());
            if (control_[id].dimension != none)
                used.push_back(control_[id].dimension);
        }
        const std::vector<bool> isLive = coordinates_.graph().upstream(used);
        line("subgraph cluster_coordinates {{");
        line("label=\"Coordinate graph: where each element is\\lovals: dimensions, boxes: transforms\\l\";");
        for (int id = 0; id < std::ssize(isLive); ++id) {
            if (!isLive[id])
                continue;
            if (!coordinates_.isDimension(id)) {
                drawTransform(id, isLive);
                continue;
            }
            const Dimension& dimension = coordinates_[id];
            line("dim{} [fillcolor=\"{}\", label={}];", id, colorOf(dimension.role),
                 quoted(dimension.name +
                        (dimension.extent ? "\n< " + kernel_.toString(*dimension.extent) : "")));
        }
        line("}}");
    }

    void drawLinks() {
        for (int id : control_.operations())
            if (control_[id].dimension != none)
                line("dim{} -> op{} [style=dashed, color=royalblue];", control_[id].dimension, id);
    }

    const Kernel& kernel_;
    const ControlGraph& control_;
    const CoordinateGraph& coordinates_;
    std::string text_;
};

} // namespace

std::string toDOT(const Kernel& kernel, Graphs which) {
    return Drawing(kernel).draw(which);
}

} // namespace roller::ir
