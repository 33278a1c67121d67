#include "shared/model/omission.h"

#include <nlohmann/json.hpp>

#include "shared/text/enum_names.h"

namespace trimus {
namespace {

constexpr EnumNames<Omission::Part, 5> kParts{"part",
                                              {{{Omission::Part::log, "log"},
                                                {Omission::Part::patch, "patch"},
                                                {Omission::Part::artifacts, "artifacts"},
                                                {Omission::Part::result, "result"},
                                                {Omission::Part::commits, "commits"}}}};

}  // namespace

std::string_view to_string(Omission::Part part) { return kParts.name_of(part); }

Omission Omission::read(const Field& object) {
  Omission omission{object.at("part").parsed([](std::string_view text) { return kParts.parse(text); }),
                    object.at("reason").text(), object.at("message").text()};
  if (const auto path = object.find("path")) omission.path = path->text();
  return omission;
}

Json Omission::to_json() const {
  Json json = {{"part", to_string(part)}, {"reason", reason}, {"message", message}};
  if (path) json["path"] = *path;
  return json;
}

}  // namespace trimus
