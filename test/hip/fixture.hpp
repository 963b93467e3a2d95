// A fresh stand-in HIP for each test, and what a user's program would do with HIP itself.
#pragma once

#include "runtime/hip/device.hpp"
#include "stand_in/control.hpp"
#include "support/catch.hpp"

#include <algorithm>

namespace roller::test {

inline standIn::Version eachSupportedVersion() {
    return GENERATE(standIn::Rocm57, standIn::Rocm62, standIn::Rocm70);
}

/// Make it first in a test: when it goes, nothing may have been done that real HIP would not survive.
class Hip {
public:
    explicit Hip(standIn::Version version,
                 const std::vector<std::string>& gpus = {"gfx942:sramecc+:xnack-"}) {
        standIn::reset(version, gpus);
        library = std::make_shared<hip::Library>();
    }
    Hip(const Hip&) = delete;
    ~Hip() { // NOLINT(bugprone-exception-escape): CHECK reports, and does not throw
        CHECK(standIn::census().violations.empty());
    }

    std::shared_ptr<Device> device(int ordinal = 0) const { return hip::openDevice(library, ordinal); }

    std::shared_ptr<hip::Library> library;
};

inline hipStream_t makeStream(unsigned flags = hipStreamNonBlocking) {
    hipStream_t stream{};
    REQUIRE(hipStreamCreateWithFlags(&stream, flags) == hipSuccess);
    return stream;
}

/// What `work` puts on the stream, as a graph. Fails if `work` ruins the capture.
template <class Work>
hipGraphExec_t capture(hipStream_t stream, const Work& work) {
    REQUIRE(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) == hipSuccess);
    work();
    hipGraph_t graph{};
    REQUIRE(hipStreamEndCapture(stream, &graph) == hipSuccess);
    hipGraphExec_t executable{};
    REQUIRE(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0) == hipSuccess);
    return executable;
}

inline void replay(hipGraphExec_t graph, hipStream_t stream) {
    REQUIRE(hipGraphLaunch(graph, stream) == hipSuccess);
    REQUIRE(hipStreamSynchronize(stream) == hipSuccess);
}

/// The HIP functions that `work` calls.
template <class Work>
std::vector<std::string> callsOf(const Work& work) {
    const size_t before = standIn::census().calls.size();
    work();
    const std::vector<std::string> calls = standIn::census().calls;
    return {calls.begin() + before, calls.end()};
}

} // namespace roller::test
