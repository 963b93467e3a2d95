// Writing and reading the MessagePack in a code object's notes. Reading trusts nothing, and throws
// CodeObjectError, naming the key.
#pragma once

#include "lib/fail.hpp"

#define MSGPACK_NO_BOOST
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include <algorithm>
#include <span>

namespace roller::isa::notes {

using Object = msgpack::object;

class Writer {
public:
    std::vector<uint8_t> bytes;

    void write(const char* data, size_t size) { bytes.insert(bytes.end(), data, data + size); }

    void map(size_t size) { packer_.pack_map(static_cast<uint32_t>(size)); }
    void array(size_t size) { packer_.pack_array(static_cast<uint32_t>(size)); }
    void value(std::integral auto number) { packer_.pack_int64(static_cast<int64_t>(number)); }
    void value(bool flag) { flag ? packer_.pack_true() : packer_.pack_false(); }
    void value(const char* text) { value(std::string_view(text)); }
    void value(std::string_view text) {
        packer_.pack_str(static_cast<uint32_t>(text.size()));
        packer_.pack_str_body(text.data(), static_cast<uint32_t>(text.size()));
    }
    template <std::ranges::range Numbers>
        requires(!std::convertible_to<Numbers, std::string_view>)
    void value(const Numbers& numbers) {
        array(numbers.size());
        for (const auto number : numbers)
            value(number);
    }
    void entry(std::string_view key, const auto& content) {
        value(key);
        value(content);
    }
    /// An array, of whatever `pack` writes for each item.
    void entry(std::string_view key, const auto& items, const auto& pack) {
        value(key);
        array(std::size(items));
        for (const auto& item : items)
            pack(item);
    }

private:
    msgpack::packer<Writer> packer_{*this};
};

inline msgpack::object_handle parse(std::span<const uint8_t> packed) {
    // No honest container has more elements than the note has bytes, so a lie cannot exhaust memory.
    const size_t size = packed.size(), depth = 16;
    try {
        return msgpack::unpack(reinterpret_cast<const char*>(packed.data()), size, nullptr, nullptr,
                               msgpack::unpack_limit(size, size, size, size, size, depth));
    } catch (const msgpack::unpack_error& error) {
        fail<CodeObjectError>("the code object's metadata is not valid MessagePack: {}", error.what());
    }
}

inline const Object::union_type& expect(const Object& object, msgpack::type::object_type type,
                                        std::string_view key) {
    if (object.type != type)
        fail<CodeObjectError>("the code object's metadata has the wrong type of value for `{}`", key);
    return object.via;
}

inline std::string_view textOf(const Object& object, std::string_view key) {
    return {expect(object, msgpack::type::STR, key).str.ptr, object.via.str.size};
}

inline uint32_t unsignedOf(const Object& object, std::string_view key) {
    if (expect(object, msgpack::type::POSITIVE_INTEGER, key).u64 > UINT32_MAX)
        fail<CodeObjectError>("the code object's metadata has {} for `{}`, which is past 32 bits",
                              object.via.u64, key);
    return static_cast<uint32_t>(object.via.u64);
}

inline int64_t integerOf(const Object& object, std::string_view key) {
    return object.type == msgpack::type::NEGATIVE_INTEGER
               ? object.via.i64
               : static_cast<int64_t>(expect(object, msgpack::type::POSITIVE_INTEGER, key).u64);
}

inline std::span<const Object> elementsOf(const Object& object, std::string_view key) {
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

    uint32_t number(std::string_view key) const { return unsignedOf(at(key), key); }
    std::string text(std::string_view key) const { return std::string(textOf(at(key), key)); }
    bool flag(std::string_view key) const { return expect(at(key), msgpack::type::BOOLEAN, key).boolean; }
    std::span<const Object> elements(std::string_view key) const { return elementsOf(at(key), key); }
    Map map(std::string_view key) const { return {at(key), key}; }

private:
    std::span<const msgpack::object_kv> entries_;
};

} // namespace roller::isa::notes
