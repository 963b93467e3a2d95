#include "kernels.hpp"

#include <fmt/core.h>

namespace roller::test {

Bytes compileKernels(const std::string& file, Target target, std::vector<std::string> options) {
    options.emplace_back("-I" ROLLER_SIM_KERNELS);
    return compile(fmt::format("#include \"{}\"", file), Language::Hip, target, options);
}

const Bytes& programs(Target target) {
    static std::array<Bytes, allTargets.size()> compiled;
    Bytes& code = compiled[static_cast<size_t>(target)];
    if (code.empty())
        code = compileKernels("programs.hip", target);
    return code;
}

Bytes assembleSnippets(const std::vector<Snippet>& snippets, Target target) {
    constexpr std::string_view kernel = R"(
.text; .globl k{0}; .p2align 8; .type k{0},@function
k{0}: s_load_dwordx2 s[4:5], s[0:1], 0; v_lshlrev_b32 v1, 2, v0; s_movk_i32 s10, 1024; s_mov_b32 s11, 0x20000
s_waitcnt lgkmcnt(0); s_mov_b64 s[8:9], s[4:5]; {1}; s_endpgm; .size k{0}, . - k{0}
.rodata; .p2align 6; .amdhsa_kernel k{0}; .amdhsa_next_free_vgpr 160; .amdhsa_accum_offset 128
.amdhsa_next_free_sgpr 26; .amdhsa_user_sgpr_kernarg_segment_ptr 1; {2}; .end_amdhsa_kernel
)";
    constexpr std::string_view entry =
        "  - {{.name: k{0}, .symbol: k{0}.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, "
        ".group_segment_fixed_size: 1024, .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: "
        "32, "
        ".vgpr_count: 160, .max_flat_workgroup_size: 512, .args: [{{.offset: 0, .size: 8, .value_kind: "
        "by_value}}]}}\n";
    std::string text, metadata;
    for (size_t index = 0; index < snippets.size(); ++index) {
        text += fmt::format(fmt::runtime(kernel), index, snippets[index].body, snippets[index].directives);
        metadata += fmt::format(fmt::runtime(entry), index);
    }
    std::ranges::replace(text, ';', '\n');
    return assemble(
        fmt::format("{}.amdgpu_metadata\namdhsa.version: [1, 2]\namdhsa.kernels:\n{}.end_amdgpu_metadata\n",
                    text, metadata),
        target);
}

} // namespace roller::test
