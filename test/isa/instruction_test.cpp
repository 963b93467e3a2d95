// The table, encoder, decoder and printer, against llvm-mc and against each other.
#include "isa/decode.hpp"
#include "isa/encode.hpp"
#include "isa/operands.hpp"
#include "isa/print.hpp"
#include "isa/validate.hpp"
#include "random_instruction.hpp"
#include "support/catch.hpp"
#include "support/hardware.hpp"
#include "support/llvm.hpp"

#include <roller/error.hpp>

#include <cstring>

using namespace roller;
using namespace roller::isa;
using enum Opcode;

namespace {

test::Bytes bytesOf(const std::vector<uint32_t>& words) {
    const auto* first = reinterpret_cast<const uint8_t*>(words.data());
    return {first, first + 4 * words.size()};
}

bool isLegal(const Instruction& instruction, Target target) {
    try {
        validate(instruction, target);
        return true;
    } catch (const IllegalInstruction&) {
        return false;
    }
}

std::vector<Form> formsOf(const OpcodeInfo& row) {
    std::vector<Form> forms{Form::Shortest};
    if (row.hasShortForm() && !row.has(NoVop3))
        forms.push_back(Form::Vop3);
    if (row.has(HasSdwa))
        forms.push_back(Form::Sdwa);
    if (row.has(HasDpp))
        forms.push_back(Form::Dpp);
    return forms;
}

std::vector<Instruction> sampleEveryForm(Target target, size_t samples) {
    std::mt19937 random(static_cast<unsigned>(target));
    std::vector<Instruction> instructions;
    for (size_t index = 0; index < opcodeCount; ++index) {
        const auto opcode = static_cast<Opcode>(index);
        for (const Form form : exists(opcode, target) ? formsOf(info(opcode)) : std::vector<Form>{}) {
            const size_t goal = instructions.size() + samples;
            for (size_t attempt = 0; attempt < 1000 * samples && instructions.size() < goal; ++attempt)
                if (const Instruction candidate = test::randomInstruction(opcode, form, random);
                    isLegal(candidate, target))
                    instructions.push_back(candidate);
            if (instructions.size() < goal)
                FAIL("no legal " << info(opcode).name << " in form " << static_cast<int>(form));
        }
    }
    return instructions;
}

Instruction parse(const std::string& text, Target target = Target::Gfx950) {
    return decode(test::assembleInstructions(text, target), target).instruction;
}

std::string refusalOf(const Instruction& instruction, Target target = Target::Gfx942) {
    std::vector<uint32_t> words;
    try {
        encode(instruction, target, words);
    } catch (const InternalError& error) {
        return words.empty() ? error.what() : "words were appended";
    }
    return "accepted";
}

Instruction make(Opcode opcode, std::array<Operand, 2> dst, std::array<Operand, 5> src,
                 Modifiers modifiers = {}) {
    return {opcode, Form::Shortest, dst, src, modifiers};
}

} // namespace

TEST_CASE("Every opcode and form encodes as llvm-mc assembles its text, and decodes to itself") {
    const Target target = GENERATE(from_range(allTargets));
    const std::vector<Instruction> instructions = sampleEveryForm(target, 6);
    std::string text;
    for (const Instruction& instruction : instructions)
        text += toString(instruction, target) + '\n';
    const test::Bytes theirs = test::assembleInstructions(text, target);

    std::string differences;
    size_t offset = 0;
    for (const Instruction& instruction : instructions) {
        const test::Bytes ours = bytesOf(encode(std::span(&instruction, 1), target));
        DecodedInstruction decoded = decode(ours, target);
        if (instruction.form == Form::Vop3 && !fitsShortForm(instruction))
            decoded.instruction.form = Form::Vop3;
        if (offset + ours.size() > theirs.size() ||
            std::memcmp(ours.data(), &theirs[offset], ours.size()) != 0)
            differences += "LLVM differs: " + toString(instruction, target) + '\n';
        if (decoded.instruction != instruction || decoded.size != ours.size() ||
            sizeOf(instruction) != ours.size())
            differences += "no round trip: " + toString(instruction, target) + '\n';
        offset += ours.size();
    }
    INFO(toString(target) << '\n' << differences.substr(0, 8000));
    CHECK(differences.empty());
    CHECK(offset == theirs.size());
}

