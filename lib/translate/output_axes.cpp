// All outputs of a kernel share one set of axes. Each axis of an output is traced to its origin, the axis of
// a tensor or view that it first came from, and axes of one origin become one axis of the kernel.
//
// Two origins stand for other axes. Where a product is reshaped, the kernel has the axes from before that, so
// that the product keeps its rows and columns. Where blocks are reduced, it has the axis of their elements.
#include "lib/translate/translator.hpp"

#include "lib/fail.hpp"
#include "lib/integers.hpp"

#include <algorithm>
#include <ranges>

namespace roller::ir {

class Translator::OutputFrames {
public:
    explicit OutputFrames(Translator& translator)
        : translator_(translator), kernel_(translator.kernel_), pool_(translator.pool_),
          nodes_(translator.nodes_), extents_(translator.extents_), origins_(nodes_.size()) {
        for (int tag = 0; tag < std::ssize(nodes_); ++tag)
            for (int axis = 0; axis < nodes_[tag].rank(); ++axis)
                origins_[tag][axis] = traced(tag, axis);
    }

    void run() {
        std::vector<Frame> frames;
        frames.reserve(translator_.outputs_.size());
        for (Output& output : translator_.outputs_)
            frames.push_back(frameOf(output));
        std::ranges::stable_sort(frames, std::greater(),
                                 [](const Frame& frame) { return frame.open.size(); });
        const int rank = static_cast<int>(frames[0].open.size());
        for (Frame& frame : frames)
            assignAxes(frame, rank);
        for (int axis = 0; axis < rank; ++axis)
            addAxis(frames, axis, rank);
        translator_.outputAxes_ = only(rank) - 1;
        for (Frame& frame : frames)
            finish(frame, rank);
    }

private:
    struct Origin {
        int tag = 0, axis = 0;
        auto operator<=>(const Origin&) const = default;
    };
    struct Part {
        Origin origin;
        Index size;
        int axis = none, dimension = none;
    };
    /// Parts of an output in terms of earlier ones: reshaped, or as the blocks of one.
    struct Step {
        std::vector<int> later, earlier;
        int block = 0;
    };
    struct Frame {
        Output* output = nullptr;
        std::vector<Part> parts; ///< the output's own axes come first
        std::vector<int> open;   ///< the parts that are axes of the kernel
        std::vector<Step> steps;
    };

    static bool isOfBlocks(const Node& node) { return node.kind == NodeKind::Reduce && node.block != 0; }

    bool standsForOthers(Origin origin) const {
        const Node& node = nodes_[origin.tag];
        return translator_.arrayFor(origin.tag) == nullptr &&
               (isOfBlocks(node) || (node.kind == NodeKind::Reshape && node.count > 0 &&
                                     translator_.ancestries_[origin.tag].height > 0));
    }

    Origin traced(int tag, int axis) const {
        const Node& node = nodes_[tag];
        const Origin own{tag, axis};
        const auto inFirst = [&](int at) { return origins_[node.operands[0]][at]; };
        // With another size, an axis no longer makes whole rows of what was reshaped.
        const auto resized = [&](Origin origin) {
            return nodes_[origin.tag].kind == NodeKind::Reshape && standsForOthers(origin) ? own : origin;
        };
        switch (node.kind) {
        case NodeKind::Permute: return inFirst(node.permutation[axis]);
        case NodeKind::Slice:
        case NodeKind::Pad: return axis == node.axis ? resized(inFirst(axis)) : inFirst(axis);
        case NodeKind::Spread: return origins_[node.operands[1]][axis];
        case NodeKind::Reduce: {
            if (axis != node.axis || node.block != 0)
                return axis != node.axis ? inFirst(axis) : own;
            const Origin origin = inFirst(axis);
            const Node& blocks = nodes_[origin.tag];
            return resized(isOfBlocks(blocks) ? origins_[blocks.operands[0]][origin.axis] : origin);
        }
        case NodeKind::Reshape:
        case NodeKind::Window:
        case NodeKind::Gather: {
            const int shift = nodes_[node.operands[0]].rank() - node.rank();
            const int after = node.axis + (node.kind == NodeKind::Reshape ? node.count : 1);
            return axis < node.axis ? inFirst(axis) : axis + shift >= after ? inFirst(axis + shift) : own;
        }
        default: break;
        }
        const int fromEnd = node.rank() - axis;
        std::span<const int> sources = node.operands;
        if (node.kind == NodeKind::Contract && fromEnd <= 2)
            sources = sources.subspan(2 - fromEnd, 1);
        std::tuple best{2, own};
        for (int source : sources)
            if (const int at = nodes_[source].rank() - fromEnd;
                at >= 0 && nodes_[source].kind != NodeKind::Loop) {
                const Origin origin = origins_[source][at];
                const bool isBroadcast = nodes_[source].extents[at] == 1 && node.extents[axis] != 1;
                best = std::min(best, {isBroadcast ? 3 : standsForOthers(origin) ? 1 : 2, origin});
            }
        return std::get<Origin>(best);
    }

