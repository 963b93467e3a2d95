// The code-object writer, printer and reader, against LLVM and comgr.
#include "isa/code_object.hpp"
#include "isa/decode.hpp"
#include "support/catch.hpp"
#include "support/llvm.hpp"

#include <roller/error.hpp>

#include <amd_comgr.h>
#include <elf.h>

#include <random>

using namespace roller;
using namespace roller::isa;
using enum Opcode;

namespace {

Kernel loopKernel(const std::string& name) {
    return {.name = name,
            .code = {{s_load_dword, {}, {sgpr(4)}, {sgpr(0, 2)}, {.offset = 8}},
                     {s_waitcnt},
                     {s_sub_u32, {}, {sgpr(4)}, {sgpr(4), constant(1000)}},
                     {v_accvgpr_write_b32, {}, {agpr(6)}, {vgpr(4)}},
                     {s_cbranch_scc0, {}, {}, {}, {.offset = -5}},
                     {s_endpgm}},
            .comments = {{2, "count down\nin thousands"}},
            .arguments = {{"out", 0, 8, std::string(KernelArgument::globalBuffer)}, {"n", 8, 4}},
            .vgprCount = 5,
            .agprCount = 7,
            .sgprCount = 5,
            .ldsBytes = 1024,
            .workgroupSize = {64, 4, 1}};
}

Kernel bareKernel() {
    return {.name = "bare",
            .code = {{s_endpgm}},
            .vgprCount = 256,
            .agprCount = 256,
            .sgprCount = 102,
            .kernargPointer = false,
            .workgroupIds = {false, true, true},
            .workitemIds = 3,
            .floatMode = {1, 2, 0, 1, false, false, true}};
}

test::Compiled both(const std::vector<Kernel>& kernels, Target target, std::span<const Note> notes = {}) {
    return {printAssembly(kernels, target), writeCodeObject(kernels, target, notes), target};
}

std::string comgrText(amd_comgr_metadata_node_t map, const char* key) {
    amd_comgr_metadata_node_t node{};
    size_t size = 0;
    REQUIRE(amd_comgr_metadata_lookup(map, key, &node) == AMD_COMGR_STATUS_SUCCESS);
    REQUIRE(amd_comgr_get_metadata_string(node, &size, nullptr) == AMD_COMGR_STATUS_SUCCESS);
    std::string text(size, '\0');
    amd_comgr_get_metadata_string(node, &size, text.data());
    amd_comgr_destroy_metadata(node);
    return text.substr(0, size - 1);
}

amd_comgr_metadata_node_t comgrElement(amd_comgr_metadata_node_t map, const char* key, size_t index) {
    amd_comgr_metadata_node_t list{}, element{};
    REQUIRE(amd_comgr_metadata_lookup(map, key, &list) == AMD_COMGR_STATUS_SUCCESS);
    REQUIRE(amd_comgr_index_list_metadata(list, index, &element) == AMD_COMGR_STATUS_SUCCESS);
    amd_comgr_destroy_metadata(list);
    return element;
}

uint64_t comgrAddress(amd_comgr_data_t data, const char* name) {
    amd_comgr_symbol_t symbol{};
    uint64_t address = 0;
    REQUIRE(amd_comgr_symbol_lookup(data, name, &symbol) == AMD_COMGR_STATUS_SUCCESS);
    amd_comgr_symbol_get_info(symbol, AMD_COMGR_SYMBOL_INFO_VALUE, &address);
    return address;
}

const std::string foreignSource = R"(
constant int table[] = {3, 1, 4, 1};
constant int* global pointer = &table[2];
kernel void scale(global float* out, float factor) {
    local float shared[64];
    shared[__builtin_amdgcn_workitem_id_x()] = factor * *pointer;
    __builtin_amdgcn_s_barrier();
    out[__builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_x()] = shared[(int)factor];
})";

} // namespace

TEST_CASE("Our assembly and our code object are the same to LLVM") {
    const std::vector<Note> notes{{"roller", 1, {1, 2, 3, 4, 5}}};
    std::vector<test::Compiled> batch;
    for (const Target target : allTargets) {
        batch.push_back(both({loopKernel("first"), bareKernel(), loopKernel("second")}, target, notes));
        batch.push_back(both({loopKernel("first")}, target));
    }
    CHECK(test::checkAgainstLlvm(batch).empty());

    const auto checkChanged = [&](const std::string& from, const std::string& to) {
        std::string assembly = batch[1].assembly;
        assembly.replace(assembly.find(from), from.size(), to);
        return test::checkAgainstLlvm(assembly, batch[1].codeObject, batch[1].target);
    };
    CHECK_THAT(checkChanged("0x3e8", "0x3e9"), ContainsSubstring("`s_sub_u32 s4, s4, 0x3e8` at byte 12"));
    CHECK_THAT(checkChanged("ieee_mode 1", "ieee_mode 0"), ContainsSubstring("byte 50 of the descriptor"));
    CHECK_THAT(checkChanged(".size: 4", ".size: 2"), ContainsSubstring("metadata differs"));
}

