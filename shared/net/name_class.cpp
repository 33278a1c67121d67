#include "shared/net/name_class.h"

#include <algorithm>
#include <array>

namespace trimus {
namespace {

std::string_view without_final_dot(std::string_view name) {
  return name.ends_with('.') ? name.substr(0, name.size() - 1) : name;
}

}  // namespace

bool is_loopback_name(std::string_view name) {
  name = without_final_dot(name);
  return name == "localhost" || name.ends_with(".localhost") || name == "localhost.localdomain" ||
         name == "ip6-localhost" || name == "ip6-loopback";
}

AddressClass classify_name(std::string_view name) {
  constexpr std::array<std::string_view, 4> kLocalDomains{".internal", ".local", ".localdomain",
                                                          ".home.arpa"};
  if (is_loopback_name(name)) return AddressClass::forbidden;
  name = without_final_dot(name);
  if (name == "metadata.google.internal" || name == "metadata.goog") return AddressClass::forbidden;
  const bool is_local =
      name.find('.') == std::string_view::npos ||
      std::ranges::any_of(kLocalDomains, [&](std::string_view domain) { return name.ends_with(domain); });
  return is_local ? AddressClass::private_address : AddressClass::public_address;
}

}  // namespace trimus
