#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generator/emit/helpers.h"
#include "generator/emit/text.h"
#include "generator/schedule/launch.h"
#include "generator/schedule/pass.h"

namespace kiln::emit {

/// The frame of one kernel: its arguments and named constants. A skeleton supplies the body.
/// Constants may be defined freely; those that end up unused are dropped.
class Kernel {
 public:
  Kernel(const Pass& pass, const std::vector<ir::Buffer>& buffers, const Target& target, Helpers& helpers,
         bool is_wide, int sizes);

  const Schedule& schedule() const { return pass_.schedule; }
  const Target& target() const { return target_; }
  Helpers& helpers() { return helpers_; }
  /// `uint`, or `ulong` if it is wide.
  const std::string& index_type() const { return index_type_; }

  /// Each returns the expression to use.
  std::string constant(const std::string& name, const Extent& value);
  /// A small constant that can size an array.
  std::string size(const std::string& name, std::int64_t value);
  /// A number for each piece. If they differ, the expression reads the variable named `piece`.
  std::string by_piece(const std::string& name, const Extents& values, const std::string& piece = "piece");
  /// An expression of type `long`, or a literal.
  std::string formula(const Extent& value);

  /// The pointer to a buffer's first element.
  const std::string& pointer(int buffer) const;
  /// Makes the `aligned` argument vouch for this buffer.
  void require_alignment(int buffer, std::int64_t bytes);
  /// Whether the buffer is one of the op's inputs, as a model's weights are.
  bool is_input(int buffer) const { return launch_.buffers[position_of(buffer)].role == ir::Role::input; }
  /// From now on, aligned words of this input come through an image, if the schedule asks for that.
  void offer_image(int buffer);
  /// The load of an aligned word of `bytes` and of the type `word`, or nothing if it takes no image.
  std::optional<std::string> image_load(int buffer, const std::string& element, const std::string& word,
                                        std::int64_t bytes);
  /// Defines SUB_GROUP, and returns the macro that tells whether its work-items can swap values.
  /// A broadcast needs sub-groups of that size, and a swap any multiple of it.
  std::string use_sub_groups(bool broadcasts);
  /// Adds declarations that must be at the kernel's outermost scope.
  void add_prologue(const std::string& code);

  void set_groups(const Extent& groups) { launch_.groups = groups; }
  const Extent& groups() const { return launch_.groups; }

  /// The size of the grid without the groups of riders, once it is set.
  std::string own_work_items() const;

  /// The source has `name_placeholder` for the kernel's name, so that equal kernels compare equal.
  static constexpr std::string_view name_placeholder = "KERNEL_NAME";
  std::pair<std::string, Launch> finish(const std::string& body) &&;

 private:
  struct Parameter {
    int buffer;
    DType type;
    bool is_written;
    std::string name;
    bool may_be_image = false;
  };

  void add_parameters(const ir::Family& family, const std::vector<ir::Buffer>& buffers);
  std::string atom(const Extent::Atom& atom);
  std::size_t position_of(int buffer) const;
  std::string piece_table(const std::string& body) const;

  const Pass& pass_;
  const Target& target_;
  Helpers& helpers_;
  std::string attributes_;
  std::string index_type_;
  std::vector<Parameter> parameters_;
  std::string constants_;
  /// The variable that holds each atom, by its text.
  std::map<std::string, std::string> atoms_;
  std::string prologue_;
  std::map<std::string, std::vector<std::int64_t>> piece_rows_;
  Launch launch_;
};

}  // namespace kiln::emit