TEST_CASE("The encoder refuses what the hardware would misread") {
    const Operand descriptor = sgpr(4, 4), zero = constant(0);
    const auto load = [&](int32_t offset) {
        return make(buffer_load_dword, {vgpr(0)}, {vgpr(1), descriptor, zero},
                    {.offset = offset, .offen = true});
    };
    const auto globalLoad = [&](int32_t offset) {
        return make(global_load_dword, {vgpr(0)}, {vgpr(2, 2)}, {.offset = offset});
    };
    const auto mfma = [](Operand d, Operand c) {
        return make(v_mfma_f32_32x32x8_f16, {d}, {vgpr(0, 2), vgpr(2, 2), c});
    };
    const std::vector<std::pair<Instruction, const char*>> cases{
        {load(4095), "accepted"},
        {load(4096), "4096 is outside 0 to 4095"},
        {load(-1), "-1 is outside 0 to 4095"},
        {globalLoad(-4096), "accepted"},
        {globalLoad(4096), "outside -4096 to 4095"},
        {make(ds_read_b32, {vgpr(0)}, {vgpr(1)}, {.offset = 65536}), "outside 0 to 65535"},
        {make(ds_read2_b32, {vgpr(0, 2)}, {vgpr(1)}, {.offset = 256}), "outside 0 to 255"},
        {make(s_load_dword, {sgpr(0)}, {sgpr(0, 2)}, {.offset = 1 << 20}), "outside -1048576 to 1048575"},
        {make(s_nop, {}, {}, {.offset = 16}), "outside 0 to 15"},
        {make(s_branch, {}, {}, {.offset = 32768}), "outside -32768 to 32767"},
        {make(s_movk_i32, {sgpr(0)}, {}, {.offset = 32768}), "outside -32768 to 32767"},
        {make(v_add_f32, {vgpr(0)}, {sgpr(1), sgpr(1)}), "accepted"},
        {make(v_add_f32, {vgpr(0)}, {sgpr(1), sgpr(2)}), "constant bus"},
        {make(v_cndmask_b32, {vgpr(0)}, {constant(100), vgpr(1), sgpr(vcc, 2)}), "constant bus"},
        {make(v_div_fmas_f32, {vgpr(0)}, {sgpr(0), vgpr(1), vgpr(2)}), "constant bus"},
        {make(v_add_u32, {vgpr(0)}, {vgpr(1), constant(65)}), "`0x41` is a literal"},
        {make(v_add_f16, {vgpr(0)}, {constant(0x12345), vgpr(1)}), "16 bits"},
        {make(s_add_u32, {sgpr(0)}, {constant(100), constant(101)}), "two different literals"},
        {make(v_mov_b64, {vgpr(1, 2)}, {zero}), "even register"},
        {make(s_load_dwordx4, {sgpr(2, 4)}, {sgpr(0, 2)}), "multiple of 4"},
        {make(s_load_dwordx4, {sgpr(100, 4)}, {sgpr(0, 2)}), "past s101"},
        {make(v_mov_b32, {vgpr(256)}, {zero}), "past register 255"},
        {make(v_mov_b32, {vgpr(0, 2)}, {zero}), "should be 1 registers"},
        {make(v_mov_b32, {vgpr(0)}, {agpr(0)}), "`a0` cannot stand there"},
        {make(v_mov_b32, {vgpr(0)}, {zero, zero}), "cannot stand there"},
        {make(v_mov_b32, {vgpr(0)}, {}), "`off` cannot stand there"},
        {make(v_mov_b32, {vgpr(0)}, {Operand{Operand::Kind::Virtual, 1, 0, 7}}), "`%7` is not allocated"},
        {make(v_and_b32, {vgpr(0)}, {vgpr(1), vgpr(2)}, {.neg = 1}), "`neg` modifier"},
        {make(v_mov_b32, {vgpr(0)}, {zero}, {.sc1 = true}), "`sc1` modifier"},
        {make(v_prng_b32, {vgpr(0)}, {vgpr(1)}), "gfx942 has no such instruction"},
        {make(buffer_load_dwordx4, {}, {Operand{}, descriptor, zero}, {.lds = true}), "`lds` modifier"},
        {make(global_load_dword, {vgpr(0)}, {vgpr(2, 2), sgpr(0, 2)}), "should be 1 registers"},
        {make(global_atomic_add, {vgpr(0)}, {vgpr(2, 2), vgpr(1)}), "cannot stand there"},
        {mfma(agpr(0, 16), vgpr(16, 16)), "same register file"},
        {mfma(agpr(0, 16), agpr(8, 16)), "partly overlaps"},
    };
    for (const auto& [instruction, reason] : cases)
        CHECK_THAT(refusalOf(instruction), ContainsSubstring(reason));
}

TEST_CASE("The decoder names what it cannot decode") {
    const auto decodeWords = [](const std::vector<uint32_t>& words, Target target = Target::Gfx942) {
        decode(bytesOf(words), target, 0x1200);
    };
    const std::vector<uint32_t> prng =
        encode(std::array{make(v_prng_b32, {vgpr(0)}, {vgpr(1)})}, Target::Gfx950);
    CHECK_THROWS_AS(decodeWords(prng), CodeObjectError);
    CHECK_THROWS_WITH(decodeWords(prng),
                      ContainsSubstring("at 0x1200 for gfx942 (VOP1, words 7E00B101): opcode 88 is unknown"));
    CHECK_THROWS_WITH(decodeWords({0xF0000000, 0}), ContainsSubstring("MIMG"));
    CHECK_THROWS_WITH(decodeWords({0x7E0002FF}), ContainsSubstring("the code ends within it"));
    CHECK_THROWS_WITH(decodeWords({}), ContainsSubstring("the code ends within it"));
    CHECK_THROWS_WITH(decodeWords({0xD8EC0000, 0x01000000}),
                      ContainsSubstring("`v[1:2]` should start at an even register"));
}

