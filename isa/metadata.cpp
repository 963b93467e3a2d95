// Packs and unpacks the metadata note.
#include "isa/metadata.hpp"

#include "isa/message_pack.hpp"

#include <fmt/format.h>

namespace roller::isa {
namespace {

using namespace notes;

struct NumberKey {
    std::string_view name;
    uint32_t KernelInfo::* member;
};

constexpr std::array<NumberKey, 8> numberKeys{{
    {".kernarg_segment_size", &KernelInfo::kernargBytes},
    {".kernarg_segment_align", &KernelInfo::kernargAlignment},
    {".group_segment_fixed_size", &KernelInfo::ldsBytes},
    {".private_segment_fixed_size", &KernelInfo::scratchBytes},
    {".sgpr_count", &KernelInfo::sgprCount},
    {".vgpr_count", &KernelInfo::vgprCount},
    {".agpr_count", &KernelInfo::agprCount},
    {".max_flat_workgroup_size", &KernelInfo::maxWorkgroupSize},
}};

void packArgument(Writer& writer, const KernelArgument& argument) {
    const bool isBuffer = argument.kind == KernelArgument::globalBuffer, isNamed = !argument.name.empty();
    writer.map(3 + (isBuffer ? 1 : 0) + (isNamed ? 1 : 0));
    if (isNamed)
        writer.entry(".name", argument.name);
    writer.entry(".offset", argument.offset);
    writer.entry(".size", argument.size);
    writer.entry(".value_kind", argument.kind);
    if (isBuffer)
        writer.entry(".address_space", "global");
}

void packKernel(Writer& writer, const KernelInfo& kernel) {
    writer.map(numberKeys.size() + 5);
    writer.entry(".name", kernel.name);
    writer.entry(".symbol", kernel.name + ".kd");
    writer.entry(".wavefront_size", 64U);
    for (const NumberKey& key : numberKeys)
        writer.entry(key.name, kernel.*key.member);
    writer.entry(".reqd_workgroup_size", kernel.requiredWorkgroupSize.value());
    writer.entry(".args", kernel.arguments, [&](const auto& argument) { packArgument(writer, argument); });
}

KernelArgument unpackArgument(const Map& map, const KernelInfo& kernel) {
    KernelArgument argument{map.find(".name") != nullptr ? map.text(".name") : "", map.number(".offset"),
                            map.number(".size"), map.text(".value_kind")};
    if (uint64_t{argument.offset} + argument.size > kernel.kernargBytes)
        fail<CodeObjectError>("kernel {:?} has {} bytes of arguments, but one of {} bytes at offset {}",
                              kernel.name, kernel.kernargBytes, argument.size, argument.offset);
    return argument;
}

KernelMetadata unpackKernel(const Map& map) {
    KernelInfo kernel{.name = map.text(".name")};
    for (const NumberKey& key : numberKeys)
        if (key.member != &KernelInfo::agprCount ||
            map.find(key.name) != nullptr) // optional in hand-written code
            kernel.*key.member = map.number(key.name);
    if (map.number(".wavefront_size") != 64)
        fail<CodeObjectError>("kernel {:?} has waves of {} lanes, but its target has 64", kernel.name,
                              map.number(".wavefront_size"));
    if (const Object* required = map.find(".reqd_workgroup_size")) {
        const std::string_view key = ".reqd_workgroup_size";
        const auto extents = elementsOf(*required, key);
        if (extents.size() != 3)
            fail<CodeObjectError>("kernel {:?} has {} numbers in `{}`, not 3", kernel.name, extents.size(),
                                  key);
        kernel.requiredWorkgroupSize = {unsignedOf(extents[0], key), unsignedOf(extents[1], key),
                                        unsignedOf(extents[2], key)};
    }
    kernel.usesDynamicStack = map.find(".uses_dynamic_stack") != nullptr && map.flag(".uses_dynamic_stack");
    if (const Object* arguments = map.find(".args"))
        for (const Object& argument : elementsOf(*arguments, ".args"))
            kernel.arguments.push_back(unpackArgument(Map(argument, ".args"), kernel));
    return {std::move(kernel), map.text(".symbol")};
}

/// A map goes one key to a line, and an array of maps one map to a dash.
void appendYaml(std::string& text, const Object& object, size_t indent) {
    if (object.type == msgpack::type::STR) {
        text += fmt::format("!str {:?}", textOf(object, "")); // without the tag, LLVM reads "n" as false
    } else if (object.type == msgpack::type::MAP) {
        for (const auto& entry : std::span(object.via.map.ptr, object.via.map.size)) {
            if (&entry != object.via.map.ptr)
                text += '\n' + std::string(indent, ' ');
            text += fmt::format("{}:", textOf(entry.key, ""));
            if (entry.val.type != msgpack::type::ARRAY)
                text += ' ';
            appendYaml(text, entry.val, indent + 2);
        }
    } else if (object.type != msgpack::type::ARRAY) {
        text += std::to_string(unsignedOf(object, ""));
    } else if (const auto elements = elementsOf(object, "");
               elements.empty() || elements[0].type != msgpack::type::MAP) {
        text += " [";
        for (const Object& element : elements)
            text += fmt::format("{}{}", &element == elements.data() ? "" : ", ", unsignedOf(element, ""));
        text += ']';
    } else {
        for (const Object& element : elements) {
            text += '\n' + std::string(indent, ' ') + "- ";
            appendYaml(text, element, indent + 2);
        }
    }
}

} // namespace

std::string targetId(Target target) {
    return fmt::format("amdgcn-amd-amdhsa--{}", toString(target));
}

std::vector<uint8_t> packMetadata(std::span<const KernelInfo> kernels, Target target) {
    Writer writer;
    writer.map(3);
    writer.entry("amdhsa.version", std::array{1, 2});
    writer.entry("amdhsa.target", targetId(target));
    writer.entry("amdhsa.kernels", kernels, [&](const auto& kernel) { packKernel(writer, kernel); });
    return std::move(writer.bytes);
}

std::string metadataAsYaml(std::span<const uint8_t> packed) {
    std::string text = "---\n";
    appendYaml(text, parse(packed).get(), 0);
    return text + "\n...\n";
}

std::vector<KernelMetadata> unpackMetadata(std::span<const uint8_t> packed) {
    const msgpack::object_handle document = parse(packed);
    std::vector<KernelMetadata> kernels;
    for (const Object& kernel : Map(document.get(), "the note").elements("amdhsa.kernels"))
        kernels.push_back(unpackKernel(Map(kernel, "amdhsa.kernels")));
    return kernels;
}

} // namespace roller::isa
