// Writes the newest version of the format. The first example's kernels have the Command's own name, as they
// have in a CompiledKernel's code object.
#include "codegen/amdgpu/compile.hpp"
#include "lib/command/state.hpp"
#include "passes/plan/plan.hpp"
#include "runtime/saved/file.hpp"
#include "runtime/saved/formulas.hpp"

namespace roller::saved {
namespace {

class FileWriter {
public:
    explicit FileWriter(std::span<const Example> examples)
        : examples_(examples), recipe_(*examples[0].variant->recipe),
          command_(CommandState::of(recipe_.command)) {}

    std::vector<std::byte> run() && {
        writer_.map(5);
        writer_.entry("version", formatVersion);
        writer_.entry("name", recipe_.name);
        packArguments();
        packConditions("requires", requirementsOf(recipe_.command));
        writer_.entry("variants", examples_, [&](const Example& example) { packVariant(example); });

        const isa::Note note{std::string(noteOwner), noteType, std::move(writer_.bytes)};
        const std::vector<uint8_t> file = isa::writeCodeObject(kernels_, recipe_.target, {&note, 1});
        const std::span<const std::byte> bytes = std::as_bytes(std::span(file));
        return {bytes.begin(), bytes.end()};
    }

private:
    void packArguments() {
        std::set<int> alwaysRead;
        std::map<int, std::set<int>> gates;
        for (const Node& node : command_.nodes) {
            if (node.kind == NodeKind::Load && node.operands.size() == 1)
                alwaysRead.insert(node.operands[0]);
            else if (node.kind == NodeKind::Load)
                gates[node.operands[0]].insert(argumentNumberOf(recipe_.command, node.operands[1]));
        }
        writer_.entry("arguments", command_.arguments, [&](int tag) {
            const Node& node = command_.nodes[tag];
            const bool isTensor = node.kind == NodeKind::Tensor;
            writer_.map(isTensor ? 8 : 4);
            writer_.entry("kind", isTensor ? "tensor" : "scalar");
            writer_.entry("name", node.name);
            writer_.entry("tag", tag);
            writer_.entry("type", toString(node.type));
            if (!isTensor)
                return;
            writer_.entry("sizes", node.extents);
            writer_.entry("read", alwaysRead.contains(tag));
            writer_.entry("read_if", gates[tag]);
            writer_.entry("written", command_.usage[tag].store >= 0);
        });
    }

    void packConditions(std::string_view key, const Conditions& conditions) {
        writer_.value(key);
        writer_.map(2);
        const std::vector<int> failures = packValues(writer_, conditions.failures, recipe_.command);
        auto failure = failures.begin();
        writer_.entry("rules", conditions.rules, [&](const std::string& rule) {
            writer_.map(2);
            writer_.entry("broken", *failure++);
            writer_.entry("text", rule);
        });
    }

    /// Adds the variant's kernels to the file, unless an earlier example had the same ones.
    std::string nameOf(const Variant& variant) {
        const size_t number = names_.size();
        const auto [found, isNew] = names_.try_emplace({variant.arguments, variant.plan}, recipe_.name);
        std::string& name = found->second;
        if (!isNew)
            return name;
        if (number != 0)
            name += &variant == examples_.back().variant.get() ? "_general" : fmt::format("_{}", number + 1);
        for (ir::Piece piece : passes::piecesOf(variant.plan)) {
            ir::Kernel kernel = lowered(variant, piece);
            kernels_.push_back(codegen::amdgpu::compile(kernel, name + suffixOf(piece), false).kernel);
        }
        return name;
    }

    void packVariant(const Example& example) {
        const Variant& variant = *example.variant;
        const std::string name = nameOf(variant);
        const bool hasWorkspace = variant.workspaceBytes.resultCount() != 0;
        std::vector<int64_t> madeFor;
        if (!example.slots.empty())
            for (int slot : layoutSlotsOf(recipe_.command))
                madeFor.push_back(example.slots[slot]);

        writer_.map(hasWorkspace ? 6 : 5);
        writer_.entry("name", name);
        writer_.entry("plan", passes::toString(prepareGraphs(variant), variant.plan));
        writer_.entry("made_for", madeFor);
        packConditions("assumes", assumptionsOf(variant));
        if (hasWorkspace) {
            writer_.value("workspace");
            writer_.map(2);
            writer_.entry("bytes", packValues(writer_, variant.workspaceBytes, recipe_.command)[0]);
        }
        writer_.entry("launches", variant.launches, [&](const KernelLaunch& launch) {
            packLaunch(launch, name + launch.name.substr(recipe_.name.size()));
        });
    }

    void packLaunch(const KernelLaunch& launch, const std::string& kernel) {
        writer_.map(6);
        writer_.entry("kernel", kernel);
        const std::vector<int> results = packValues(writer_, launch.values, recipe_.command);
        auto result = results.begin();
        writer_.entry("workgroups", *result++);
        writer_.entry("threads", launch.workgroupSize);
        writer_.entry("argument_bytes", launch.argumentBytes);
        writer_.entry("fields", launch.arguments, [&](const auto& argument) {
            writer_.map(3);
            writer_.entry("offset", argument.offset);
            writer_.entry("bytes", argument.bytes);
            writer_.entry("value", *result++);
        });
    }

    std::span<const Example> examples_;
    const Recipe& recipe_;
    const CommandState& command_;
    isa::notes::Writer writer_;
    std::vector<isa::Kernel> kernels_;
    std::map<std::pair<ArgumentClass, ir::Plan>, std::string> names_;
};

} // namespace

std::vector<std::byte> write(std::span<const Example> examples) {
    return FileWriter(examples).run();
}

std::vector<int> layoutSlotsOf(const Command& command) {
    const CommandState& state = CommandState::of(command);
    std::vector<int> slots;
    for (int tag : state.arguments)
        for (int field = 1; field <= 2 * state.nodes[tag].rank(); ++field)
            slots.push_back(state.usage[tag].firstSlot + field);
    return slots;
}

} // namespace roller::saved
