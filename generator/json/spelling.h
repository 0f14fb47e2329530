// Writes ops and graphs as JSON text. A descriptor's canonical text is in cache keys and manifests, so what
// is written for one must never change.
#pragma once

#include <span>
#include <string>

#include "generator/ops/graph_spec.h"

namespace kiln {

std::string spell(const Scalar& value);
std::string spell(const Extents& extents);
std::string spell(const TensorType& type);
/// In quotes. Bytes that are not UTF-8 are replaced, so two texts may give one string.
std::string json_string(const std::string& text);

std::string spell_op(const OpSpec& op);
/// A whole descriptor, which leaves its outputs to inference.
std::string spell_descriptor(const OpSpec& op, std::span<const TensorType> inputs);
/// On one line, with numbers for the names of values.
std::string spell_descriptor(const GraphSpec& graph);
/// A graph with its names, and a line for each input and node.
std::string spell_for_people(const GraphSpec& graph);

}  // namespace kiln
