#pragma once

#include <chrono>
#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "coordinator/client/profile.h"
#include "shared/http/client.h"
#include "shared/http/error.h"

namespace trimus::cli {

// A connection to the coordinator, on behalf of one company. One thread at a time may use it. Calls throw as
// http::Client's do.
class Api {
 public:
  static constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

  explicit Api(const Profile& profile);
  Api(Profile profile, std::string authority_pem);

  http::Client& http() { return client_; }
  const Profile& profile() const { return profile_; }
  const std::string& authority_pem() const { return authority_pem_; }

  // Costs a request, once, if the profile names none.
  const CompanyId& company();
  std::string company_path(std::string_view rest);
  // Takes an id as it was typed, perhaps shortened.
  std::string task_path(std::string_view id, std::string_view rest = {});

  // A GET that the coordinator may hold for as long as its `wait`.
  Json poll(std::string_view path, http::Query query);

  // An array of the first `limit` items, from as many pages as that takes.
  Json list(std::string_view path, http::Query query = {}, std::size_t limit = kAll);
  // The same, an item at a time.
  void for_each(std::string_view path, http::Query query, std::size_t limit,
                const std::function<void(Json)>& take);

 private:
  Profile profile_;
  std::string authority_pem_;
  http::Client client_;
};

// The PEM in a CA file. Throws, naming the file, if it holds no certificate.
std::string read_authority(const fs::path& file);

// At least four hex digits, in lowercase. Throws InvalidInput.
std::string parse_short_id(std::string_view text);

// Repeats `call` while no reply comes or the coordinator says to try again, and says so once. Rethrows after
// `patience`, if there is one. The call must be safe to repeat.
Json persist(const std::function<Json()>& call, std::optional<std::chrono::seconds> patience = {});

}  // namespace trimus::cli
