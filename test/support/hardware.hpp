// The tables of hardware facts that ROLLER_HARDWARE_DATA points to.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace roller::test {

using TableRow = std::map<std::string, std::string>;

/// False, after reporting a skip, when the build has no hardware data: `if (!haveHardwareData()) return;`
bool haveHardwareData();

/// A CSV file such as `hazards/llvm22-mfma.csv`, each row keyed by column name.
std::vector<TableRow> hardwareTable(const std::string& relativePath);

} // namespace roller::test
