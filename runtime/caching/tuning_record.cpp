#include "runtime/caching/tuning_record.h"

#include <kiln/error.h>
#include <nlohmann/json.hpp>

namespace kiln::detail {

std::string with_tuning(const std::string& plan, const TuningRecord& record) {
  nlohmann::json object = nlohmann::json::parse(plan);
  object["tuning"] = {{"wishes", to_string(record.hints)},
                      {"default_us", record.default_us},
                      {"us", record.us},
                      {"dims", record.dims},
                      {"finished", record.is_finished}};
  for (const auto& [key, hint] : record.regions) object["tuning"]["regions"][key] = to_string(hint);
  return object.dump();
}

std::optional<TuningRecord> tuning_in(const std::string& plan) {
  if (plan.find("\"tuning\"") == std::string::npos) return std::nullopt;
  try {
    const nlohmann::json record = nlohmann::json::parse(plan).at("tuning");
    TuningRecord found{parse_schedules(record.at("wishes").get<std::string>()), record.at("default_us"),
                       record.at("us"), record.at("dims"), record.value("finished", false)};
    for (const auto& [key, hint] : record.value("regions", std::map<std::string, std::string>()))
      found.regions[key] = parse_schedule(hint);
    return found;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_winner(const std::string& plan) {
  const std::optional<TuningRecord> record = tuning_in(plan);
  return record && !record->hints.empty();
}

}  // namespace kiln::detail
