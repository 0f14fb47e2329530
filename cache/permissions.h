// Cached binaries are code, and checksums do not stop a forger, so local files are trusted by their
// permissions. Write access for a group is the owner's choice.
#pragma once

#include <filesystem>

namespace kiln::cache {

/// Where an absolute path leads, even if nothing is there yet.
std::filesystem::path real_path(std::filesystem::path file);

/// Throws CacheError unless the file is absent or regular, and neither it nor its folder is open to
/// everyone's writes. A sticky folder such as /tmp may be, if the file belongs to this user or to root. So
/// must any folder on the path that lies in an open one.
void require_trusted(const std::filesystem::path& file);

/// Creates what is missing of a folder, never writable by others.
void create_folder(const std::filesystem::path& folder, bool is_private);

}  // namespace kiln::cache
