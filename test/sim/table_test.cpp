// The simulator against the hardware tables: matrix layouts and captures, transposing reads, LDS lane groups,
// and the modes that decide rounding at the ends of the range.
#include "kernels.hpp"

#include "isa/opcode.hpp"
#include "lib/formats/format.hpp"
#include "sim/lds_banks.hpp"
#include "support/catch.hpp"
#include "support/covered_opcodes.hpp"
#include "support/hardware.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <sstream>

namespace roller::test {
namespace {

/// Registers v8 to v55 of one wave. A kernel loads them, runs a body, and stores them again.
class RegisterFile {
public:
    static constexpr unsigned first = 8, count = 48;
    static constexpr unsigned a = 8, b = 16, c = 24, scales = 40;

    explicit RegisterFile(Simulator& simulator) : words_(simulator, size_t{count} * 64, 0) {}

    static Snippet around(const std::string& body, const std::string& directives = {}) {
        std::string loads, stores;
        for (unsigned index = 0; index < count; index += 4) {
            const std::string registers = fmt::format("v[{}:{}]", first + index, first + index + 3);
            loads += fmt::format("global_load_dwordx4 {}, v2, s[4:5] offset:{}; ", registers, 4 * index);
            stores += fmt::format("global_store_dwordx4 v2, {}, s[4:5] offset:{}; ", registers, 4 * index);
        }
        return {fmt::format("v_mul_u32_u24 v2, {}, v1; {}s_waitcnt vmcnt(0); {}; s_nop 15; s_nop 15; {}",
                            count, loads, body, stores),
                directives};
    }

    void set(unsigned lane, unsigned reg, unsigned offset, unsigned bits, uint64_t value) {
        for (unsigned bit = 0, at = offset; bit < bits; ++bit, ++at) {
            uint32_t& word = words_[lane * count + reg - first + at / 32];
            word = (word & ~(1U << at % 32)) | (value >> bit & 1) << at % 32;
        }
    }

    uint64_t get(unsigned lane, unsigned reg, unsigned offset = 0, unsigned bits = 32) const {
        uint64_t value = 0;
        for (unsigned bit = 0, at = offset; bit < bits; ++bit, ++at)
            value |= uint64_t{words_[lane * count + reg - first + at / 32] >> at % 32 & 1} << bit;
        return value;
    }

