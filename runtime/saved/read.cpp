// Reads every version of the format that there has been. Keys that it does not know are ignored.
#include "isa/code_object.hpp"
#include "runtime/saved/file.hpp"
#include "runtime/saved/formulas.hpp"

namespace roller::saved {
namespace {

using namespace isa::notes;
using Operations::OperationTag;

/// Each tag below an argument's takes memory.
constexpr uint32_t maxTag = 1 << 20, maxArgumentBytes = 4096;

std::vector<int64_t> integersOf(const Map& map, std::string_view key) {
    std::vector<int64_t> numbers;
    for (const Object& element : map.elements(key))
        numbers.push_back(integerOf(element, key));
    return numbers;
}

int placeAt(const Map& map, std::string_view key) {
    return static_cast<int>(map.number(key));
}

OperationTag declare(Command& command, const Map& argument) {
    const uint32_t tag = argument.number("tag");
    if (tag > maxTag || static_cast<int>(tag) < command.getNextTag().index())
        fail<CommandError>("the tag {} is out of order, or past {}", tag, maxTag);
    while (command.getNextTag().index() < static_cast<int>(tag))
        command.addOperation(Operations::Constant(DataType::Float, 0));

    const std::string kind = argument.text("kind");
    const DataType type = parseDataType(argument.text("type"));
    if (kind == "scalar")
        return command.addOperation(Operations::Scalar(type, argument.text("name")));
    if (kind != "tensor")
        fail<CommandError>("an argument is a {:?}, and not a tensor or a scalar", kind);
    const std::vector<int64_t> sizes = integersOf(argument, "sizes");
    return command.addOperation(
        Operations::Tensor(static_cast<int>(sizes.size()), type, argument.text("name"), sizes));
}

Command standInFor(std::span<const Object> arguments) try {
    using namespace Operations;
    Command command;
    std::vector<OperationTag> tags;
    for (const Object& argument : arguments)
        tags.push_back(declare(command, Map(argument, "arguments")));
    for (size_t at = 0; at < tags.size(); ++at) {
        const Map argument(arguments[at], "arguments");
        if (argument.text("kind") != "tensor")
            continue;
        if (argument.flag("read"))
            command.addOperation(T_Load_Tiled(tags[at]));
        for (const int64_t gate : integersOf(argument, "read_if")) {
            if (gate < 0 || gate >= std::ssize(tags))
                fail<CommandError>("a gate is argument {} of {}", gate, tags.size());
            command.addOperation(T_Load_Tiled(tags[at], tags[gate]));
        }
        if (argument.flag("written"))
            command.addOperation(
                T_Store_Tiled(command.addOperation(Constant(command.typeOf(tags[at]), 1)), tags[at]));
    }
    return command;
} catch (const RequestError& error) {
    fail<CodeObjectError>("the saved kernel's arguments are corrupt: {}", error.what());
}

Conditions conditionsOf(const Map& map, const Command& command) {
    std::vector<int> failures;
    std::vector<std::string> texts;
    for (const Object& element : map.elements("rules")) {
        const Map rule(element, "rules");
        failures.push_back(placeAt(rule, "broken"));
        texts.push_back(rule.text("text"));
    }
    return {unpackValues(map, std::move(failures), command), std::move(texts)};
}

KernelLaunch launchOf(const Map& map, const Command& command, const isa::CodeObject& code,
                      bool hasWorkspace) {
    const std::string name = map.text("kernel");
    const uint32_t threads = map.number("threads"), bytes = map.number("argument_bytes");
    const isa::KernelInfo* kernel = code.find(name);
    if (kernel == nullptr)
        fail<CodeObjectError>("the saved kernel launches {:?}, which is not in the file", name);
    if (threads == 0 || threads != kernel->maxWorkgroupSize || bytes != kernel->kernargBytes ||
        bytes > maxArgumentBytes)
        fail<CodeObjectError>("the saved kernel launches {:?} with {} threads and {} bytes of arguments, but "
                              "it takes {} and {}",
                              name, threads, bytes, kernel->maxWorkgroupSize, kernel->kernargBytes);

    KernelLaunch launch{.name = name, .workgroupSize = threads, .argumentBytes = static_cast<int>(bytes)};
    std::vector<int> results{placeAt(map, "workgroups")};
    for (const Object& element : map.elements("fields")) {
        const Map field(element, "fields");
        const uint32_t offset = field.number("offset"), size = field.number("bytes");
        if ((size != 4 && size != 8) || uint64_t{offset} + size > bytes)
            fail<CodeObjectError>("kernel {:?} has {} bytes of arguments, but a field of {} at offset {}",
                                  name, bytes, size, offset);
        launch.arguments.push_back({.offset = static_cast<int>(offset), .bytes = static_cast<int>(size)});
        results.push_back(placeAt(field, "value"));
    }
    launch.values = unpackValues(map, std::move(results), command, hasWorkspace);
    return launch;
}

SavedVariant variantOf(const Map& map, const std::shared_ptr<const Recipe>& recipe,
                       const isa::CodeObject& code) {
    const Command& command = recipe->command;
    SavedVariant saved{{.recipe = recipe},
                       map.text("name"),
                       map.text("plan"),
                       integersOf(map, "made_for"),
                       conditionsOf(map.map("assumes"), command)};
    if (const size_t count = layoutSlotsOf(command).size();
        !saved.madeFor.empty() && saved.madeFor.size() != count)
        fail<CodeObjectError>("variant {:?} was made for {} sizes and strides, but the tensors have {}",
                              saved.name, saved.madeFor.size(), count);
    const bool hasWorkspace = map.find("workspace") != nullptr;
    if (hasWorkspace)
        saved.variant.workspaceBytes =
            unpackValues(map.map("workspace"), {placeAt(map.map("workspace"), "bytes")}, command);
    for (const Object& launch : map.elements("launches"))
        saved.variant.launches.push_back(launchOf(Map(launch, "launches"), command, code, hasWorkspace));
    return saved;
}

} // namespace

File read(std::span<const std::byte> bytes) {
    const isa::CodeObject code =
        isa::readCodeObject({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
    const auto note = std::ranges::find_if(
        code.notes, [](const isa::Note& each) { return each.owner == noteOwner && each.type == noteType; });
    if (note == code.notes.end())
        fail<CodeObjectError>(
            "this code object has no note that says how to launch it, as those from roller 0.1, from "
            "CompiledKernel::codeObject and from other compilers have not; write it again with `roller "
            "compile` or CommandKernel::save");

    const msgpack::object_handle document = parse(note->bytes);
    const Map map(document.get(), "the note");
    if (const uint32_t version = map.number("version"); version < 1 || version > formatVersion)
        fail<CodeObjectError>("the kernel was saved in version {} of the format, and this release of roller "
                              "reads versions up to {}",
                              version, formatVersion);

    File file{std::make_shared<Recipe>(Recipe{
        .command = standInFor(map.elements("arguments")), .name = map.text("name"), .target = code.target})};
    file.requirements = conditionsOf(map.map("requires"), file.recipe->command);
    const std::span<const Object> variants = map.elements("variants");
    if (variants.empty() || variants.size() > maxVariants)
        fail<CodeObjectError>("the saved kernel has {} variants, and not 1 to {}", variants.size(),
                              maxVariants);
    for (const Object& variant : variants)
        file.variants.push_back(variantOf(Map(variant, "variants"), file.recipe, code));
    return file;
}

} // namespace roller::saved
