// Serves the console's files.
#include <fmt/core.h>

#include "coordinator/console/assets.h"
#include "coordinator/console/routes.h"
#include "coordinator/http/site.h"
#include "coordinator/model/refusals.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

// With trusted types required and no policy allowed, a script cannot turn a string into markup at all.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

http::Response serve(const Call& call, std::string_view path) {
  check_host(*call.services.site, call.request);
  const std::span<const Asset> assets = embedded_assets();
  const auto asset = std::ranges::find(assets, path, &Asset::path);
  if (asset == assets.end()) throw not_found("the console has no file " + quote(path));

  const std::string tag = fmt::format("\"{}\"", asset->digest);
  const bool is_cached = call.request.header("If-None-Match").find(tag) != std::string::npos;
  return {
      .status = is_cached ? 304 : 200,
      .body = std::string(is_cached ? std::string_view() : asset->content),
      .content_type = std::string(asset->content_type),
      // Browsers ask again each time, so that an upgrade never leaves a page with modules of two versions.
      .headers = {{"Cache-Control", "no-cache"},
                  {"Content-Security-Policy", kPolicy},
                  {"Cross-Origin-Opener-Policy", "same-origin"},
                  {"ETag", tag},
                  {"Referrer-Policy", "same-origin"}}};
}

http::Response get_page(Call& call) { return serve(call, "index.html"); }
http::Response get_asset(Call& call) { return serve(call, call.request.parameter("path")); }

}  // namespace

std::vector<Route> page_routes() {
  // They need no credential, and hold no data: a page gets that from the API. Its query is for its script.
  const auto page = [](const char* pattern, http::Response (*handler)(Call&)) {
    return Route{"GET", pattern, Credential::none, handler, {}, RouteStyle::page};
  };
  return {
      page("/", get_page),
      page("/sign-in", get_page),
      page("/companies/*page", get_page),
      page("/assets/*path", get_asset),
  };
}

}  // namespace trimus::coordinator
