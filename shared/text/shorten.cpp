#include "shared/text/shorten.h"

#include "shared/text/utf8.h"

namespace trimus {

std::string shortened(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  return std::string(whole_characters(text, max_bytes)) + "...";
}

}  // namespace trimus
