#pragma once

#include <vector>

#include "generator/fuse/draft.h"

namespace kiln::fuse {

/// Puts the regions of one stage that have the same loops into one body, where they share their loads and
/// their work.
std::vector<Draft> merge_stage(std::vector<Draft> drafts);

/// Makes `consumer` compute what `producer` does, in place of loading that, and store it too if `keep_store`.
/// Returns false, and changes nothing, unless each step of the consumer loads just the element that the same
/// step of the producer stores.
bool absorb_producer(Draft& consumer, const Draft& producer, bool keep_store);
/// The same for any producer that has the very loops of the consumer.
bool replace_loads(Draft& consumer, Draft producer, bool keep_store);

}  // namespace kiln::fuse
