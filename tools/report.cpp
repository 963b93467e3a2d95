#include "report.hpp"

#include <boost/locale/encoding_utf.hpp>
#include <fmt/core.h>

#include <algorithm>

namespace roller::tool {
namespace {

/// JSON is Unicode, so bytes that are not UTF-8 are dropped.
std::string quote(std::string_view text) {
    std::string result = "\"";
    for (const char c : boost::locale::conv::utf_to_utf<char>(text.data(), text.data() + text.size())) {
        if (c == '"' || c == '\\')
            result += '\\';
        if (static_cast<unsigned char>(c) < ' ')
            result += fmt::format("\\u{:04x}", static_cast<int>(c));
        else
            result += c;
    }
    return result + '"';
}

} // namespace

void Report::text(std::string name, std::string_view value) {
    fields_.push_back({std::move(name), quote(value), {std::string(value)}});
}

void Report::count(std::string name, uint64_t value) {
    fields_.push_back({std::move(name), std::to_string(value), {std::to_string(value)}});
}

void Report::figure(std::string name, double value) {
    const std::string digits = fmt::format("{:.3f}", value);
    fields_.push_back({std::move(name), digits, {digits}});
}

void Report::list(std::string name, const std::vector<std::string>& values) {
    std::string items;
    for (const std::string& value : values)
        items += (items.empty() ? "" : ", ") + quote(value);
    fields_.push_back({std::move(name), "[" + items + "]", values});
}

void Report::table(std::string name, const std::vector<Report>& rows,
                   const std::vector<std::string>& columns) {
    std::vector<std::string> lines(1 + rows.size());
    for (const std::string& column : columns) {
        const size_t width = &column == &columns.back() ? 0 : column.size() + 2;
        for (size_t at = 0; at < lines.size(); ++at)
            lines[at] += fmt::format("{:<{}}", at == 0 ? column : rows[at - 1].cell(column), width);
    }
    std::string items;
    for (const Report& row : rows)
        items += (items.empty() ? "" : ", ") + row.object();
    fields_.push_back({std::move(name), "[" + items + "]", std::move(lines)});
}

std::string Report::cell(const std::string& name) const {
    const auto field = std::ranges::find(fields_, name, &Field::name);
    return field == fields_.end() || field->lines.empty() ? "-" : field->lines[0];
}

void Report::verdict(bool passed) {
    failed_ = !passed;
    fields_.push_back({"passed", passed ? "true" : "false", {passed ? "yes" : "no"}});
}

std::string Report::lines() const {
    std::string result;
    for (const Field& field : fields_)
        for (const std::string& line : field.lines)
            result += fmt::format("{:<15} {}\n", field.name, line);
    return result;
}

std::string Report::json() const {
    return object() + '\n';
}

std::string Report::object() const {
    std::string members;
    for (const Field& field : fields_)
        members += fmt::format("{}{}: {}", members.empty() ? "" : ", ", quote(field.name), field.json);
    return "{" + members + "}";
}

} // namespace roller::tool
