#include "shared/model/ids.h"

#include "shared/base/invalid_input.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus {

std::string detail::checked_id(std::string_view text) {
  if (text.size() != 32 || text.find_first_not_of("0123456789abcdef") != text.npos) {
    throw InvalidInput(quote(text) + " is not an id, which has 32 lowercase hex digits");
  }
  return std::string(text);
}

std::string detail::random_id() { return to_hex(random_bytes(16)); }

CompanyId CompanyId::parse(std::string_view text) {
  std::string name = to_lower(trim(text));
  if (name.empty() || name.size() > 63 || name[0] == '-' || name[0] == '_' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != name.npos) {
    throw InvalidInput(
        quote(text) +
        " is not a company name; use up to 63 letters, digits, - and _, starting with a letter "
        "or digit");
  }
  return CompanyId(std::move(name));
}

}  // namespace trimus
