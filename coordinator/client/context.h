#pragma once

#include "coordinator/client/api.h"
#include "coordinator/client/arguments.h"
#include "coordinator/client/table.h"

namespace trimus::cli {

// What a subcommand works with: its arguments, the coordinator, and stdout. It acts on --company and --json.
class Context : public Arguments {
 public:
  // Connects at the first call, so that a mistake in the arguments is reported even where there is no
  // profile.
  Api& api();

  // A path that has no leading slash, such as "egress/rules", is the company's.
  Json get(std::string_view path, const http::Query& query = {});
  Json post(std::string_view path);
  Json post(std::string_view path, const Json& body);
  // A list that is not the company's spans all that the token can see, unless --company narrows it.
  Json list(std::string_view path, http::Query query = {}, std::size_t limit = Api::kAll);
  // The same for --json, which it prints as it comes.
  void print_list(std::string_view path, http::Query query = {}, std::size_t limit = Api::kAll);
  // Removes a member of a list, or with no name the one that `query` picks, and returns it. If it is not
  // there, says so and returns null, so that a removal can be repeated.
  Json remove_if_present(std::string_view list, std::string_view name, const http::Query& query = {});

  // Of the task that the argument ID names.
  std::string task_path(std::string_view rest = {}) { return api().task_path(text("ID"), rest); }
  // Those of these flags that were typed, as parameters of the same names.
  http::Query query_of(std::initializer_list<std::string> flags) const;

  bool wants_json() const { return has("--json"); }
  // Each prints the reply itself for --json, and otherwise what is for people. A null reply has no row.
  void print_text(const Json& reply, std::string_view text) const;
  void print_row(const Json& reply, const Row& row) const;
  // In place of an empty table it says `if_empty` on stderr.
  void print_table(const Json& items, const std::vector<Column>& columns, std::string_view if_empty) const;

  std::optional<int> task_status;  // Set by a command that exits as a task does, once the task has ended.

 private:
  std::string resolve(std::string_view path);

  std::optional<Api> api_;
};

}  // namespace trimus::cli
