#pragma once

#include <map>
#include <string>

#include <nlohmann/json.hpp>

#include "tests/support/random_graph.h"

namespace kiln::test {

/// Gives names to some extents of a case, and writes the case with other numbers in their place.
/// It works on the text alone, so that it does not share the generator's mistakes.
class Naming {
 public:
  Naming(const RandomCase& drawn, Dice& dice);

  std::string named_json() const;
  /// Those of the case itself.
  const Sizes& own_sizes() const { return own_sizes_; }
  /// Often 0 or 1.
  Sizes other_sizes(Dice& dice) const;
  /// Its inputs repeat the elements of the case's own.
  RandomCase at(const Sizes& sizes) const;

 private:
  /// `factor * name + rest`, which stands at `place`.
  struct Use {
    nlohmann::json::json_pointer place;
    std::string name;
    std::int64_t factor;
    std::int64_t rest;
  };

  nlohmann::json with_numbers(const Sizes& sizes) const;
  void name_input_dims(Dice& dice);
  void name_attributes(const nlohmann::json::json_pointer& node, Dice& dice);

  RandomCase drawn_;
  nlohmann::json json_;
  bool has_views_;
  std::map<std::int64_t, Use> by_extent_;
  std::vector<Use> uses_;
  Sizes own_sizes_;
};

}  // namespace kiln::test
