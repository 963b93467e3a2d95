// Exchanges between lanes: by DPP within 16, and otherwise through LDS's crossbar, which touches no memory.
#include "codegen/amdgpu/selector.hpp"

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;

/// The DPP control under which each lane reads lane `lane ^ mask`.
std::optional<uint16_t> dppControlOf(uint64_t mask) {
    constexpr uint16_t sameQuad = 0b11'10'01'00, rotateBy8 = 0x128, mirror = 0x140, halfMirror = 0x141;
    switch (mask) {
    case 1:
    case 2:
    case 3: return static_cast<uint16_t>(sameQuad ^ mask * 0b01'01'01'01);
    case 7: return halfMirror;
    case 8: return rotateBy8;
    case 15: return mirror;
    default: return std::nullopt;
    }
}

} // namespace

Location selectLaneExchange(Selector& selector, int id) {
    const uint64_t mask = selector.node(id).immediate;
    const Location value = selector.inFile(selector.source(id, 0), File::Vector);
    if (const auto control = dppControlOf(mask))
        return selector.compute(v_mov_b32, {value}, {.dppControl = *control, .boundControl = true},
                                isa::Form::Dpp);
    // The offset holds an and, an or and an xor mask for the lane's number within 32.
    if (mask < 32)
        return selector.compute(ds_swizzle_b32, {value}, {.offset = static_cast<int32_t>(mask << 10 | 0x1F)});
    return selector.compute(ds_bpermute_b32, {selector.partnerAddress(mask), value});
}

} // namespace roller::codegen::amdgpu
