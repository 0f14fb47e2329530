#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generator/emit/scalar.h"
#include "generator/emit/words.h"

namespace kiln::emit {

/// Some nodes of a region for VECTOR consecutive steps of a line, from the variable `start` on. The
/// arithmetic is a loop over those lanes, which GPUs run as scalars anyway. Each load and store moves in the
/// widest way that its access pattern allows: as a whole word, as a shifted one, or lane by lane.
///
/// A whole word must be dense and aligned, forwards or backwards. Dense, narrow elements at any address take
/// two aligned words. Offsets arrive at launch, so code that `needs_alignment` must have a second path.
class Block {
 public:
  using Places = std::map<ir::NodeId, std::string>;
  struct Work {
    std::vector<ir::NodeId> nodes = {};  ///< They rise, and the stores among them are done.
    /// Where a value waits between blocks: to be read in place of computing it, or to be written after.
    /// The place of a value that differs between lanes is an array of them.
    Places restored = {};
    Places saved = {};
    /// The same for loads that move as words, whose places hold the word.
    Places restored_words = {};
    Places saved_words = {};
    std::string for_each_lane = {};  ///< Statements that use the values.
    std::string store_condition = {};
    /// Only the lanes in [from, to) are stored. The block must be `anywhere` to change these.
    std::string from = "0";
    std::string to = "VECTOR";
    /// Each word tests the launch's `aligned` argument, so that the caller need not.
    bool checks_alignment = false;
  };

  /// Work in two steps, between which its loads wait in `places`, for each value of the variable `item`.
  struct Phases {
    std::string places;
    Work fetch;
    Work finish;
  };

  /// With one lane, the caller declares the loop indices and there is no `start`.
  Block(const Scalars& scalars, Line line, std::int64_t lanes, Placement placement = Placement::aligned);
  /// One step at a time.
  explicit Block(const Scalars& scalars) : Block(scalars, {}, 1) {}

  /// The caller has chosen `start` so that this load is aligned.
  void assume_aligned(ir::NodeId load) { known_aligned_ = load; }

  Work whole_body() const;
  bool differs_by_lane(ir::NodeId id) const { return by_lane_[id]; }
  /// Whether `with_vectors` would rely on the launch's `aligned` argument.
  bool needs_alignment(const Work& work) const;

  /// Any address will do, and the lanes may be fewer.
  std::string lane_by_lane(const Work& work, const std::string& lanes = "VECTOR") const;
  std::string with_vectors(const Work& work) const;
  /// The places are named after their loads, with `suffix`.
  Phases phases(Work work, const std::string& items, const std::string& suffix = "_held") const;
  /// Does the work for `items` values of the variable `item`, each of which `locate` finds. All loads start
  /// before the first store, so that several are in flight. `has_pointers` says that the piece's are
  /// declared.
  std::string batch(Work work, const std::string& items, const std::string& locate,
                    bool has_pointers = false) const;
  /// Loads ITEMS consecutive elements at once for each lane, into `place[item]`.
  std::string load_across(ir::NodeId id, const std::string& place) const;

  /// The declaration of a place for a node's lanes.
  std::string declare_place(ir::NodeId id, const std::string& place) const;

 private:
  /// How a load or a store moves. Nothing means lane by lane.
  std::optional<Placement> placement_of(ir::NodeId id) const;
  /// Also makes the `aligned` argument vouch for the node's buffers, where it must.
  Word word_of(ir::NodeId id, std::int64_t lanes, Placement placement) const;
  bool runs_backwards(ir::NodeId id) const;
  /// The step at which the access has its lowest address, where its word starts.
  Nest::Step lowest_step(ir::NodeId id) const;
  std::string first_element(ir::NodeId id) const;
  std::string element(ir::NodeId id) const;
  std::string load_word(const Work& work, ir::NodeId id, const Word& word) const;
  std::string store_word(const Work& work, ir::NodeId id, const Word& word, const std::string& value) const;
  /// Whether no lane of the work need be looked at by itself.
  bool only_moves_words(const Work& work) const;
  std::string word_value(ir::NodeId id, const Word& word) const;

  std::string in_lane(ir::NodeId id, const std::string& place) const;
  /// `arrays` has the loads and the stores whose lanes lie in an array of stored bits.
  std::string statements(const Work& work, bool by_lane, const Places& arrays) const;
  std::string over_lanes(const std::string& code, const std::string& lanes) const;

  const Scalars& scalars_;
  const Nest& nest_;
  Kernel& kernel_;
  Line line_;
  std::int64_t lanes_;
  Placement placement_;
  std::vector<bool> by_lane_;
  ir::NodeId known_aligned_ = -1;
};

}  // namespace kiln::emit
