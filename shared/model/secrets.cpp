#include "shared/model/secrets.h"

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {

std::string parse_secret_name(std::string_view text) {
  std::string name = to_upper(trim(text));
  // The complaint does not repeat it, since a value is easily pasted in the name's place.
  if (name.empty() || name.size() > 128 || (name[0] >= '0' && name[0] <= '9') ||
      name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string::npos) {
    throw InvalidInput("a secret is named like a variable, as in NPM_TOKEN: up to 128 letters, digits and _");
  }
  if (name.starts_with("TRIMUS_"))
    throw InvalidInput("names that start with TRIMUS_ are reserved; use another");
  return name;
}

}  // namespace trimus
