#include "options.hpp"

#include "lib/fail.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <sstream>

namespace roller::tool {
namespace {

template <class T, class... Base>
std::optional<T> parse(std::string_view text, Base... base) {
    if (text.starts_with('+'))
        text.remove_prefix(1);
    T value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> parseWhole(std::string text) {
    std::erase(text, '_');
    if (text.starts_with("0x") || text.starts_with("0X"))
        return parse<uint64_t>(text.substr(2), 16);
    if (text.starts_with("2^")) {
        const auto exponent = parse<unsigned>(text.substr(2));
        return exponent && *exponent < 64 ? std::optional(uint64_t{1} << *exponent) : std::nullopt;
    }
    if (const auto plain = parse<uint64_t>(text))
        return plain;
    const double value = parse<double>(text).value_or(-1);
    const bool exact = value >= 0 && value <= 0x1p53 && value == std::trunc(value);
    return exact ? std::optional(static_cast<uint64_t>(value)) : std::nullopt;
}

} // namespace

void Options::change(const std::string& list, const std::vector<OptionRow>& rows) {
    std::istringstream words(boost::replace_all_copy(list, ",", " "));
    for (std::string word; words >> word;) {
        const size_t equals = word.find('=');
        const std::string name = boost::to_lower_copy(word.substr(0, equals));
        if (equals == std::string::npos || std::ranges::count(rows, name, &OptionRow::name) == 0)
            fail<RequestError>("'{}' is not one of the kernel's options with a value, such as {}={}", word,
                               rows[0].name, rows[0].fallback);
        set(name, word.substr(equals + 1));
    }
}

void Options::fillIn(const std::vector<OptionRow>& rows) {
    for (const OptionRow& row : rows)
        if (!row.fallback.empty() && !has(row.name))
            set(row.name, row.fallback);
}

uint64_t Options::whole(const std::string& name, uint64_t limit) const {
    const std::optional<uint64_t> value = parseWhole(text(name));
    if (!value || *value > limit)
        fail<RequestError>("--{} takes a whole number from 0 to {}, not '{}'", name, limit, text(name));
    return *value;
}

int64_t Options::size(const std::string& name) const {
    return static_cast<int64_t>(whole(name, uint64_t{1} << 48));
}

double Options::real(const std::string& name) const {
    const std::optional<double> value = parse<double>(text(name));
    if (!value || !std::isfinite(*value))
        fail<RequestError>("--{} takes a finite number, not '{}'", name, text(name));
    return *value;
}

DataType Options::type(const std::string& name) const {
    return read(name, parseDataType);
}

std::optional<DataType> Options::optionalType(const std::string& name) const {
    return has(name) ? std::optional(type(name)) : std::nullopt;
}

std::array<int, 3> Options::tile(const std::string& name) const {
    std::string list = text(name) + 'x';
    std::erase(list, ' ');
    for (const char* separator : {"X", "×", ","})
        boost::replace_all(list, separator, "x");

    std::array<int, 3> sizes{};
    for (int& size : sizes) {
        const size_t end = list.find('x');
        size = parse<int>(list.substr(0, end)).value_or(0);
        list.erase(0, end + 1);
    }
    if (!list.empty() || std::ranges::min(sizes) <= 0)
        fail<RequestError>("--{} takes three positive sizes such as 256x256x64, not '{}'", name, text(name));
    return sizes;
}

std::array<int64_t, 2> Options::pair(const std::string& name) const {
    const std::string list = boost::replace_all_copy(text(name), "×", "x");
    const size_t cut = list.find_first_of("xX,");
    const auto first = parse<uint32_t>(list.substr(0, cut));
    const auto second = cut == std::string::npos ? first : parse<uint32_t>(list.substr(cut + 1));
    if (!first || !second)
        fail<RequestError>(
            "--{} takes a whole number, or one for the height and one for the width as in 2x1, not '{}'",
            name, text(name));
    return {*first, *second};
}

size_t Options::choice(const std::string& name, const std::vector<std::string>& words) const {
    const auto found = std::ranges::find(words, boost::to_lower_copy(text(name)));
    if (found == words.end())
        fail<RequestError>("--{} takes {} or {}, not '{}'", name,
                           fmt::join(words.begin(), words.end() - 1, ", "), words.back(), text(name));
    return found - words.begin();
}

} // namespace roller::tool
