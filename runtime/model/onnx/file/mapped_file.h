#pragma once

#include <filesystem>

#include "runtime/model/bytes.h"

namespace kiln::importer {

/// The whole of a regular file. Its pages are read when they are first touched.
Bytes map_file(const std::filesystem::path& path);

/// A part of a mapped file, whose pages leave the process's memory when its last copy goes.
Bytes transient_part(const Bytes& file, std::string_view part);

}  // namespace kiln::importer
