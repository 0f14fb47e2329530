#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <kiln/plan.h>

namespace kiln::detail {

/// Refuses tensors that do not suit a plan. Allocates only to report; one thread at a time.
class ArgumentCheck {
 public:
  ArgumentCheck(const Descriptor& descriptor, const void* domain, std::size_t workspace_bytes);

  void operator()(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace);

 private:
  enum class Use { input, output, workspace };

  struct Range {
    const void* root;
    std::uintptr_t begin;
    std::uintptr_t end;
    const Tensor* tensor;
    Use use;
    std::size_t position;

    std::string label() const;
  };

  void add_all(List<Tensor> tensors, const std::vector<TensorType>& types, Use use);
  void add(const Tensor& tensor, Use use, std::size_t position);
  void add_workspace(const Tensor& workspace);
  void refuse_overlaps();

  const Descriptor& descriptor_;
  const void* domain_;
  std::size_t workspace_bytes_;
  std::vector<Range> ranges_;
};

}  // namespace kiln::detail