TEST_CASE("A user's text stays text in assembly") {
    std::vector<Kernel> kernels;
    for (const char* text :
         {"n", "123", "v0", "s_endpgm", ".text", ".L0_0", "a b; c", "q\"uote\\", "/* open", "größe",
          "\xff\xfe", "x\ns_nop 0\r.end_amdgpu_metadata\n", "{a: [b]} #c", "\\"}) {
        kernels.push_back(loopKernel(text));
        kernels.back().arguments[0].name = text;
        kernels.back().comments[0].text = text + std::string(1, '\0') + text;
    }
    const test::Compiled compiled = both(kernels, Target::Gfx942);
    CHECK(test::checkAgainstLlvm(std::span(&compiled, 1)).empty());

    const CodeObject ours = readCodeObject(compiled.codeObject);
    const CodeObject theirs = readCodeObject(test::assemble(compiled.assembly, Target::Gfx942));
    for (size_t index = 0; index < kernels.size(); ++index) {
        CHECK(ours.kernels.at(index).name == kernels[index].name);
        CHECK(ours.kernels.at(index).arguments == kernels[index].arguments);
        if (kernels[index].name != "\xff\xfe") // YAML has no way to spell broken UTF-8
            CHECK(theirs.kernels.at(index).arguments == kernels[index].arguments);
    }
}

TEST_CASE("The reader gives back what the writer was given") {
    const std::vector kernels{bareKernel(), loopKernel("loop")};
    const std::vector<Note> notes{{"roller", 7, {9, 8, 7}}, {"other", 1, {}}};
    const test::Bytes bytes = writeCodeObject(kernels, Target::Gfx950, notes);
    CHECK(bytes == writeCodeObject(kernels, Target::Gfx950, notes));

    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(bytes.data());
    CHECK(header.e_flags == 0x54F);
    CHECK(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) == bytes.size());

    const CodeObject object = readCodeObject(bytes);
    CHECK((object.target == Target::Gfx950 && object.version == 5 && object.xnackPossible));
    CHECK(object.notes == notes);
    CHECK(object.find("absent") == nullptr);
    CHECK(object.find("bare")->descriptor.floatMode == kernels[0].floatMode);
    const KernelInfo& loop = *object.find("loop");
    CHECK((loop.kernargBytes == 12 && loop.ldsBytes == 1024 && loop.maxWorkgroupSize == 256));
    CHECK((loop.descriptor.firstAgpr == 8 && loop.descriptor.vectorRegisters == 16 && loop.vgprCount == 15));
    CHECK(std::ranges::equal(decodeAll(object.code(loop), object.target), kernels[1].code, {},
                             &DecodedInstruction::instruction));
    const auto padding =
        decodeAll(std::span(object.image).subspan(loop.entry + loop.codeBytes, 1024), object.target);
    CHECK(std::ranges::count(padding, Instruction{s_nop}, &DecodedInstruction::instruction) == 256);
}

TEST_CASE("The writer refuses a kernel that would load and then misbehave") {
    const auto writeChanged = [](auto change) {
        std::vector kernels{loopKernel("a"), loopKernel("b")};
        change(kernels[1]);
        writeCodeObject(kernels, Target::Gfx942);
    };
    CHECK_THROWS_AS(writeChanged([](Kernel& kernel) { kernel.name = "a.kd"; }), ParameterError);
    CHECK_THROWS_AS(writeChanged([](Kernel& kernel) { kernel.name = ""; }), ParameterError);
    CHECK_THROWS_WITH(writeChanged([](Kernel& kernel) { kernel.agprCount = 6; }),
                      ContainsSubstring("a6, v4"));
    CHECK_THROWS_WITH(writeChanged([](Kernel& kernel) { kernel.sgprCount = 4; }),
                      ContainsSubstring("declares 4 SGPRs"));
    CHECK_THROWS_WITH(writeChanged([](Kernel& kernel) { kernel.ldsBytes = 65537; }),
                      ContainsSubstring("0 to 65536"));
    CHECK_THROWS_WITH(writeChanged([](Kernel& kernel) { kernel.code[4].modifiers.offset = -4; }),
                      ContainsSubstring("no instruction starts"));
    CHECK_THROWS_WITH(writeChanged([](Kernel& kernel) { kernel.code.pop_back(); }),
                      ContainsSubstring("runs past"));
}

