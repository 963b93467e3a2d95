#include "codegen/amdgpu/selector.hpp"

#include "lib/fail.hpp"

#include <bit>

namespace roller::codegen::amdgpu {
namespace {

using enum isa::Opcode;

/// For 1, 2, 4, 8 and 16 bytes; then, for stores, for 1 and 2 bytes from a register's high half.
using Family = std::array<isa::Opcode, 7>;

Family familyOf(Op op) {
    switch (op) {
    case Op::BufferLoad:
        return {buffer_load_ubyte, buffer_load_ushort, buffer_load_dword, buffer_load_dwordx2,
                buffer_load_dwordx4};
    case Op::BufferStore:
        return {buffer_store_byte,        buffer_store_short,   buffer_store_dword,
                buffer_store_dwordx2,     buffer_store_dwordx4, buffer_store_byte_d16_hi,
                buffer_store_short_d16_hi};
    case Op::GlobalLoad:
        return {global_load_ubyte, global_load_ushort, global_load_dword, global_load_dwordx2,
                global_load_dwordx4};
    case Op::GlobalStore:
        return {global_store_byte,        global_store_short,   global_store_dword,
                global_store_dwordx2,     global_store_dwordx4, global_store_byte_d16_hi,
                global_store_short_d16_hi};
    case Op::GlobalAnd: return {Count, Count, global_atomic_and};
    case Op::GlobalOr: return {Count, Count, global_atomic_or};
    case Op::LdsLoad: return {ds_read_u8, ds_read_u16, ds_read_b32, ds_read_b64, ds_read_b128};
    case Op::LdsStore:
        return {ds_write_b8,   ds_write_b16,       ds_write_b32,       ds_write_b64,
                ds_write_b128, ds_write_b8_d16_hi, ds_write_b16_d16_hi};
    default: bug("node kind {} is no access", static_cast<int>(op));
    }
}

int sizeClassOf(Type type) {
    if (type.bits() < 8 || type.bits() > 128 || !std::has_single_bit<unsigned>(type.bits()))
        bug("an access of {} bits", type.bits());
    return std::countr_zero<unsigned>(type.bits() / 8);
}

/// EXEC is all ones everywhere else: workgroups are whole waves, and branches are uniform.
void emitWhere(Selector& selector, int predicate, const isa::Instruction& access) {
    const Location mask = selector.valueOf(predicate), exec = isa::sgpr(isa::exec, 2),
                   all = Location::of(~uint64_t{0}, 2);
    if (mask == all)
        return selector.append(access);
    selector.glued([&] {
        selector.emit(s_mov_b64, {exec}, {mask});
        selector.append(access);
        selector.emit(s_mov_b64, {exec}, {all});
    });
}

void loadToLds(Selector& selector, int id) {
    const isa::Instruction load =
        selector.legalize(familyOf(Op::BufferLoad)[sizeClassOf(selector.node(id).type)], {},
                          {{selector.source(id, 1), selector.source(id, 0), selector.source(id, 2)}},
                          {.offen = true, .lds = true});
    selector.emit(s_mov_b32, {isa::sgpr(isa::m0)}, {selector.source(id, 3)});
    selector.append(load);
}

} // namespace

Location selectMemory(Selector& selector, int id) {
    const Node& node = selector.node(id);
    if (node.op == Op::BufferToLds) {
        loadToLds(selector, id);
        return {};
    }
    if (node.op == Op::TransposingLdsLoad)
        return selector.compute(bitsOf(node.type.element) == 16 ? ds_read_b64_tr_b16 : ds_read_b64_tr_b8,
                                {selector.source(id, 0)}, {.offset = static_cast<int32_t>(node.immediate)});
    const bool isStore = node.op == Op::BufferStore || node.op == Op::GlobalStore ||
                         node.op == Op::LdsStore || node.op == Op::GlobalAnd || node.op == Op::GlobalOr;
    int size = sizeClassOf(isStore ? selector.node(selector.operand(id, 0)).type : node.type);
    Location data, result;
    if (!isStore) {
        result = selector.fresh(File::Vector, node.type.words());
    } else if (data = selector.locationOf(selector.operand(id, 0)); data.bit == 16 && size < 2) {
        data = data.word(0);
        size += 5;
    } else {
        data = selector.source(id, 0);
    }

    const int first = isStore ? 1 : 0;
    const bool isBuffer = node.op == Op::BufferLoad || node.op == Op::BufferStore;
    std::vector<Location> sources;
    if (isBuffer)
        sources = {selector.source(id, first + 1), selector.source(id, first),
                   selector.source(id, first + 2)};
    else
        sources = {selector.source(id, first)};
    if (isStore)
        sources.insert(isBuffer ? sources.begin() : sources.end(), data);

    const isa::Instruction access =
        selector.legalize(familyOf(node.op)[size], {result}, sources,
                          {.offset = static_cast<int32_t>(node.immediate), .offen = isBuffer});
    if (isBuffer || node.op == Op::LdsLoad)
        selector.append(access);
    else
        emitWhere(selector, selector.operandsOf(id).back(), access);
    return result;
}

} // namespace roller::codegen::amdgpu
