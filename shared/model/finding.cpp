#include "shared/model/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/text/enum_names.h"

namespace trimus {
namespace {

using Status = Finding::Status;

constexpr EnumNames<Status, 3> kStatuses{
    "status",
    {{{Status::held, "held"}, {Status::broken, "broken"}, {Status::not_applicable, "not_applicable"}}}};

constexpr std::size_t kMostFindings = 500;
constexpr std::size_t kLongestText = 2000;

std::string text_of(const Field& object, std::string_view key) {
  const auto field = object.find(key);
  return field ? printable(field->text().substr(0, kLongestText)) : "";
}

std::string heading_of(const Finding& finding) {
  if (finding.adapter.empty()) return "GPUs and volumes";
  std::string heading = fmt::format("adapter {}, {} isolation", finding.adapter, finding.isolation);
  if (!finding.network.empty()) heading += ", network " + finding.network;
  return printable(heading);
}

}  // namespace

std::string_view to_string(Status status) { return kStatuses.name_of(status); }

Finding Finding::read(const Field& object) {
  return {.adapter = text_of(object, "adapter"),
          .isolation = text_of(object, "isolation"),
          .network = text_of(object, "network"),
          .clause = text_of(object, "clause"),
          .status = kStatuses.find(object.at("status").text()).value_or(Status::broken),
          .detail = text_of(object, "detail"),
          .remedy = text_of(object, "remedy")};
}

Json Finding::to_json() const {
  return {{"adapter", adapter},
          {"isolation", isolation},
          {"network", null_if_empty(network)},
          {"clause", clause},
          {"status", to_string(status)},
          {"detail", detail},
          {"remedy", null_if_empty(remedy)}};
}

std::vector<Finding> read_findings(const Field& array) {
  std::vector<Finding> findings;
  for (const Field& item : array.items()) {
    if (findings.size() < kMostFindings) findings.push_back(Finding::read(item));
  }
  return findings;
}

std::string format_findings(const std::vector<Finding>& findings) {
  std::string text;
  std::string heading;
  for (const Finding& finding : findings) {
    if (heading != heading_of(finding)) {
      heading = heading_of(finding);
      text += fmt::format("{}{}\n", text.empty() ? "" : "\n", heading);
    }
    std::string status(finding.status == Status::broken ? "BROKEN" : to_string(finding.status));
    std::ranges::replace(status, '_', ' ');
    text +=
        fmt::format("  {:<16}  {:<14}  {}\n", printable(finding.clause), status, printable(finding.detail));
    if (!finding.remedy.empty()) text += fmt::format("{:36}remedy: {}\n", "", printable(finding.remedy));
  }
  return text;
}

}  // namespace trimus