TEST_CASE("A constant has the value that the ALU receives") {
    using enum OperandType;
    CHECK(constantValue(parse("s_mov_b64 s[0:1], -1").src[0], B64) == ~uint64_t{0});
    CHECK(constantValue(parse("s_mov_b64 s[0:1], 0xffffffff").src[0], B64) == 0xFFFFFFFF);
    CHECK(constantValue(parse("v_mov_b64 v[0:1], 1.0").src[0], B64) == std::bit_cast<uint64_t>(1.0));
    CHECK(constantValue(parse("v_rcp_f64 v[0:1], 3.0").src[0], F64) == std::bit_cast<uint64_t>(3.0));
    CHECK(constantValue(parse("v_rcp_f64 v[0:1], 1").src[0], F64) == 1);
    CHECK(constantValue(parse("v_rcp_f64 v[0:1], 0x3fc45f306dc9c882").src[0], F64) == 0x3FC45F306DC9C882);
    CHECK(constantValue(parse("v_rcp_f16 v0, -4.0").src[0], F16) == 0xC400);
    CHECK(constantValue(parse("v_cvt_f32_bf16 v0, 0.5").src[0], Bf16) == 0x3F00);
    CHECK((isInlineConstant(64) && isInlineConstant(-16) && isInlineConstant(0x3F800000)));
    CHECK_FALSE((isInlineConstant(65) || isInlineConstant(-17) || isInlineConstant(0x3F800000, F16)));
}

TEST_CASE("Wait counts are laid out as LLVM lays them out") {
    const int32_t immediate = parse("s_waitcnt vmcnt(37) lgkmcnt(9)").modifiers.offset;
    CHECK(waitImmediate({.vm = 37, .lgkm = 9}) == immediate);
    CHECK(waitCounts(immediate) == WaitCounts{.vm = 37, .lgkm = 9});
    CHECK_THROWS_AS(waitImmediate({.lgkm = 16}), InternalError);
}

TEST_CASE("The visitors give unnamed registers too") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"s_addc_u32 s0, s1, 7", "s1 src_scc -> s0 src_scc"},
        {"s_and_saveexec_b64 s[0:1], vcc", "vcc exec -> s[0:1] exec src_scc"},
        {"s_cbranch_vccz 0", "vcc ->"},
        {"v_fmac_f32 v0, v1, v2", "v1 v2 v0 exec -> v0"},
        {"v_cmpx_lt_f32 vcc, v1, v2", "v1 v2 exec -> vcc exec"},
        {"v_permlane32_swap_b32 v0, v1", "v0 v1 exec -> v0 v1"},
        {"v_readlane_b32 s0, v1, s2", "v1 s2 -> s0"},
        {"buffer_load_dword v1, s[4:7], 0 offen lds", "v1 s[4:7] exec m0 ->"},
        {"v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], 0", "v[0:1] v[2:3] -> a[0:3]"},
    };
    std::string text;
    for (const auto& example : cases)
        text += example.first + '\n';
    const auto decoded = decodeAll(test::assembleInstructions(text, Target::Gfx950), Target::Gfx950);
    for (size_t index = 0; index < cases.size(); ++index) {
        std::string seen;
        forEachRead(decoded.at(index).instruction,
                    [&](const Operand& operand) { seen += toString(operand) + ' '; });
        seen += "->";
        forEachWrite(decoded.at(index).instruction,
                     [&](const Operand& operand) { seen += ' ' + toString(operand); });
        CHECK(seen == cases[index].second);
    }
}

TEST_CASE("Matrix rows agree with the hardware table") {
    if (!test::haveHardwareData())
        return;
    for (const test::TableRow& expected : test::hardwareTable("matrix-layouts/instructions.csv")) {
        const std::string &architecture = expected.at("arch"), &name = expected.at("instruction");
        if (architecture == "rdna4")
            continue;
        INFO(name);
        const Target target = allTargets.at(architecture.back() - '2');
        const uint8_t format = name.ends_with(".f6") ? 2 : name.ends_with(".f4") ? 4 : 0;
        const Opcode opcode = findOpcode(name.substr(0, name.find('.'))).value();
        const OpcodeInfo& row = info(opcode);
        const auto number = [&](const char* column) {
            return static_cast<unsigned>(std::stoi(expected.at(column)));
        };
        CHECK(row.number[static_cast<size_t>(target)] == number("opcode"));
        CHECK(passesOf(make(opcode, {}, {}, {.cbsz = format, .blgp = format}), target) == number("passes"));
        CHECK((row.matrix.m == number("m") && row.matrix.n == number("n") && row.matrix.k == number("k")));
        CHECK((row.src[0].count != 0 ? row.src[0].count : f8f6f4Registers(format)) == number("a_regs"));
        CHECK(row.dst[0].count == number("d_regs"));
    }
}
