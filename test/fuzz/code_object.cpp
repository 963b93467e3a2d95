// Any bytes are read and checked, or refused with an error for the user.
#include <roller/check.hpp>
#include <roller/error.hpp>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    try {
        roller::checkCodeObject(std::as_bytes(std::span(data, size)));
        return 0;
    } catch (const roller::RequestError&) {
        return 0;
    }
}
