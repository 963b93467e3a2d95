// The whole public API.
#pragma once

#include <roller/check.hpp>
#include <roller/command.hpp>
#include <roller/command_kernel.hpp>
#include <roller/data_type.hpp>
#include <roller/device.hpp>
#include <roller/elements.hpp>
#include <roller/error.hpp>
#include <roller/interpreter.hpp>
#include <roller/kernels.hpp>
#include <roller/mx.hpp>
#include <roller/saved_kernel.hpp>
#include <roller/short_form.hpp>
#include <roller/simulator.hpp>
#include <roller/target.hpp>
#include <roller/timing.hpp>
#include <roller/tuning.hpp>
