#include "coordinator/client/apply/git.h"

#include "shared/text/strings.h"

namespace trimus::cli::apply {
namespace {

std::string without_line_end(std::string text) {
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

}  // namespace

Git Git::with_index_in(const fs::path& scratch) const {
  Git git = with_setting("core.splitIndex=false").with_setting("core.sparseCheckout=false");
  git.set_variable("GIT_INDEX_FILE", scratch / "index");
  return git;
}

Git Git::with_objects_in(const fs::path& scratch) const {
  Git git = *this;
  fs::create_directories(scratch / "objects/info");
  replace_file(scratch / "objects/info/alternates",
               (directory() / line({"rev-parse", "--git-path", "objects"})).native() + "\n");
  git.set_variable("GIT_OBJECT_DIRECTORY", scratch / "objects");
  return git;
}

Git Git::with_setting(std::string setting) const {
  Git git = *this;
  git.add_setting(std::move(setting));
  return git;
}

std::string Git::line(const Words& arguments, std::string_view input) const {
  return without_line_end(run(arguments, input));
}

std::optional<std::string> Git::find_line(const Words& arguments) const {
  CommandResult result = attempt(arguments);
  if (result.status != 0) return std::nullopt;
  return without_line_end(std::move(result.out));
}

std::set<std::string> Git::existing(const std::set<std::string>& ids, std::string_view type) const {
  std::string asked;
  for (const std::string& id : ids) asked += id + "\n";
  std::set<std::string> found;
  for (const std::string& answer : split(run({"cat-file", "--batch-check"}, asked), '\n')) {
    const Words words = split(answer, ' ');
    if (words.size() == 3 && words[1] == type && ids.contains(words[0])) found.insert(words[0]);
  }
  return found;
}

std::set<std::string> Git::converted(const Words& paths, const Words& further) const {
  Words arguments{"check-attr", "-z", "--stdin", "filter", "working-tree-encoding", "ident"};
  arguments.insert(arguments.end(), further.begin(), further.end());
  std::string asked;
  for (const std::string& path : paths) asked += path + '\0';
  const Words answers = split(run(arguments, asked), '\0');
  std::set<std::string> found;
  for (std::size_t at = 0; at + 2 < answers.size(); at += 3) {
    const std::string& value = answers[at + 2];
    if (value != "unspecified" && value != "unset" && (answers[at + 1] != "eol" || value != "lf"))
      found.insert(answers[at]);
  }
  return found;
}

Git::Merged Git::merge(std::string_view ours, std::string_view base, std::string_view theirs,
                       const std::string& their_label) const {
  const UniqueFd our_file = memory_file("ours", ours);
  const UniqueFd base_file = memory_file("base", base);
  const UniqueFd their_file = memory_file("theirs", theirs);
  Command merging = command({"merge-file", "--stdout", "-L", "yours", "-L", "before", "-L", their_label,
                             "/proc/self/fd/3", "/proc/self/fd/4", "/proc/self/fd/5"});
  merging.descriptors = {{3, our_file.get()}, {4, base_file.get()}, {5, their_file.get()}};
  merging.directory = "/";  // It needs no repository, and a damaged one would stop it.
  CommandResult result = finish(std::move(merging));
  // Up to this, the status counts the conflicts.
  if (result.status > 127) fail(result.err);
  return {std::move(result.out), result.status > 0};
}

}  // namespace trimus::cli::apply
