#include "coordinator/store/history_key.h"

#include <fmt/core.h>
#include <sodium.h>

#include <nlohmann/json.hpp>

#include "shared/model/history_key.h"
#include "shared/text/encoding.h"

namespace trimus::coordinator {

void add_history_key(RunSecrets& secrets, const EncryptionKey& key, const Task& task,
                     std::string_view stored_spec, const RunId& run) {
  if (secrets.for_run.empty() && secrets.for_worker.empty() && !task.reply_to) return;
  // A conversation is known by its first run. Workers choose the ids of runs, so the company counts too.
  std::string conversation = run.str();
  if (task.reply_to) {
    const Json spec = parse_json(stored_spec);
    conversation = Field(spec).at("continues").at("conversation").text();
  }
  const std::string purpose = fmt::format("secret history/{}/{}", task.company.str(), conversation);
  const std::string parent = key.hex();
  std::string derived(crypto_secretbox_KEYBYTES, '\0');
  ::crypto_generichash(reinterpret_cast<unsigned char*>(derived.data()), derived.size(),
                       reinterpret_cast<const unsigned char*>(purpose.data()), purpose.size(),
                       reinterpret_cast<const unsigned char*>(parent.data()), parent.size());
  secrets.for_worker[kHistoryKeyName] = to_hex(derived);
}

}  // namespace trimus::coordinator
