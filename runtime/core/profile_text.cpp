// A profile as a table and as a trace.
#include <algorithm>

#include <fmt/format.h>
#include <kiln/profile.h>
#include <nlohmann/json.hpp>

#include "generator/base/encoding.h"
#include "generator/base/names.h"
#include "generator/json/json_text.h"

namespace kiln {
namespace {

/// Exporters name nodes by their paths, so the end of a long name says the most.
std::string short_node_name(std::string_view name) {
  constexpr std::size_t longest = 44;
  if (name.size() <= longest) return excerpt(name);
  name.remove_prefix(name.size() - longest + 3);
  while (!name.empty() && continues_character(name.front())) name.remove_prefix(1);
  return "..." + excerpt(name);
}

std::string node_list(const std::vector<std::string>& nodes) {
  constexpr std::size_t width = 56;
  std::string text;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::string name = short_node_name(nodes[i]);
    if (i > 0 && text.size() + name.size() > width)
      return fmt::format("{} and {} more", text, nodes.size() - i);
    text += (i > 0 ? ", " : "") + name;
  }
  return text;
}

/// In billions a second.
std::string rate_text(std::uint64_t count, double us) {
  return count == 0 || us <= 0 ? "-" : fmt::format("{:.1f}", static_cast<double>(count) / us / 1000);
}

}  // namespace

std::string Profile::table() const {
  std::size_t width = std::string_view("kernel").size();
  for (const LaunchProfile& launch : launches) width = std::max(width, launch.kernel.size());
  std::string text;
  const auto add_line = [&](const auto& number, std::string_view kernel, std::string_view time,
                            std::string_view share, std::string_view bytes, std::string_view operations,
                            std::string_view nodes) {
    text += fmt::format("{:>4}  {:<{}}  {:>10}  {:>6}  {:>7}  {:>8}{}{}\n", number, kernel, width, time,
                        share, bytes, operations, nodes.empty() ? "" : "  ", nodes);
  };
  add_line("#", "kernel", "us", "share", "GB/s", "Gop/s", "nodes");
  double busy_us = 0;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const LaunchProfile& launch = launches[i];
    busy_us += launch.us;
    add_line(i, launch.kernel, fmt::format("{:.1f}", launch.us),
             us > 0 ? fmt::format("{:.1f}%", 100 * launch.us / us) : "-", rate_text(launch.bytes, launch.us),
             rate_text(launch.operations, launch.us), node_list(launch.nodes));
  }
  return text + fmt::format("{} {} in {:.1f} us on {}, of which {:.1f} us lie between launches\n",
                            launches.size(), launches.size() == 1 ? "launch" : "launches", us, device,
                            std::max(0.0, us - busy_us));
}

std::string Profile::trace() const {
  Json events = Json::array();
  events.push_back(
      {{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"tid", 1}, {"args", {{"name", device}}}});
  for (const LaunchProfile& launch : launches) {
    events.push_back(
        {{"name", launch.kernel},
         {"ph", "X"},
         {"pid", 1},
         {"tid", 1},
         {"ts", launch.start_us},
         {"dur", launch.us},
         {"args", {{"nodes", launch.nodes}, {"bytes", launch.bytes}, {"operations", launch.operations}}}});
  }
  return Json{{"traceEvents", events}}.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace kiln
