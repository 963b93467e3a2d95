// The target descriptions against tables that come from elsewhere.
#include "lib/targets/description.hpp"
#include "support/catch.hpp"
#include "support/hardware.hpp"

using namespace roller;
using namespace roller::test;
using enum MatrixInstruction::Axis;

namespace {

/// The name in the tables, which spell gfx90a's instructions as it does.
std::string tableNameOf(const MatrixInstruction& instruction, Target target, DataType operand) {
    std::string name(instruction.name);
    if (name.ends_with("f8f6f4"))
        return name + ".f" + std::to_string(bitsOf(operand));
    if (target == Target::Gfx90a && !name.ends_with("i8"))
        name.erase(name.rfind('_'), 1);
    return target == Target::Gfx90a && operand == DataType::BFloat16 ? name + "_1k" : name;
}

TableRow rowOf(const std::string& name, Target target) {
    for (const TableRow& row : hardwareTable("matrix-layouts/instructions.csv"))
        if (row.at("instruction") == name && (row.at("arch") == "cdna2") == (target == Target::Gfx90a))
            return row;
    FAIL(name << " is not in the table");
    return {};
}

/// How many of the table's rows for this matrix disagree with the fragment.
int mismatches(const std::vector<TableRow>& table, const std::string& matrix, const ir::Layout& fragment,
               int bits, int rowAxis, int columnAxis) {
    int wrong = 0, seen = 0;
    for (const TableRow& entry : table) {
        if (entry.at("matrix") != matrix)
            continue;
        const int lane = std::stoi(entry.at("lane"));
        const int element = (32 * std::stoi(entry.at("register")) + std::stoi(entry.at("bit_lo"))) / bits;
        const auto along = [&](int axis) {
            return fragment.offsetOf(element, axis) + fragment.threadOffsetOf(lane, axis);
        };
        wrong +=
            along(rowAxis) != std::stoi(entry.at("row")) || along(columnAxis) != std::stoi(entry.at("col"))
                ? 1
                : 0;
        ++seen;
    }
    return wrong + std::abs(seen - 64 * fragment.elementCount());
}

} // namespace

TEST_CASE("Matrix fragments and times are those of the hardware tables", "[targets]") {
    if (!haveHardwareData())
        return;
    const Target target = GENERATE(from_range(allTargets));
    for (const MatrixInstruction& instruction : describeTarget(target).matrixInstructions) {
        if (instruction.name.empty() ||
            (!instruction.scaledName.empty() && instruction.aType != instruction.bType))
            continue;
        const std::string name = tableNameOf(instruction, target, instruction.aType);
        CAPTURE(target, name);
        const TableRow row = rowOf(name, target);
        const bool isSlowerHere = target == Target::Gfx950 && instruction.aType == DataType::Double;
        CHECK(instruction.cycles == std::stoi(row.at("cycles")) * (isSlowerHere ? 2 : 1));
        const std::vector<TableRow> table =
            hardwareTable("matrix-layouts/" + row.at("arch") + "/" + name + ".csv");
        CHECK(mismatches(table, "A", instruction.a, bitsOf(instruction.aType), MatrixInstruction::row,
                         depth) == 0);
        CHECK(mismatches(table, "B", instruction.b, bitsOf(instruction.bType), depth, column) == 0);
        CHECK(mismatches(table, "D", instruction.sum, bitsOf(instruction.sumType), MatrixInstruction::row,
                         column) == 0);
        if (!instruction.scaledName.empty()) {
            CHECK(mismatches(table, "SA", instruction.aScales, 8, MatrixInstruction::row, depth) == 0);
            CHECK(mismatches(table, "SB", instruction.bScales, 8, depth, column) == 0);
        }
    }
}

TEST_CASE("LDS lane groups are those of the hardware tables", "[targets]") {
    if (!haveHardwareData())
        return;
    for (const TableRow& entry : hardwareTable("lds/lane-groups.csv")) {
        const std::string& name = entry.at("instruction");
        if (name.ends_with("b96")) // roller does not use it.
            continue;
        std::vector<int> lanes;
        std::istringstream text(entry.at("lanes"));
        char dash = 0;
        for (int first = 0, last = 0; text >> first >> dash >> last;)
            while (first <= last)
                lanes.push_back(first++);
        const LdsService& service =
            describeTarget(parseTarget(entry.at("target")))
                .ldsService(name.starts_with("ds_write"), std::stoi(name.substr(name.rfind('b') + 1)) / 8);
        CAPTURE(entry.at("target"), name, lanes);
        CHECK(service.banks == std::stoi(entry.at("banks")));
        CHECK(std::ranges::count(service.groups, lanes) == 1);
    }
}