    void replace(Frame& frame, Step step, int source, int firstAxis, std::span<const Index> sizes) {
        for (int at = 0; at < std::ssize(sizes); ++at) {
            step.earlier.push_back(static_cast<int>(frame.parts.size()));
            frame.parts.push_back({origins_[source][firstAxis + at], sizes[at]});
        }
        const auto isLater = [&](int part) { return std::ranges::count(step.later, part) > 0; };
        frame.open.insert(std::ranges::find(frame.open, step.later.back()), step.earlier.begin(),
                          step.earlier.end());
        std::erase_if(frame.open, isLater);
        frame.steps.push_back(std::move(step));
    }

    bool openBlocks(Frame& frame, int part, int tag, int block) {
        const Node& node = nodes_[tag];
        const Index elements = extents_[node.operands[0]][node.axis], size = frame.parts[part].size;
        if (pool_.is(size, 1)) {
            frame.parts[part].origin = origins_[node.operands[0]][node.axis];
            return true;
        }
        if (!isPowerOfTwo(block) || block > translator_.holdLimitOf(tag))
            return false;
        replace(frame, {{part}, {}, block}, node.operands[0], node.axis, {&elements, 1});
        return true;
    }

    bool openReshape(Frame& frame, int tag) {
        const Node& node = nodes_[tag];
        Step step;
        bool isExact = true;
        Index total = pool_.constant(1), inner = total;
        for (int axis = node.axis; axis < node.axis + std::ssize(node.sizes); ++axis) {
            const auto found = std::ranges::find(frame.open, Origin{tag, axis},
                                                 [&](int part) { return frame.parts[part].origin; });
            if (found == frame.open.end())
                return false;
            step.later.push_back(*found);
            isExact = isExact && frame.parts[*found].size == extents_[tag][axis];
            total = pool_.mul(total, frame.parts[*found].size);
        }
        // If the value may be broadcast, the outermost axis takes up the difference.
        const auto first = extents_[node.operands[0]].begin() + node.axis;
        std::vector<Index> sizes(first, first + node.count);
        for (Index size : std::span(sizes).subspan(1))
            inner = pool_.mul(inner, size);
        sizes[0] = isExact ? sizes[0] : pool_.div(total, inner);
        replace(frame, std::move(step), node.operands[0], node.axis, sizes);
        return true;
    }

    Frame frameOf(Output& output) {
        Frame frame{&output};
        const std::vector<Index> sizes =
            output.array != nullptr ? translator_.sizesOf(*output.array) : extents_[output.tag];
        for (int axis = 0; axis < std::ssize(sizes); ++axis) {
            frame.open.push_back(axis);
            frame.parts.push_back({origins_[output.tag][axis], sizes[axis]});
        }
        if (output.use.part != 0)
            openBlocks(frame, nodes_[output.tag].axis, output.tag, output.use.part);
        const auto open = [&](int part) {
            const auto [origin, size, axis, dimension] = frame.parts[part];
            const Node& node = nodes_[origin.tag];
            if (!standsForOthers(origin))
                return false;
            return node.kind == NodeKind::Reshape ? openReshape(frame, origin.tag)
                                                  : size == extents_[origin.tag][origin.axis] &&
                                                        openBlocks(frame, part, origin.tag, node.block);
        };
        while (std::ranges::any_of(std::vector(frame.open), open)) {
        }
        return frame;
    }

