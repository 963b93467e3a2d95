// What the command prints: named values, as aligned lines for people or as one JSON object.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace roller::tool {

class Report {
public:
    void text(std::string name, std::string_view value);
    void count(std::string name, uint64_t value);
    /// To three decimals.
    void figure(std::string name, double value);
    void list(std::string name, const std::vector<std::string>& values);
    /// For people, a column for each of `columns`; in JSON, all of each row.
    void table(std::string name, const std::vector<Report>& rows, const std::vector<std::string>& columns);
    /// Adds `passed`, which also decides the exit status.
    void verdict(bool passed);

    bool failed() const { return failed_; }
    std::string lines() const;
    std::string json() const;

private:
    struct Field {
        std::string name, json;
        std::vector<std::string> lines;
    };
    std::string cell(const std::string& name) const;
    std::string object() const;

    std::vector<Field> fields_;
    bool failed_ = false;
};

} // namespace roller::tool
