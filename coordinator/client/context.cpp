#include "coordinator/client/context.h"

#include <nlohmann/json.hpp>

namespace trimus::cli {

Api& Context::api() {
  if (api_) return *api_;
  Profile profile = load_profile(current_environment());
  if (has("--company")) profile.company = parsed("--company", CompanyId::parse);
  return api_.emplace(profile);
}

std::string Context::resolve(std::string_view path) {
  return path.starts_with('/') ? std::string(path) : api().company_path("/" + std::string(path));
}

Json Context::get(std::string_view path, const http::Query& query) {
  return api().http().get(resolve(path), query);
}

Json Context::post(std::string_view path) { return post(path, Json::object()); }

Json Context::post(std::string_view path, const Json& body) { return api().http().post(resolve(path), body); }

Json Context::list(std::string_view path, http::Query query, std::size_t limit) {
  if (path.starts_with('/') && has("--company")) query["company"] = api().company().str();
  return api().list(resolve(path), std::move(query), limit);
}

void Context::print_list(std::string_view path, http::Query query, std::size_t limit) {
  if (path.starts_with('/') && has("--company")) query["company"] = api().company().str();
  JsonArrayPrinter printer;
  api().for_each(resolve(path), std::move(query), limit, [&](const Json& item) { printer.add(item); });
  printer.finish();
}

Json Context::remove_if_present(std::string_view list, std::string_view name, const http::Query& query) {
  const std::string path = resolve(list);
  try {
    return api().http().remove(name.empty() ? path : path + "/" + http::percent_encode(name), query);
  } catch (const http::Error& error) {
    if (error.code() != "not_found") throw;
    api().list(path, {}, 1);  // Throws if it is the company, or the route, that is missing.
    say(std::string("nothing to remove: ") + error.what());
    return nullptr;
  }
}

http::Query Context::query_of(std::initializer_list<std::string> flags) const {
  http::Query query;
  for (const std::string& flag : flags) {
    if (has(flag)) query[flag.substr(2)] = text(flag);
  }
  return query;
}

void Context::print_text(const Json& reply, std::string_view text) const {
  if (wants_json()) return print_json(reply);
  print(text);
}

void Context::print_row(const Json& reply, const Row& row) const {
  print_text(reply, reply.is_null() ? "" : align({row}));
}

void Context::print_table(const Json& items, const std::vector<Column>& columns,
                          std::string_view if_empty) const {
  if (wants_json()) return print_json(items);
  if (items.empty()) return say(if_empty);
  print(format_table(items, columns, wall_now()));
}

}  // namespace trimus::cli
