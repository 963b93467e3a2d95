// Running other programs from tests, and giving them a folder to work in.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace roller::test {

struct ProgramResult {
    int status = 0; ///< the exit status, or 128 plus the signal that ended the program
    std::string out, err;
};

/// Runs `words[0]` from PATH, with no shell and no input. To set variables, start with `env`.
ProgramResult runProgram(const std::vector<std::string>& words);

std::string readText(const std::filesystem::path& file);

/// A new, empty folder, removed with all that it holds.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    const std::filesystem::path& path() const { return path_; }
    std::string operator/(const std::string& name) const { return path_ / name; }

private:
    std::filesystem::path path_;
};

} // namespace roller::test
