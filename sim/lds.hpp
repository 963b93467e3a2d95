// A workgroup's LDS, with its shadow of undefined bits. Every access is checked and counted here.
#pragma once

#include "sim/lds_banks.hpp"
#include "sim/races/lds_races.hpp"

namespace roller::sim {

struct Launch;

class Lds {
public:
    explicit Lds(const Launch& launch);

    void start(uint64_t garbageSeed);

    void read(Wave& wave, LdsAccess& access, LaneData& data);
    void write(Wave& wave, LdsAccess& access, const LaneData& data);

    /// Replaces each lane's value in turn with `update(lane, old)`, and returns the old values in `data`.
    void update(Wave& wave, LdsAccess& access, const std::function<Scalar(unsigned, const Scalar&)>& update,
                LaneData& data);

    /// The bits at `address` that are not known to be zero.
    uint8_t maybeSet(uint32_t address) const;

    void passBarrier(std::span<const Wave> waves) { races_.passBarrier(waves); }
    const std::vector<uint8_t>& contents() const { return bytes_; }

private:
    void admit(Wave& wave, LdsAccess& access, const LaneData* stored);
    void noteOrigin(uint32_t address, Origin origin);

    const bool tracksUndefined_;
    std::vector<uint8_t> bytes_, undefined_;
    std::vector<Origin> origins_; ///< by dword; empty while all are Origin::Lds
    LdsRaces races_;
    LdsCycleCache cycles_;
};

} // namespace roller::sim
