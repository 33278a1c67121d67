#include "shared/model/guardrails.h"

#include <nlohmann/json.hpp>

#include "shared/text/enum_names.h"

namespace trimus {
namespace {

constexpr EnumNames<LocalAdapters, 3> kLocalAdapterWords{
    "value",
    {{{LocalAdapters::deny, "deny"}, {LocalAdapters::warn, "warn"}, {LocalAdapters::allow, "allow"}}}};

}  // namespace

Guardrails Guardrails::of(const Environment& environment) {
  Json values = Json::object();
  for (const char* name : {kLocalAdapters, kForbidBypass, kClaudeAllowlist}) {
    if (const auto text = variable(environment, name)) values[name] = *text;
  }
  return read(Field(values));
}

Guardrails Guardrails::read(const Field& object) {
  object.allow_only({kLocalAdapters, kForbidBypass, kClaudeAllowlist});
  Guardrails guardrails;
  if (const auto field = object.find(kLocalAdapters)) {
    guardrails.local_adapters = kLocalAdapterWords.find(field->text());
    if (!guardrails.local_adapters) field->fail("must be deny, warn or allow, not " + quote(field->text()));
  }
  if (const auto field = object.find(kForbidBypass)) guardrails.forbids_bypass = field->boolean();
  if (const auto field = object.find(kClaudeAllowlist)) {
    guardrails.claude_allowlist.emplace();
    for (const std::string& word : field->words())
      guardrails.claude_allowlist->push_back(field->blamed([&] { return parse_program(word); }));
  }
  return guardrails;
}

Json Guardrails::to_json() const {
  Json json = Json::object();
  if (local_adapters && *local_adapters != LocalAdapters::allow)
    json[kLocalAdapters] = kLocalAdapterWords.name_of(*local_adapters);
  if (forbids_bypass) json[kForbidBypass] = true;
  if (claude_allowlist) json[kClaudeAllowlist] = *claude_allowlist;
  return json;
}

Guardrails Guardrails::bearing_on(Adapter adapter) const {
  if (adapter == Adapter::remote) return *this;  // A worker may give it to any other.
  return {.local_adapters = isolation_of(adapter) == Adapter::local ? local_adapters : std::nullopt,
          .forbids_bypass = forbids_bypass && cli_of(adapter),
          .claude_allowlist = cli_of(adapter) == AgentCli::claude ? claude_allowlist : std::nullopt};
}

std::string parse_program(std::string_view text) {
  // A relative path would depend on where the worker happens to be started.
  if (text.empty() || (text.front() != '/' && text.find('/') != std::string_view::npos))
    throw InvalidInput(quote(text) + " must be an absolute path, or a name to look up on the worker's PATH");
  return std::string(text);
}

}  // namespace trimus
