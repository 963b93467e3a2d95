// The descriptor's layout, stated once and walked in either direction.
#include "isa/descriptor.hpp"

#include "lib/fail.hpp"

#include <cstring>

namespace roller::isa {
namespace {

using Words = std::array<uint32_t, Descriptor::size / 4>;

/// The stored number is `value / granule - bias`.
struct Field {
    const char* name;
    unsigned word, lowest, width, granule = 1, bias = 0;

    uint32_t largest() const { return ~0U >> (32 - width); }
};

constexpr unsigned rsrc3 = 11, rsrc1 = 12, rsrc2 = 13, properties = 14;
constexpr size_t entryOffsetByte = 16;

void forEachField(auto& descriptor, auto&& visit) {
    visit(descriptor.ldsBytes, {"LDS size", 0, 0, 32});
    visit(descriptor.scratchBytes, {"scratch size", 1, 0, 32});
    visit(descriptor.kernargBytes, {"kernarg size", 2, 0, 32});
    visit(descriptor.firstAgpr, {"first AGPR", rsrc3, 0, 6, 4, 1});
    visit(descriptor.splitWorkgroups, {"workgroup split", rsrc3, 16, 1});
    visit(descriptor.vectorRegisters, {"vector register count", rsrc1, 0, 6, 8, 1});
    visit(descriptor.scalarRegisters, {"scalar register count", rsrc1, 6, 4, 8, 1});
    visit(descriptor.floatMode.round32, {"f32 rounding", rsrc1, 12, 2});
    visit(descriptor.floatMode.round16And64, {"f16 and f64 rounding", rsrc1, 14, 2});
    visit(descriptor.floatMode.denormals32, {"f32 denormal mode", rsrc1, 16, 2});
    visit(descriptor.floatMode.denormals16And64, {"f16 and f64 denormal mode", rsrc1, 18, 2});
    visit(descriptor.floatMode.dx10Clamp, {"DX10 clamp", rsrc1, 21, 1});
    visit(descriptor.floatMode.ieee, {"IEEE mode", rsrc1, 23, 1});
    visit(descriptor.floatMode.fp16Overflow, {"f16 overflow mode", rsrc1, 26, 1});
    visit(descriptor.scratchEnabled, {"scratch", rsrc2, 0, 1});
    visit(descriptor.userSgprCount, {"user SGPR count", rsrc2, 1, 5});
    for (unsigned axis = 0; axis < 3; ++axis)
        visit(descriptor.workgroupIds[axis], {"workgroup id", rsrc2, 7 + axis, 1});
    visit(descriptor.workgroupInfo, {"workgroup info", rsrc2, 10, 1});
    visit(descriptor.workitemIds, {"work-item id count", rsrc2, 11, 2, 1, 1});
    unsigned position = 0;
    for (auto* enabled : {&descriptor.privateSegmentBuffer, &descriptor.dispatchPointer,
                          &descriptor.queuePointer, &descriptor.kernargPointer, &descriptor.dispatchId,
                          &descriptor.flatScratchInit, &descriptor.privateSegmentSize})
        visit(*enabled, {"user SGPR", properties, position++, 1});
    visit(descriptor.usesDynamicStack, {"dynamic stack", properties, 11, 1});
    visit(descriptor.preloadDwords, {"preload length", properties, 16, 7});
    visit(descriptor.preloadOffsetDwords, {"preload offset", properties, 23, 9});
}

} // namespace

std::array<uint8_t, Descriptor::size> packDescriptor(const Descriptor& descriptor) {
    Words words{};
    forEachField(descriptor, [&](uint32_t value, const Field& field) {
        const uint32_t stored = value / field.granule - field.bias;
        if (value % field.granule != 0 || stored > field.largest())
            bug("a descriptor's {} is {}; it must be a multiple of {} from {} to {}", field.name, value,
                field.granule, field.bias * field.granule, (field.largest() + field.bias) * field.granule);
        words[field.word] |= stored << field.lowest;
    });
    std::array<uint8_t, Descriptor::size> bytes{};
    std::memcpy(bytes.data(), words.data(), bytes.size());
    std::memcpy(&bytes[entryOffsetByte], &descriptor.entryOffset, sizeof descriptor.entryOffset);
    return bytes;
}

Descriptor unpackDescriptor(std::span<const uint8_t, Descriptor::size> bytes) {
    Words words{};
    std::memcpy(words.data(), bytes.data(), bytes.size());
    Descriptor descriptor;
    forEachField(descriptor, [&]<class Value>(Value& value, const Field& field) {
        const uint32_t stored = words[field.word] >> field.lowest & field.largest();
        value = static_cast<Value>((stored + field.bias) * field.granule);
    });
    std::memcpy(&descriptor.entryOffset, &bytes[entryOffsetByte], sizeof descriptor.entryOffset);
    return descriptor;
}

} // namespace roller::isa