TEST_CASE("comgr reads our metadata and symbols") {
    const Target target = GENERATE(from_range(allTargets));
    const test::Bytes bytes = writeCodeObject(std::vector{bareKernel(), loopKernel("loop")}, target);
    amd_comgr_data_t data{};
    amd_comgr_metadata_node_t root{};
    amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data);
    amd_comgr_set_data(data, bytes.size(), reinterpret_cast<const char*>(bytes.data()));
    REQUIRE(amd_comgr_get_data_metadata(data, &root) == AMD_COMGR_STATUS_SUCCESS);

    // comgr does not notice a misspelt key, so each is looked up.
    CHECK(comgrText(root, "amdhsa.target") == "amdgcn-amd-amdhsa--" + std::string(toString(target)));
    const auto kernel = comgrElement(root, "amdhsa.kernels", 1), argument = comgrElement(kernel, ".args", 0);
    const std::vector<std::pair<const char*, const char*>> expected{{".name", "loop"},
                                                                    {".symbol", "loop.kd"},
                                                                    {".kernarg_segment_size", "12"},
                                                                    {".kernarg_segment_align", "8"},
                                                                    {".group_segment_fixed_size", "1024"},
                                                                    {".private_segment_fixed_size", "0"},
                                                                    {".wavefront_size", "64"},
                                                                    {".sgpr_count", "11"},
                                                                    {".vgpr_count", "15"},
                                                                    {".agpr_count", "7"},
                                                                    {".max_flat_workgroup_size", "256"}};
    for (const auto& [key, value] : expected)
        CHECK(comgrText(kernel, key) == value);
    CHECK(comgrText(argument, ".offset") == "0");
    CHECK(comgrText(argument, ".size") == "8");
    CHECK(comgrText(argument, ".value_kind") == "global_buffer");

    for (const KernelInfo& ours : readCodeObject(bytes).kernels) {
        CHECK(comgrAddress(data, ours.name.c_str()) == ours.entry);
        CHECK(comgrAddress(data, (ours.name + ".kd").c_str()) == ours.descriptorAddress);
    }
    for (const auto node : {argument, kernel, root})
        amd_comgr_destroy_metadata(node);
    amd_comgr_release_data(data);
}

TEST_CASE("The reader takes clang's code objects of versions 4 to 6") {
    const unsigned version = GENERATE(4, 5, 6);
    const Target target = allTargets[version - 4];
    const CodeObject object = readCodeObject(test::compile(
        foreignSource, test::Language::OpenCl, target, {"-mcode-object-version=" + std::to_string(version)}));
    CHECK((object.version == version && object.target == target));
    const KernelInfo& kernel = *object.find("scale");
    CHECK((kernel.ldsBytes == 256 && kernel.descriptor.ldsBytes == 256));
    CHECK((kernel.descriptor.kernargPointer && kernel.descriptor.workgroupIds[1]));
    CHECK((kernel.arguments.at(1).offset == 8 && kernel.arguments.at(1).kind == "by_value"));
    CHECK((version == 4 ? kernel.descriptor.dispatchPointer : kernel.arguments.back().isHidden()));
    CHECK(decodeAll(object.code(kernel), target).back().instruction.opcode == s_endpgm);
    REQUIRE_FALSE(object.relocations.empty());
    CHECK(std::ranges::any_of(
        object.relocations, [&](const auto& relocation) { return object.image.at(relocation.value) == 4; }));
}

TEST_CASE("A truncated or corrupt code object is refused") {
    const test::Bytes bytes = writeCodeObject(std::vector{loopKernel("loop")}, Target::Gfx90a);
    for (size_t size = 0; size < bytes.size(); size += 13)
        CHECK_THROWS_AS(readCodeObject(std::span(bytes).first(size)), CodeObjectError);

    const auto readChanged = [&](size_t offset, uint8_t value) {
        test::Bytes changed = bytes;
        changed[offset] = value;
        readCodeObject(changed);
    };
    CHECK_THROWS_WITH(readChanged(EI_ABIVERSION, 1), ContainsSubstring("version 3; roller reads 4, 5 and 6"));
    CHECK_THROWS_WITH(readChanged(offsetof(Elf64_Ehdr, e_type), ET_REL), ContainsSubstring("not linked"));
    CHECK_THROWS_AS(readChanged(offsetof(Elf64_Ehdr, e_flags), 0x4E), TargetError);
    CHECK_THROWS_AS(
        readChanged(sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr) + offsetof(Elf64_Phdr, p_memsz) + 5, 1),
        LimitError);

    std::mt19937 random(1);
    size_t refused = 0;
    for (size_t offset = 0; offset < bytes.size(); ++offset) {
        try {
            readChanged(offset, random() % 4 == 0 ? 0xDD : 1);
        } catch (const RequestError&) {
            ++refused;
        }
    }
    CHECK(refused > 400);
}
