// Sets of launches that may have met a bad index. An Event stands for a set: an empty one for none, a
// launch's own for that launch alone, and those made here for several.
#pragma once

#include <kiln/event.h>

#include "runtime/core/completion.h"

namespace kiln::detail {

/// Spares the first launches an allocation. A back end whose launches end before they return needs no sets.
void reserve_check_sets();

/// False once all of its launches are known to have had good indices. It never asks the device.
bool may_have_bad_index(const Event& checks);
bool has_bad_index(const Event& checks);

/// The union, without the launches that are known to be good.
Event join_checks(const Event& first, const Event& second);
/// The event for a launch whose inputs depend on `checks`: it ends with `launch`, and reports them too.
Event with_checks(const Event& launch, const Event& checks);
/// Throws a bad index that any of the launches met. They must all have ended.
void report_checks(const Event& checks);

}  // namespace kiln::detail
