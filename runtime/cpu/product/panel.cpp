#include "runtime/cpu/product/panel.h"

namespace kiln::cpu::product {

Panel::Panel(const Operand& operand, const Blocking& blocking, PanelLayout layout, bool shares_windows,
             std::int64_t lanes)
    : sizes(blocking.boxes.sizes) {
  const Boxes& boxes = blocking.boxes;
  const auto running = [&](LoopList list) {
    std::erase_if(list, [&](int loop) { return sizes[loop] == 1; });
    return list;
  };
  const bool along_depth = layout == PanelLayout::along_depth;
  const LoopList line = running(along_depth ? blocking.depth : operand.loops);
  LoopList lines = blocking.batch + (along_depth ? operand.loops : blocking.depth);
  if (!along_depth) {
    if (shares_windows && !line.empty()) window = operand.window_along(line.front(), blocking.depth, boxes);
    // The loops that no bound follows go outside, where one list of pieces serves all their steps.
    std::ranges::stable_sort(lines, {}, [&](int loop) {
      return window && loop == window->loop ? 2 : operand.is_bounded_along(loop) ? 1 : 0;
    });
  }
  if (window) {
    slid = line.front();
    sizes[slid] += window->reach / window->step;
    sizes[window->loop] = window->step;
  }
  loops = running(lines);
  first_in_line = loops.size();
  loops = loops + line;

  words = 1;
  for (std::size_t i = loops.size();; --i) {
    if (i == first_in_line) {
      words = round_up(words, lanes);
      // Lines that lie a large power of two apart would crowd a few sets of the cache.
      if (words % 256 == 0) words += lanes;
      matrix.stride = words * word_bytes;
    }
    if (i == 0) break;
    strides[loops[i - 1]] = words;
    words *= sizes[loops[i - 1]];
  }
  words += lanes;
  if (!blocking.batch.empty()) matrix.batch_stride = strides[blocking.batch.back()] * word_bytes;
  if (along_depth) return;
  offsets = offsets_in_box(boxes, blocking.depth, [&](int loop, std::int64_t step) {
    if (!window || loop != window->loop) return step * strides[loop] * word_bytes;
    const std::int64_t element = step * window->dilation + (window->dilation < 0 ? window->reach : 0);
    return (element % window->step * strides[loop] + element / window->step * strides[slid]) * word_bytes;
  });
}

}  // namespace kiln::cpu::product
