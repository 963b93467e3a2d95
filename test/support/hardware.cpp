#include "support/hardware.hpp"

#include "support/catch.hpp"

#include <boost/tokenizer.hpp>

#include <fstream>

namespace roller::test {

bool haveHardwareData() {
    if (!std::string_view(ROLLER_HARDWARE_DATA).empty())
        return true;
#if ROLLER_CATCH_VERSION >= 3
    SKIP("configure with -DROLLER_HARDWARE_DATA=FOLDER to run this test");
#else
    WARN("skipped: configure with -DROLLER_HARDWARE_DATA=FOLDER to run this test");
#endif
    return false;
}

std::vector<TableRow> hardwareTable(const std::string& relativePath) {
    std::ifstream file(std::string(ROLLER_HARDWARE_DATA) + "/" + relativePath);
    if (!file)
        FAIL("cannot read " << relativePath << " under " << ROLLER_HARDWARE_DATA);

    std::vector<std::string> columns;
    std::vector<TableRow> rows;
    for (std::string line; std::getline(file >> std::ws, line);) {
        if (line.ends_with('\r'))
            line.pop_back();
        const boost::tokenizer<boost::escaped_list_separator<char>> cells(line);
        if (columns.empty()) {
            columns.assign(cells.begin(), cells.end());
            continue;
        }
        TableRow& row = rows.emplace_back();
        for (const std::string& cell : cells)
            row.emplace(columns.at(row.size()), cell);
    }
    return rows;
}

} // namespace roller::test
