// The device that a command works for: this machine's, or one that a file describes.
#pragma once

#include "cache/entry.h"
#include "tools/deploy/commands.h"

namespace kiln::tools {

/// Takes resolved options. Fails if `auto` finds no GPU, as a deployment must not pass on nothing.
/// `purpose` is a verb for that message.
Runtime open_for_deployment(const RuntimeOptions& options, std::string_view purpose = "cache");
/// Puts the op in the runtime's cache without taking device memory. Returns whether that took a compile.
/// `copy` is as for a Build.
bool build_into_cache(const Runtime& runtime, const Descriptor& descriptor,
                      cache::CachedProgram* copy = nullptr);

/// Resolved options that look only in the bundles named, if there are any.
RuntimeOptions options_for(const CommonArguments& common, const LookUpArguments& arguments);
/// The device in the fingerprint file, or else this machine's.
DeviceInfo device_for(const CommonArguments& common, const LookUpArguments& arguments);

}  // namespace kiln::tools
