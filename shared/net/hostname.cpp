#include "shared/net/hostname.h"

#include <idn2.h>

#include <algorithm>
#include <memory>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr std::size_t kMaxName = 253;
constexpr std::size_t kMaxLabel = 63;

// Resolvers read "127.1" and "0x7f000001" as addresses.
bool is_number(std::string_view label) {
  if (label.starts_with("0x")) return label.find_first_not_of("0123456789abcdef", 2) == label.npos;
  return label.find_first_not_of("0123456789") == label.npos;
}

const char* fault_in(std::string_view label) {
  if (label.empty()) return "it has an empty label";
  if (label.size() > kMaxLabel) return "a label is longer than 63 characters";
  if (label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != label.npos) {
    return "a label may hold only letters, digits, - and _";
  }
  return nullptr;
}

}  // namespace

Hostname Hostname::from_labels(const std::vector<std::string>& labels) {
  std::string text = to_lower(join(labels, "."));
  const auto invalid = [&](const char* why) {
    return InvalidInput(quote(text) + " is not a hostname: " + why);
  };
  if (text.empty()) throw invalid("it is empty");
  if (text.size() > kMaxName) throw invalid("it is longer than 253 characters");
  for (const std::string& label : labels) {
    if (const char* fault = fault_in(to_lower(label))) throw invalid(fault);
  }
  if (is_number(to_lower(labels.back()))) throw invalid("it is an address; use a name");
  return Hostname(std::move(text));
}

Hostname Hostname::parse(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  return from_labels(split(text.substr(0, kMaxName + 1), '.'));
}

Hostname Hostname::parse_typed(std::string_view text) {
  text = trim(text);
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  if (is_ascii || text.find('\0') != text.npos) return parse(text);

  char* ascii = nullptr;
  const int status =
      ::idn2_to_ascii_8z(std::string(text).c_str(), &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  const std::unique_ptr<char, decltype(&::idn2_free)> owner(ascii, ::idn2_free);
  if (status != IDN2_OK) throw InvalidInput(quote(text) + " is not a hostname: " + ::idn2_strerror(status));
  return parse(ascii);
}

}  // namespace trimus
