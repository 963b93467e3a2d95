// The values of command-line options, read as people write them.
#pragma once

#include <roller/data_type.hpp>
#include <roller/error.hpp>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace roller::tool {

struct OptionRow {
    std::string name;     ///< without the dashes
    std::string fallback; ///< the default as a user would write it; empty if it depends on other options
    std::string help;
    bool isFlag = false; ///< it takes no value
};

/// A getter throws RequestError, naming the option, if its text is not of that kind.
class Options {
public:
    void set(const std::string& name, std::string text) { texts_[name].push_back(std::move(text)); }
    /// Sets each of `m=1,n=4096`, which must be among `rows`.
    void change(const std::string& list, const std::vector<OptionRow>& rows);
    /// Sets those that have a default and no value yet.
    void fillIn(const std::vector<OptionRow>& rows);
    bool has(const std::string& name) const { return texts_.contains(name); }

    /// The last that was given.
    const std::string& text(const std::string& name) const { return texts_.at(name).back(); }
    std::vector<std::string> all(const std::string& name) const {
        return has(name) ? texts_.at(name) : std::vector<std::string>();
    }
    /// `4096`, `0x1000`, `2^12`, `1e6` or `1_000_000`.
    uint64_t whole(const std::string& name, uint64_t limit) const;
    /// A whole number up to 2^48.
    int64_t size(const std::string& name) const;
    double real(const std::string& name) const;
    /// What `parse` makes of the text; its refusal is passed on with the option's name.
    template <class Parse>
    auto read(const std::string& name, const Parse& parse) const {
        try {
            return parse(text(name));
        } catch (const RequestError& error) {
            throw RequestError("--" + name + ": " + error.what());
        }
    }
    DataType type(const std::string& name) const;
    std::optional<DataType> optionalType(const std::string& name) const;
    /// `256x256x64`, with `x`, `X`, `×` or commas.
    std::array<int, 3> tile(const std::string& name) const;
    /// `2` for both, or `2x1`.
    std::array<int64_t, 2> pair(const std::string& name) const;
    /// Which of the words the text is, in any case.
    size_t choice(const std::string& name, const std::vector<std::string>& words) const;

private:
    std::map<std::string, std::vector<std::string>> texts_;
};

} // namespace roller::tool
