#pragma once

namespace kiln::tools {

/// SIGINT, SIGTERM and SIGHUP still end the process, but no longer leave a binary that it was loading marked
/// as one that crashes the driver. Forked children inherit this.
void withdraw_crash_marks_on_interrupt();

}  // namespace kiln::tools
