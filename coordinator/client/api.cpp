#include "coordinator/client/api.h"

#include <nlohmann/json.hpp>
#include <thread>

#include "certs/certificate.h"
#include "coordinator/client/terminal.h"
#include "shared/json/field.h"
#include "shared/text/strings.h"
#include "shared/time/backoff.h"
#include "shared/time/clock.h"

namespace trimus::cli {

using namespace std::chrono_literals;

std::string read_authority(const fs::path& file) {
  std::string pem = read_file(file);
  blame("the CA file " + file.string(), [&] { certs::fingerprint(pem); });
  return pem;
}

Api::Api(const Profile& profile) : Api(profile, read_authority(profile.ca_file)) {}

Api::Api(Profile profile, std::string authority_pem)
    : profile_(std::move(profile)),
      authority_pem_(std::move(authority_pem)),
      client_({.url = profile_.urls.all.front(),
               .trusted_pem = authority_pem_,
               .bearer_token = profile_.token,
               .fallbacks = {profile_.urls.all.begin() + 1, profile_.urls.all.end()}}) {}

const CompanyId& Api::company() {
  if (!profile_.company) {
    const Json identity = client_.get("/v1/whoami");
    const std::optional<Field> own = Field(identity).at("token").find("company");
    profile_.company = own ? own->parsed(CompanyId::parse) : CompanyId::initial();
  }
  return *profile_.company;
}

std::string Api::company_path(std::string_view rest) {
  return "/v1/companies/" + company().str() + std::string(rest);
}

std::string Api::task_path(std::string_view id, std::string_view rest) {
  return company_path("/tasks/" + parse_short_id(id) + std::string(rest));
}

Json Api::poll(std::string_view path, http::Query query) {
  if (profile_.urls.all.size() == 1 || !query.contains("wait")) return client_.get(path, query);
  // With another to turn to, a coordinator that hangs is worth noticing soon.
  constexpr std::chrono::seconds kLongestWait{5};
  query["wait"] = std::to_string(std::min<long>(std::stol(query["wait"]), kLongestWait.count()));
  client_.set_read_timeout(3 * kLongestWait);
  const auto restore = [](http::Client* client) {
    client->set_read_timeout(http::ClientOptions().read_timeout);
  };
  const std::unique_ptr<http::Client, decltype(restore)> restorer(&client_);
  return client_.get(path, query);
}

Json Api::list(std::string_view path, http::Query query, std::size_t limit) {
  Json items = Json::array();
  for_each(path, std::move(query), limit, [&](Json item) { items.push_back(std::move(item)); });
  return items;
}

void Api::for_each(std::string_view path, http::Query query, std::size_t limit,
                   const std::function<void(Json)>& take) {
  constexpr std::size_t kLargestPage = 1000;
  while (limit > 0) {
    query["limit"] = std::to_string(std::min(limit, kLargestPage));
    Json page = client_.get(path, query);
    limit -= std::min(limit, page.at("items").size());
    for (Json& item : page.at("items")) take(std::move(item));
    const std::optional<Field> cursor = Field(page).find("next_cursor");
    if (!cursor) break;
    query["cursor"] = cursor->scalar_text();
  }
}

std::string parse_short_id(std::string_view text) {
  std::string id = to_lower(trim(text));
  if (id.size() < 4 || id.size() > 32 || id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw InvalidInput(quote(text) + " is not an id. Give at least the first four of its 32 hex digits");
  }
  return id;
}

Json persist(const std::function<Json()>& call, std::optional<std::chrono::seconds> patience) {
  Backoff backoff(50ms, 2s);
  std::optional<Clock::time_point> failing_since;
  const auto may_repeat = [&](const std::exception& error) {
    if (!failing_since) {
      failing_since = Clock::now();
      constexpr std::string_view kAdvice = "; try again";
      std::string_view problem = error.what();
      if (problem.ends_with(kAdvice)) problem.remove_suffix(kAdvice.size());
      say(std::string(problem) + "; trying again");
    }
    return !patience || Clock::now() - *failing_since < *patience;
  };
  for (;;) {
    try {
      Json reply = call();
      if (failing_since) say("reached the coordinator again");
      return reply;
    } catch (const http::Untrusted&) {
      throw;
    } catch (const http::Unreachable& error) {
      if (!may_repeat(error)) throw;
    } catch (const http::Error& error) {
      if (!error.is_transient() || !may_repeat(error)) throw;
    }
    std::this_thread::sleep_for(backoff.next());
  }
}

}  // namespace trimus::cli
