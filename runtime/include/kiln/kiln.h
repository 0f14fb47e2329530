// All of Kiln's C++ API.
//
// - Everything throws kiln::Error, whose code tells bad input from a failing device. Trouble with the cache
//   or a remote never fails an op, and goes to RuntimeOptions::on_warning.
// - Op and Graph are plain values. The other classes are handles that are cheap to copy and safe to share
//   between threads. Plans, tensors and events may outlive their runtime.
// - Static objects may use Kiln, but in their destructors the driver's compiler may be gone.
#pragma once

#include <kiln/compile.h>
#include <kiln/descriptor.h>
#include <kiln/error.h>
#include <kiln/event.h>
#include <kiln/graph.h>
#include <kiln/model.h>
#include <kiln/op.h>
#include <kiln/options.h>
#include <kiln/plan.h>
#include <kiln/profile.h>
#include <kiln/replay.h>
#include <kiln/runtime.h>
#include <kiln/tensor.h>
#include <kiln/tuning.h>
#include <kiln/types.h>
#include <kiln/version.h>

namespace kiln::detail {

/// A program that lays out the standard types otherwise than libkiln does would crash. With this, it fails to
/// link: libc++, `_GLIBCXX_DEBUG` and `_GLIBCXX_USE_CXX11_ABI=0` each change the function's symbol.
KILN_API bool built_with_the_same_standard_library(const std::string*, const std::vector<int>*) noexcept;
inline const bool is_standard_library_checked = built_with_the_same_standard_library(nullptr, nullptr);

}  // namespace kiln::detail