    void assignAxes(Frame& frame, int rank) {
        const auto isFree = [&](int axis) { return std::ranges::count(frame.parts, axis, &Part::axis) == 0; };
        for (int part : frame.open)
            if (const auto found = axisOfOrigin_.find(frame.parts[part].origin);
                found != axisOfOrigin_.end() && isFree(found->second))
                frame.parts[part].axis = found->second;
        int next = rank - 1;
        for (int part : std::views::reverse(frame.open)) {
            for (int& axis = frame.parts[part].axis; axis < 0; --next)
                if (isFree(next))
                    axis = next;
            axisOfOrigin_.emplace(frame.parts[part].origin, frame.parts[part].axis);
        }
    }

    Index sizeAlong(const Frame& frame, int axis) {
        const auto own = std::ranges::find(frame.parts, axis, &Part::axis);
        return own != frame.parts.end() ? own->size : pool_.constant(1);
    }

    void addAxis(std::span<const Frame> frames, int axis, int rank) {
        Index extent;
        for (const Frame& frame : frames)
            extent =
                &frame == frames.data() ? sizeAlong(frame, axis) : pool_.max(extent, sizeAlong(frame, axis));
        // A size of 1 is broadcast, so no index is past its end.
        for (const Frame& frame : frames)
            if (const Index size = sizeAlong(frame, axis); size != extent && !pool_.is(size, 1))
                translator_.views_.unevenAxes |= only(axis);
        const char letter = "mn"[axis == rank - 1 ? 1 : 0];
        kernel_.addAxis(translator_.hasProducts_ && axis >= rank - 2 ? std::string(1, letter)
                                                                     : fmt::format("i{}", axis),
                        extent, false);
    }

    void finish(Frame& frame, int rank) {
        Output& output = *frame.output;
        Views& views = translator_.views_;
        for (int part : frame.open)
            frame.parts[part].dimension = kernel_.axes[frame.parts[part].axis].dimension;
        for (int axis = 0; axis < rank; ++axis)
            if (const Axis& whole = kernel_.axes[axis]; sizeAlong(frame, axis) != whole.extent)
                output.guards.push_back(kernel_.coordinates.guard(whole.dimension, sizeAlong(frame, axis)));

        for (const auto& [later, earlier, block] : std::views::reverse(frame.steps)) {
            Position position;
            std::vector<Index> earlierSizes, laterSizes;
            for (int part : earlier) {
                position.push_back(frame.parts[part].dimension);
                earlierSizes.push_back(frame.parts[part].size);
            }
            for (int part : later)
                laterSizes.push_back(frame.parts[part].size);
            if (block != 0) {
                const auto [within, number] = views.inBlocks(position[0], block);
                output.guards.push_back(kernel_.coordinates.guard(within, pool_.constant(1)));
                position = {number};
            } else {
                position = views.split(views.join(position, earlierSizes), laterSizes);
            }
            for (size_t at = 0; at < later.size(); ++at)
                frame.parts[later[at]].dimension = position[at];
        }
        for (const Part& part : std::span(frame.parts).first(nodes_[output.tag].rank()))
            output.use.position.push_back(part.dimension);
    }

    Translator& translator_;
    Kernel& kernel_;
    IndexPool& pool_;
    std::span<const Node> nodes_;
    const Extents& extents_;
    std::vector<std::array<Origin, maxRank>> origins_;
    std::map<Origin, int> axisOfOrigin_;
};

void Translator::addOutputAxes() {
    for (const WorkspaceArray& array : staging_.arrays())
        if (array.stage == kernel_.stage.number)
            outputs_.push_back({array.tag, &array, {.part = array.part}});
    const bool isLast = outputs_.empty();
    for (int tag = 0; isLast && tag < std::ssize(nodes_); ++tag)
        if (nodes_[tag].kind == NodeKind::Store || nodes_[tag].kind == NodeKind::Assert)
            outputs_.push_back({tag});
    if (outputs_.empty())
        fail<CommandError>("the Command stores nothing; add a T_Store_Tiled or T_Store_Linear");
    hasProducts_ = std::ranges::any_of(
        outputs_, [&](const Output& output) { return ancestries_[output.tag].hasProduct; });

    OutputFrames(*this).run();
    for (const Output& output : outputs_)
        uses_[output.tag].try_emplace(output.use);
}

} // namespace roller::ir
