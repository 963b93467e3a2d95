// What the subcommands do. Each adds to the report as it goes, so that an error keeps what was known by then.
#pragma once

#include "job.hpp"
#include "report.hpp"

#include <roller/command_kernel.hpp>

namespace roller::tool {

/// Reads `target`, `output` and `also`.
void compile(const std::string& name, const Job& job, const Options& options, Report& report);
/// Reads `target`, `seed`, `save` and `load`.
void run(const std::string& name, const Job& job, const Options& options, Report& report);
/// Reads `target`, `trials` and `seconds`. Progress goes to standard error.
void tune(const std::string& name, const Job& job, const Options& options, Report& report);
void check(const std::string& file, Report& report);
/// Reads `target`, `seed` and `only`. Progress goes to standard error.
void selfTest(const Options& options, Report& report);

/// The device for `target`, or the default one.
std::shared_ptr<Device> chosenDevice(const Options& options);

/// Builds the job's variant without allocating its tensors, and reports the plan and how long that took.
CompiledKernel prepare(CommandKernel& kernel, const Job& job, const Context& context, Report& report);
/// Reports the job's modelled time on the target's largest card. Reads `stalls`.
void modelTime(const std::string& name, const Job& job, Target target, const Options& options,
               Report& report);

} // namespace roller::tool
