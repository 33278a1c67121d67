#include "worker/workspace/conversation_secrets.h"

#include <sodium.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "shared/model/history_key.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"
#include "worker/isolation/isolation.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kNonceBytes = crypto_secretbox_NONCEBYTES;
constexpr std::size_t kTagBytes = crypto_secretbox_MACBYTES;

const unsigned char* readable(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* writable(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string seal(std::string_view plain, std::string_view key) {
  const std::string nonce = random_bytes(kNonceBytes);
  std::string box(plain.size() + kTagBytes, '\0');
  ::crypto_secretbox_easy(writable(box), readable(plain), plain.size(), readable(nonce), readable(key));
  return nonce + box;
}

std::optional<std::string> unseal(std::string_view sealed, std::string_view key) {
  if (::sodium_init() < 0 || sealed.size() < kNonceBytes + kTagBytes) return std::nullopt;
  const std::string_view box = sealed.substr(kNonceBytes);
  std::string plain(box.size() - kTagBytes, '\0');
  if (::crypto_secretbox_open_easy(writable(plain), readable(box), box.size(), readable(sealed),
                                   readable(key)) != 0)
    return std::nullopt;
  return plain;
}

}  // namespace

ConversationSecrets::ConversationSecrets(RunSecrets& secrets) {
  if (auto entry = secrets.for_worker.extract(kHistoryKeyName)) key_ = std::move(entry.mapped());
  for (const Environment* values : {&secrets.for_run, &secrets.for_worker}) {
    for (const auto& [name, value] : *values)
      known_.push_back({{name, value}, secrets.allowed_in_files.contains(name)});
  }
}

void ConversationSecrets::add_workers_own(const Environment& credentials) {
  for (const auto& [name, value] : credentials) {
    const std::string_view own = value;
    if (std::ranges::none_of(known_, [&](const Known& known) { return known.secret.value == own; }))
      workers_own_.push_back({name, value});
  }
}

std::string ConversationSecrets::digest_of_workers_own(const std::string& salt) const {
  std::string text = salt;
  for (const NamedValue& own : workers_own_) text.append(1, '\0').append(own.value);
  return workers_own_.empty() ? "" : sha256_hex(text);
}

std::string ConversationSecrets::key() const {
  std::string bytes = from_hex(key_.value_or(""));
  if (bytes.size() == crypto_secretbox_KEYBYTES) return bytes;
  throw std::runtime_error("the coordinator sent no key for the conversation's secrets; upgrade it");
}

void ConversationSecrets::recall(const fs::path& file) {
  if (!fs::exists(file)) return;
  std::optional<std::string> plain = unseal(read_file(file), key());
  if (!plain) {
    throw RunRefused(
        {reason::kConversationUnavailable,
         "the worker cannot read which secrets this conversation has had, so it could not redact "
         "them; start a new task"});
  }
  saved_ = std::move(*plain);
  const std::vector<Known> current = known_;
  const Json document = parse_json(saved_);
  for (const Field& item : Field(document).items()) {
    Known earlier{{item.at("name").text(), item.at("value").text()}, item.at("allowed_in_files").boolean()};
    const auto now = std::ranges::find(current, earlier.secret.name,
                                       [](const Known& known) -> auto& { return known.secret.name; });
    if (now != current.end()) {
      if (now->secret.value == earlier.secret.value) continue;
      // The permission is the secret's, whichever value it has.
      earlier.is_allowed_in_files = now->is_allowed_in_files;
    }
    known_.push_back(std::move(earlier));
    has_earlier_values_ = true;
  }
}

void ConversationSecrets::save(const fs::path& file) {
  if (known_.empty()) return;
  Json list = Json::array();
  for (const auto& [secret, is_allowed] : known_)
    list.push_back({{"name", secret.name}, {"value", secret.value}, {"allowed_in_files", is_allowed}});
  std::string plain = to_text(list);
  if (plain == saved_) return;
  replace_file(file, seal(plain, key()));
  saved_ = std::move(plain);
}

Redactor ConversationSecrets::redactor() const {
  std::vector<NamedValue> values = workers_own_;
  for (const Known& known : known_) values.push_back(known.secret);
  return Redactor::of(values);
}

std::vector<NamedValue> ConversationSecrets::kept_from_files() const {
  std::vector<NamedValue> values = workers_own_;
  for (const Known& known : known_) {
    if (!known.is_allowed_in_files) values.push_back(known.secret);
  }
  return values;
}

}  // namespace trimus::worker
