// Packs and unpacks the metadata note. The only file that includes msgpack.
#include "isa/metadata.hpp"

#include "lib/fail.hpp"

#define MSGPACK_NO_BOOST
#include <fmt/format.h>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include <algorithm>

namespace roller::isa {
namespace {

using Object = msgpack::object;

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

class Writer {
public:
    std::vector<uint8_t> bytes;

    void write(const char* data, size_t size) { bytes.insert(bytes.end(), data, data + size); }

    void map(size_t size) { packer_.pack_map(static_cast<uint32_t>(size)); }
    void array(size_t size) { packer_.pack_array(static_cast<uint32_t>(size)); }
    void value(uint32_t number) { packer_.pack_uint32(number); }
    void value(std::string_view text) {
        packer_.pack_str(static_cast<uint32_t>(text.size()));
        packer_.pack_str_body(text.data(), static_cast<uint32_t>(text.size()));
    }
    void value(std::span<const uint32_t> numbers) {
        array(numbers.size());
        for (const uint32_t number : numbers)
            value(number);
    }
    void entry(std::string_view key, const auto& content) {
        value(key);
        value(content);
    }

private:
    msgpack::packer<Writer> packer_{*this};
};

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
    writer.value(".args");
    writer.array(kernel.arguments.size());
    for (const KernelArgument& argument : kernel.arguments)
        packArgument(writer, argument);
}

msgpack::object_handle parse(std::span<const uint8_t> packed) {
    // No honest container has more elements than the note has bytes, so a lie cannot exhaust memory.
    const size_t size = packed.size(), depth = 16;
    try {
        return msgpack::unpack(reinterpret_cast<const char*>(packed.data()), size, nullptr, nullptr,
                               msgpack::unpack_limit(size, size, size, size, size, depth));
    } catch (const msgpack::unpack_error& error) {
        fail<CodeObjectError>("the code object's metadata is not valid MessagePack: {}", error.what());
    }
}

const Object::union_type& expect(const Object& object, msgpack::type::object_type type,
                                 std::string_view key) {
    if (object.type != type)
        fail<CodeObjectError>("the code object's metadata has the wrong type of value for `{}`", key);
    return object.via;
}

std::string_view textOf(const Object& object, std::string_view key) {
    return {expect(object, msgpack::type::STR, key).str.ptr, object.via.str.size};
}

uint32_t numberOf(const Object& object, std::string_view key) {
    if (expect(object, msgpack::type::POSITIVE_INTEGER, key).u64 > UINT32_MAX)
        fail<CodeObjectError>("the code object's metadata has {} for `{}`, which is past 32 bits",
                              object.via.u64, key);
    return static_cast<uint32_t>(object.via.u64);
}

std::span<const Object> elementsOf(const Object& object, std::string_view key) {
    return {expect(object, msgpack::type::ARRAY, key).array.ptr, object.via.array.size};
}

class Map {
public:
    Map(const Object& object, std::string_view key)
        : entries_(expect(object, msgpack::type::MAP, key).map.ptr, object.via.map.size) {}

    const Object* find(std::string_view key) const {
        const auto found =
            std::ranges::find(entries_, key, [](const auto& entry) { return textOf(entry.key, "a key"); });
        return found == entries_.end() ? nullptr : &found->val;
    }

    const Object& at(std::string_view key) const {
        const Object* found = find(key);
        if (found == nullptr)
            fail<CodeObjectError>("the code object's metadata lacks `{}`", key);
        return *found;
    }

    uint32_t number(std::string_view key) const { return numberOf(at(key), key); }
    std::string text(std::string_view key) const { return std::string(textOf(at(key), key)); }

private:
    std::span<const msgpack::object_kv> entries_;
};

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
        kernel.requiredWorkgroupSize = {numberOf(extents[0], key), numberOf(extents[1], key),
                                        numberOf(extents[2], key)};
    }
    if (const Object* usesStack = map.find(".uses_dynamic_stack"))
        kernel.usesDynamicStack = expect(*usesStack, msgpack::type::BOOLEAN, ".uses_dynamic_stack").boolean;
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
        text += std::to_string(numberOf(object, ""));
    } else if (const auto elements = elementsOf(object, "");
               elements.empty() || elements[0].type != msgpack::type::MAP) {
        text += " [";
        for (const Object& element : elements)
            text += fmt::format("{}{}", &element == elements.data() ? "" : ", ", numberOf(element, ""));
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
    writer.entry("amdhsa.version", std::array{1U, 2U});
    writer.entry("amdhsa.target", targetId(target));
    writer.value("amdhsa.kernels");
    writer.array(kernels.size());
    for (const KernelInfo& kernel : kernels)
        packKernel(writer, kernel);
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
    for (const Object& kernel :
         elementsOf(Map(document.get(), "the note").at("amdhsa.kernels"), "amdhsa.kernels"))
        kernels.push_back(unpackKernel(Map(kernel, "amdhsa.kernels")));
    return kernels;
}

} // namespace roller::isa
