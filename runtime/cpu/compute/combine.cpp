#include <algorithm>
#include <utility>

#include "generator/base/dtype.h"
#include "runtime/cpu/compute/instructions.h"

namespace kiln::cpu {
namespace {

int links_of(const Signature& signature) {
  return static_cast<int>(std::ranges::find(signature.ops, Signature::end) - signature.ops);
}

class Combiner {
 public:
  Combiner(const Setting& setting, Instructions& list) : setting_(setting), list_(list), users_(list.size()) {
    for (const Instruction& instruction : list) add_users(instruction, 1);
  }

  /// Later instructions choose first, so a chain is taken from its end.
  void form_chains() {
    for (int id = count_of(list_) - 1; id >= 0; --id) {
      Instruction& instruction = list_[id];
      if (users_[id] == 0 || instruction.kernel != nullptr || instruction.kind == Kind::view) continue;
      best_ = {};
      search({instruction});
      if (best_.passes_saved == 0) continue;
      add_users(best_.instruction, 1);
      release(std::exchange(instruction, best_.instruction));
    }
  }

  void compute_at_stores() {
    for (Instruction& store : list_) {
      if (store.kind != Kind::copy) continue;
      Instruction& producer = list_[store.uses[0].source];
      if (users_[store.uses[0].source] != 1 || producer.kind == Kind::view ||
          producer.kind == Kind::reduction || producer.shape != store.shape || producer.loops != store.loops)
        continue;
      if (producer.kind == Kind::move && has_clashing_columns(producer)) continue;
      if (!store.streams || can_stream_itself(producer, store)) {
        producer.streams = store.streams;
        producer.node = std::exchange(store.node, -1);
      } else {
        const Tiling& tiling = setting_.tiling;
        producer.is_packed = setting_.region.body[store.node].access.strides[tiling.down] == tiling.length();
      }
    }
  }

 private:
  using Kind = Instruction::Kind;

  struct Candidate {
    Instruction instruction;
    int passes_saved = 0;
  };

  /// Whether the producer's loop writes nothing but whole cache lines, given an aligned tensor.
  bool can_stream_itself(const Instruction& producer, const Instruction& store) const {
    const Tiling& tiling = setting_.tiling;
    const ir::Access& access = setting_.region.body[store.node].access;
    const auto is_whole = [&](std::int64_t elements) { return elements * bytes_of(store.type) % 64 == 0; };
    const auto keeps_lines = [&](std::int64_t stride) { return stride == 1 || is_whole(stride); };
    return producer.kind == Kind::map && store.shape != column && tiling.length() % (4 * tiling.lanes) == 0 &&
           is_whole(tiling.length()) && is_whole(access.offset.number()) &&
           std::ranges::all_of(access.strides, keeps_lines, &Extent::number);
  }

  /// Whether a load's neighbours in a row fall into so few sets of the cache that it must finish each of its
  /// lines before the next, which it can only do into a temporary.
  bool has_clashing_columns(const Instruction& move) const {
    const ir::NodeId load = list_[move.uses[0].source].node;
    if (load < 0) return false;
    const std::int64_t step = setting_.region.body[load].access.strides[setting_.tiling.along].number();
    return step != 0 && step * bytes_of(move.type) % 1024 == 0;
  }

  void add_users(const Instruction& instruction, int count) {
    for (const Use& use : instruction.uses) users_[use.source] += count;
  }

  /// Recurs no deeper than a chain is long, since the chain has taken over the operands.
  void release(const Instruction& instruction) {
    for (const Use& use : instruction.uses) {
      if (--users_[use.source] == 0) release(list_[use.source]);
    }
  }

  /// Tries the candidate, and each longer chain that ends with it.
  void search(Candidate candidate) {
    const Signature& signature = candidate.instruction.signature;
    if (candidate.passes_saved > best_.passes_saved &&
        find_microkernel(setting_.kernels.offers, signature) != nullptr)
      best_ = candidate;
    take_in_producer(candidate);
    const ir::Op first = signature.ops[0];
    if (first != ir::Op::add && first != ir::Op::mul) return;
    std::swap(candidate.instruction.uses[0], candidate.instruction.uses[1]);
    take_in_producer(candidate);
  }

  void take_in_producer(const Candidate& candidate) {
    const Instruction& tail = candidate.instruction;
    const Instruction& head = list_[tail.uses[0].source];
    const int links = links_of(tail.signature);
    if (head.kind != Kind::map || users_[tail.uses[0].source] != 1 || head.domain != tail.domain ||
        head.signature.to != tail.signature.from || links_of(head.signature) != 1 ||
        links == Signature::longest || head.uses.size() + tail.uses.size() - 1 > most_operands)
      return;
    Instruction chain = tail;
    chain.signature.ops[0] = head.signature.ops[0];
    std::copy_n(tail.signature.ops, links, chain.signature.ops + 1);
    chain.signature.from = head.signature.from;
    chain.uses = head.uses;
    for (int k = 1; k < tail.uses.size(); ++k) chain.uses.push_back(tail.uses[k]);
    search({std::move(chain), candidate.passes_saved + 1});
  }

  const Setting& setting_;
  Instructions& list_;
  std::vector<int> users_;
  Candidate best_;
};

}  // namespace

Microkernel find_microkernel(std::span<const Offer> offers, const Signature& signature, bool down_columns) {
  const auto found = std::ranges::find(offers, signature, &Offer::signature);
  return found == offers.end() ? nullptr : down_columns ? found->down_columns : found->run;
}

void combine_instructions(const Setting& setting, Instructions& list) {
  Combiner combiner(setting, list);
  combiner.form_chains();
  combiner.compute_at_stores();
}

}  // namespace kiln::cpu