    void run(Module& module, size_t kernel) {
        launch(module, fmt::format("k{}", kernel), {{1, 1, 1}, {64, 1, 1}}, words_.data());
    }

private:
    DeviceArray<uint32_t> words_;
};

struct Place {
    unsigned row, column, lane, offset;
};
using Layout = std::map<std::string, std::vector<Place>>;

const Layout& layoutOf(const std::string& file) {
    static std::map<std::string, Layout> layouts;
    const auto [entry, isNew] = layouts.try_emplace(file);
    for (const TableRow& row :
         isNew ? hardwareTable("matrix-layouts/" + file + ".csv") : std::vector<TableRow>{}) {
        const auto number = [&](const char* column) {
            return static_cast<unsigned>(std::stoi(row.at(column)));
        };
        entry->second[row.at("matrix")].push_back(
            {number("row"), number("col"), number("lane"), 32 * number("register") + number("bit_lo")});
    }
    return entry->second;
}

uint64_t encode(DataType type, double value) {
    return isFloat(type) ? encodeFloat(formatOf(type), value, Overflow::Saturate)
                         : static_cast<int64_t>(value);
}

struct Product {
    std::string text;
    std::array<std::string, 2> files;
    std::array<DataType, 3> types; ///< of A, B and D
    int scaleSpread = 0;           ///< how far the scales of A and B are from 1, in opposite directions
};

std::string operandsOf(const std::string& a, const std::string& b, const std::string& d) {
    const auto run = [](unsigned first, const std::string& count) {
        return fmt::format("v[{}:{}]", first, first + std::stoi(count) - 1);
    };
    return fmt::format("{0}, {1}, {2}, {0}", run(RegisterFile::c, d), run(RegisterFile::a, a),
                       run(RegisterFile::b, b));
}

void addMixedProducts(const TableRow& row, std::vector<Product>& products) {
    const std::array types{DataType::FP8, DataType::BF8, DataType::FP6, DataType::BF6, DataType::FP4};
    const std::string name = row.at("instruction").substr(0, row.at("instruction").find('.'));
    for (unsigned pair = 0; pair < 25; pair += name.find("32x32") == std::string::npos ? 1 : 4) {
        const unsigned a = pair / 5, b = pair % 5;
        const std::string bitsA = std::to_string(bitsOf(types[a])), bitsB = std::to_string(bitsOf(types[b]));
        const std::string operands = operandsOf(bitsA, bitsB, row.at("d_regs"));
        const bool scaled = pair % 6 != 0;
        products.push_back(
            {scaled
                 ? fmt::format("v_mfma_scale{} {}, v40, v41 op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:{} blgp:{}",
                               name.substr(6), operands, a, b)
                 : fmt::format("{} {} cbsz:{} blgp:{}", name, operands, a, b),
             {fmt::format("cdna4/{}.f{}", name, bitsA), fmt::format("cdna4/{}.f{}", name, bitsB)},
             {types[a], types[b], DataType::Float},
             !scaled         ? 0
             : pair % 5 == 2 ? 126
                             : 1});
    }
}

std::vector<Product> productsOn(Target target) {
    const bool fnuz = target == Target::Gfx942;
    const std::map<std::string, DataType> types{{"fp64", DataType::Double},
                                                {"fp32", DataType::Float},
                                                {"xf32", DataType::Float},
                                                {"fp16", DataType::Half},
                                                {"bf16", DataType::BFloat16},
                                                {"int8", DataType::Int8},
                                                {"int32", DataType::Int32},
                                                {"amd_fp8", fnuz ? DataType::FP8Fnuz : DataType::FP8},
                                                {"amd_bf8", fnuz ? DataType::BF8Fnuz : DataType::BF8}};
    std::vector<Product> products;
    for (const TableRow& row : hardwareTable("matrix-layouts/instructions.csv")) {
        const std::string &arch = row.at("arch"), &name = row.at("instruction"), &type = row.at("a_type");
        if (target == Target::Gfx90a ? arch != "cdna2"
            : fnuz                   ? arch != "cdna3"
                                     : (arch != "cdna3" && arch != "cdna4") || type == "xf32")
            continue;
        const std::string file = fmt::format("{}/{}", arch, name);
        if (type == "f8")
            addMixedProducts(row, products);
        else if (types.contains(type))
            products.push_back({name + " " + operandsOf(row.at("a_regs"), row.at("b_regs"), row.at("d_regs")),
                                {file, file},
                                {types.at(type), types.at(row.at("b_type")), types.at(row.at("d_type"))}});
    }
    return products;
}

/// On small integers, where every order of summing agrees.
bool multipliesRightly(const Product& product, RegisterFile& registers, Module& module, size_t kernel) {
    std::mt19937 random(kernel);
    std::array<std::vector<double>, 2> values; // 128 for each row of A or column of B
    for (unsigned side = 0; side < 2; ++side) {
        const Layout& layout = layoutOf(product.files[side]);
        const auto at = [&](const Place& place, unsigned width) {
            return side == 0 ? place.row * 128 + place.column * width
                             : place.column * 128 + place.row * width;
        };
        values[side].resize(size_t{32} * 128);
        for (const Place& place : layout.at(side == 0 ? "A" : "B")) {
            const double value = values[side][at(place, 1)] = static_cast<int>(random() % 9) - 4;
            registers.set(place.lane, side == 0 ? RegisterFile::a : RegisterFile::b, place.offset,
                          bitsOf(product.types[side]), encode(product.types[side], value));
        }
        for (const Place& place :
             product.scaleSpread != 0 ? layout.at(side == 0 ? "SA" : "SB") : std::vector<Place>{}) {
            const int exponent =
                (side == 0 ? product.scaleSpread : -product.scaleSpread) + static_cast<int>(random() % 3) - 1;
            registers.set(place.lane, RegisterFile::scales + side, 8 + 8 * side, 8, 127 + exponent);
            for (unsigned k = 0; k < 32; ++k)
                values[side][at(place, 32) + k] *= std::ldexp(1, exponent);
        }
    }
    const DataType type = product.types[2];
    const std::vector<Place>& results = layoutOf(product.files[0]).at("D");
    for (const Place& place : results)
        registers.set(place.lane, RegisterFile::c, place.offset, bitsOf(type),
                      encode(type, place.row * 32 + place.column));
    registers.run(module, kernel);
    return std::ranges::all_of(results, [&](const Place& place) {
        const double *row = &values[0][size_t{place.row} * 128],
                     *column = &values[1][size_t{place.column} * 128];
        const double sum = std::inner_product(row, row + 128, column, place.row * 32.0 + place.column);
        return registers.get(place.lane, RegisterFile::c, place.offset, bitsOf(type)) ==
               (encode(type, sum) & sim::lowBits(bitsOf(type)));
    });
}

void checkMatrixInstructions(Simulator& simulator) {
    const std::vector<Product> products = productsOn(simulator.target());
    std::vector<Snippet> snippets;
    snippets.reserve(products.size());
    for (const Product& product : products)
        snippets.push_back(RegisterFile::around(product.text));
    const auto module = load(simulator, assembleSnippets(snippets, simulator.target()));
    RegisterFile registers(simulator);
    for (const bool exact : {false, true}) {
        simulator.setOptions({.exactMatrixArithmetic = exact});
        for (size_t kernel = 0; kernel < products.size(); ++kernel) {
            INFO(toString(simulator.target()) << ' ' << products[kernel].text << (exact ? ", exact" : ""));
            CHECK(multipliesRightly(products[kernel], registers, *module, kernel));
        }
    }
}

void checkTransposingReads(Simulator& simulator) {
    const std::vector<std::string> names{"ds_read_b64_tr_b16", "ds_read_b64_tr_b8", "ds_read_b64_tr_b4",
                                         "ds_read_b96_tr_b6"};
    std::vector<Snippet> snippets;
    snippets.reserve(names.size());
    for (const std::string& name : names)
        snippets.push_back(
            RegisterFile::around(fmt::format("v_xor_b32 v3, 5, v0; v_lshlrev_b32 v3, 4, v3; ds_write_b128 "
                                             "v3, v[8:11]; {} v[24:{}], v3; s_waitcnt lgkmcnt(0)",
                                             name, name.ends_with("b6") ? 26 : 25)));
    const auto module = load(simulator, assembleSnippets(snippets, simulator.target()));
    RegisterFile registers(simulator);
    std::mt19937 random(1);
    for (unsigned word = 0; word < 64 * 4; ++word)
        registers.set(word / 4, RegisterFile::a + word % 4, 0, 32, random());
    std::string current;
    size_t wrong = 0;
    for (const TableRow& row : hardwareTable("lds/gfx950-transpose-reads.csv")) {
        if (std::exchange(current, row.at("instruction")) != row.at("instruction"))
            registers.run(*module, std::ranges::find(names, current) - names.begin());
        const auto element = [&](const std::string& side, unsigned reg, unsigned group) {
            const unsigned bits = std::stoi(row.at("element_bits"));
            return registers.get(group + std::stoi(row.at(side + "_lane")), reg,
                                 bits * std::stoi(row.at(side + "_element")), bits);
        };
        for (unsigned group = 0; group < 64; group += 16)
            wrong += element("dst", RegisterFile::c, group) != element("src", RegisterFile::a, group) ? 1 : 0;
    }
    CHECK(wrong == 0);
}

uint64_t laneSet(const std::string& ranges) {
    std::istringstream text(ranges);
    uint64_t lanes = 0;
    char dash = 0;
    for (unsigned first = 0, last = 0; text >> first >> dash >> last;)
        lanes |= sim::lowBits(last + 1) & ~sim::lowBits(first);
    return lanes;
}

} // namespace

TEST_CASE("matrix instructions and transposing reads follow the layout tables") {
    if (!haveHardwareData())
        return;
    SimulatorCounters counters;
    for (const Target target : allTargets) {
        const auto simulator = makeSimulator(target);
        checkMatrixInstructions(*simulator);
        if (target == Target::Gfx950)
            checkTransposingReads(*simulator);
        counters += simulator->counters();
    }
    CHECK_THAT(missingFrom(counters, opcodesOfTables()), Catch::Matchers::Equals(""));
}

TEST_CASE("exact matrix arithmetic reproduces the MI300X captures") {
    if (!haveHardwareData())
        return;
    const auto simulator = makeSimulator(Target::Gfx942, {.exactMatrixArithmetic = true});
    const std::string operands = " " + operandsOf("2", "2", "16");
    const auto module =
        load(*simulator, assembleSnippets({RegisterFile::around("v_mfma_f32_32x32x8_f16" + operands),
                                           RegisterFile::around("v_mfma_f32_32x32x8_bf16" + operands)},
                                          Target::Gfx942));
    const auto captures = hardwareTable("captures/mi300x-mfma-dot.csv");
    REQUIRE(captures.size() == 20);
    for (const TableRow& capture : captures) {
        const bool isBf16 = capture.at("instruction").ends_with("bf16");
        RegisterFile registers(*simulator);
        for (const auto& [column, reg] :
             {std::pair("a_f32_bits", RegisterFile::a), std::pair("b_f32_bits", RegisterFile::b)}) {
            std::istringstream text(capture.at(column));
            for (uint32_t k = 0, bits = 0; text >> std::hex >> bits; ++k)
                registers.set(k / 4 * 32, reg, k % 4 * 16, 16,
                              encodeFloat(formatOf(isBf16 ? DataType::BFloat16 : DataType::Half),
                                          std::bit_cast<float>(bits), Overflow::NonSaturate));
        }
        registers.set(0, RegisterFile::c, 0, 32, std::stoul(capture.at("c_f32_bits"), nullptr, 16));
        registers.run(*module, isBf16 ? 1 : 0);
        CHECK(fmt::format("{:08x}", registers.get(0, RegisterFile::c)) == capture.at("d_f32_bits"));
    }
}

TEST_CASE("LDS lane groups are the table's") {
    if (!haveHardwareData())
        return;
    for (const TableRow& row : hardwareTable("lds/lane-groups.csv")) {
        const isa::OpcodeInfo& opcode = isa::info(isa::findOpcode(row.at("instruction")).value());
        const sim::LaneGroups groups =
            sim::laneGroupsOf(parseTarget(row.at("target")), opcode.has(isa::Store), opcode.accessBytes);
        INFO(row.at("target") << ' ' << opcode.name);
        CHECK(groups.banks == std::stoul(row.at("banks")));
        CHECK(groups.groups[std::stoul(row.at("group"))] == laneSet(row.at("lanes")));
    }
}

TEST_CASE("LDS cycles equal a direct count of dwords in each bank") {
    std::mt19937_64 random(1);
    std::array<sim::LdsCycleCache, 3> caches;
    for (unsigned trial = 0; trial < 400; ++trial) {
        const unsigned size = std::array{1, 2, 4, 8, 12, 16}[trial % 6],
                       step = trial % 5 == 0 ? 1 : std::bit_ceil(size);
        const size_t target = random() % 3;
        const bool writes = random() % 2 == 0;
        const sim::LaneGroups groups = sim::laneGroupsOf(allTargets[target], writes, size);
        const uint64_t active = trial % 4 == 0 ? random() : sim::allLanes,
                       pitch = random() % 3 * 8 + random() % 2,
                       period = trial % 3 == 0 ? 1 + random() % 64 : 16;
        sim::Lanes addresses;
        for (unsigned lane = 0; lane < 64; ++lane)
            addresses[lane] = (lane % period * pitch + lane / 16 + trial) * step;
        size_t cycles = 0;
        for (const uint64_t group : groups.groups) {
            std::map<unsigned, std::set<unsigned>> banks;
            size_t deepest = 0;
            sim::forEachLane(group & active, [&](unsigned lane) {
                for (unsigned byte = addresses[lane]; byte < addresses[lane] + size; ++byte) {
                    banks[byte / 4 % groups.banks].insert(byte / 4);
                    deepest = std::max(deepest, banks[byte / 4 % groups.banks].size());
                }
            });
            cycles += deepest;
        }
        REQUIRE(caches[target].cycles(allTargets[target], writes, addresses, active, size).total == cycles);
    }
}

TEST_CASE("a d16 load zeroes the other half, as with SRAM-ECC") {
    const std::vector<std::tuple<std::string, std::string, uint32_t>> types{
        {"ubyte", "u8", 0x89}, {"sbyte", "i8", 0xFF89}, {"short", "u16", 0xAB89}};
    std::vector<Snippet> snippets;
    std::vector<uint32_t> results;
    for (const auto& [type, ldsType, value] : types) {
        for (const std::string half : {"", "_hi"}) {
            for (const std::string& load :
                 {fmt::format("global_load_{}_d16{} v24, v2, s[4:5]", type, half),
                  fmt::format("buffer_load_{}_d16{} v24, off, s[8:11], 0", type, half),
                  fmt::format("ds_write_b32 v1, v8; ds_read_{}_d16{} v24, v1", ldsType, half)}) {
                snippets.push_back(RegisterFile::around("v_mov_b32 v24, -1; " + load + "; s_waitcnt 0"));
                results.push_back(half.empty() ? value : value << 16);
            }
        }
    }
    const auto simulator = makeSimulator(Target::Gfx942);
    const auto module = load(*simulator, assembleSnippets(snippets, Target::Gfx942));
    RegisterFile registers(*simulator);
    registers.set(0, RegisterFile::a, 0, 32, 0xEFCDAB89);
    for (size_t kernel = 0; kernel < snippets.size(); ++kernel) {
        registers.run(*module, kernel);
        CHECK(registers.get(0, RegisterFile::c) == results[kernel]);
    }
    CHECK_THAT(missingFrom(simulator->counters(), opcodesOfFacts()), Catch::Matchers::Equals(""));
}

TEST_CASE("results at the ends of the range follow the modes") {
    struct Example {
        Target target;
        std::string body, directives;
        uint32_t a, b, result;
    };
    using enum Target;
    const std::string keep32 = ".amdhsa_float_denorm_mode_32 3", overflow = ".amdhsa_fp16_overflow 1";
    const std::string product = "v_mul_f32 v24, v8, v16", toHalf = "v_cvt_f16_f32 v24, v8",
                      toFp8 = "v_cvt_pk_fp8_f32 v24, v8, v16";
    const std::string halves = "v_mfma_f32_16x16x16f16 v[24:27], v[8:9], v[16:17], 0",
                      singles = "v_mfma_f32_16x16x4f32 v[24:27], v8, v16, 0";
    const std::string bytes =
        "v_mov_b32 v24, 0x7FFFFFFF; s_nop 1; v_mfma_i32_16x16x32_i8 v[24:27], v[8:9], v[16:17], v[24:27]";
    const uint32_t million = 0x49742400, infinity = 0x7F800000;
    const std::vector<Example> examples{
        {Gfx942, product, keep32, 0x00400000, 0x40000000, 0x00800000},
        {Gfx942, product, ".amdhsa_float_denorm_mode_32 2", 0x00400000, 0x40000000, 0},
        {Gfx942, product, ".amdhsa_float_denorm_mode_32 2", 0x80800000, 0x3F000000, 0x80400000},
        {Gfx942, product, ".amdhsa_float_denorm_mode_32 1", 0x80800000, 0x3F000000, 0x80000000},
        {Gfx942, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; " + product, keep32, 0x00400000, 0x40000000,
         0},
        {Gfx942, "v_add_f16 v24, v8, v16", ".amdhsa_float_denorm_mode_16_64 0", 1, 1, 0},
        {Gfx942, "v_max_f32 v24, v8, v16", "", 0x7F800001, 0x3F800000, 0x7FC00001},
        {Gfx942, "v_max_f32 v24, v8, v16", ".amdhsa_ieee_mode 0", 0x7F800001, 0x3F800000, 0x3F800000},
        {Gfx942, product + " mul:2", ".amdhsa_ieee_mode 0", 0x3F800000, 0x3F800000, 0x40000000},
        {Gfx942, product + " mul:2", "", 0x3F800000, 0x3F800000, 0x3F800000},
        {Gfx942, toHalf, "", million, 0, 0x7C00},
        {Gfx942, toHalf, overflow, million, 0, 0x7BFF},
        {Gfx942, toHalf, overflow, infinity, 0, 0x7C00},
        {Gfx942, toFp8, "", million, infinity, 0x8080},
        {Gfx942, toFp8, overflow, million, infinity, 0x7F7F},
        {Gfx950, toFp8, "", million, infinity, 0x7F7F},
        {Gfx950, toFp8, overflow, million, infinity, 0x7E7E},
        {Gfx950, "v_cvt_pk_bf8_f32 v24, v8, v16", "", million, 0, 0x7C},
        {Gfx950, "v_cvt_scalef32_f32_fp8 v24, v8, v16", "", 0x40, 0, 0x00800000}, // 2 * 2^-127
        {Gfx942, "s_set_gpr_idx_on 8, gpr_idx(SRC0); v_mov_b32 v24, v8; s_set_gpr_idx_off", "", 1, 2, 2},
        {Gfx942, singles, "", 0x7F000000, million, infinity},
        {Gfx942, singles, overflow + "; " + keep32, 0x7F000000, million, 0x7F7FFFFF},
        {Gfx942, singles, overflow + "; " + keep32, infinity, million, infinity},
        {Gfx942, bytes, "", 1, 2, 0x80000001},
        {Gfx942, bytes, overflow, 1, 2, 0x7FFFFFFF},
        {Gfx90a, halves, "", 1, 0x3C00, 0},
        {Gfx942, halves, "", 1, 0x3C00, 0x33800000},
        {Gfx942, singles, keep32, 1, 0x3F800000, 1},
        {Gfx942, singles, "", 1, 0x3F800000, 0},
        {Gfx942, "v_mfma_f32_16x16x8_xf32 v[24:27], v[8:9], v[16:17], 0", "", 0x3F803FFF, 0x3F800000,
         0x3F802000},
    };
    for (const Target target : allTargets) {
        std::vector<Example> chosen;
        std::ranges::copy_if(examples, std::back_inserter(chosen),
                             [&](const Example& example) { return example.target == target; });
        std::vector<Snippet> snippets;
        snippets.reserve(chosen.size());
        for (const Example& example : chosen)
            snippets.push_back(RegisterFile::around(example.body, example.directives));
        const auto simulator = makeSimulator(target);
        const auto module = load(*simulator, assembleSnippets(snippets, target));
        for (size_t kernel = 0; kernel < chosen.size(); ++kernel) {
            RegisterFile registers(*simulator);
            registers.set(0, RegisterFile::a, 0, 32, chosen[kernel].a);
            registers.set(0, RegisterFile::b, 0, 32, chosen[kernel].b);
            registers.run(*module, kernel);
            INFO(toString(target) << ' ' << chosen[kernel].body << ' ' << chosen[kernel].directives);
            CHECK(registers.get(0, RegisterFile::c) == chosen[kernel].result);
        }
    }
}

} // namespace roller::test
