#include "worker/workspace/results/patch.h"

#include <fmt/core.h>

#include <algorithm>

#include "shared/os/io.h"
#include "shared/text/units.h"
#include "worker/workspace/results/binary_literal.h"
#include "worker/workspace/results/line_diffs.h"

namespace trimus::worker {
namespace {

// Old content is in a patch only for its reader and for `git apply -R`, so it gets this part of the limit.
constexpr std::uint64_t kShareOfOldContent = 4;
constexpr std::size_t kShortId = 12;

std::string c_quoted(const std::string& path) {
  constexpr std::string_view kEscaped = "\"\\\t\n";
  std::string text;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    if (const std::size_t at = kEscaped.find(c); at != kEscaped.npos) {
      text += {'\\', "\"\\tn"[at]};
    } else if (byte < ' ' || byte > '~') {
      text += fmt::format("\\{:03o}", byte);
    } else {
      text += c;
    }
  }
  return text == path ? text : '"' + text + '"';
}

std::string label_of(const char* side, const layer::Entry& file) {
  if (!file.version.has_content()) return "/dev/null";
  // The tab shows where such a name ends.
  return c_quoted(side + file.path) + (file.path.find(' ') != std::string::npos ? "\t" : "");
}

std::string header_of(const layer::Entry& before, const layer::Entry& after, unsigned percent_alike) {
  const std::string_view old_mode = layer::git_mode_of(before.version.kind);
  const std::string_view new_mode = layer::git_mode_of(after.version.kind);
  std::string header =
      fmt::format("diff --git {} {}\n", c_quoted("a/" + before.path), c_quoted("b/" + after.path));
  if (!before.version.has_content()) return header + fmt::format("new file mode {}\n", new_mode);
  if (!after.version.has_content()) return header + fmt::format("deleted file mode {}\n", old_mode);
  if (old_mode != new_mode) header += fmt::format("old mode {}\nnew mode {}\n", old_mode, new_mode);
  if (before.path == after.path) return header;
  return header + fmt::format("similarity index {}%\nrename from {}\nrename to {}\n", percent_alike,
                              c_quoted(before.path), c_quoted(after.path));
}

std::string index_line(const layer::Version& before, const layer::Version& after, std::size_t digits) {
  const auto hex = [&](const layer::ObjectId& id, const layer::ObjectId& other) {
    return (id.empty() ? std::string(2 * other.raw().size(), '0') : id.hex()).substr(0, digits);
  };
  return fmt::format("index {}..{}{}\n", hex(before.id, after.id), hex(after.id, before.id),
                     before.kind == after.kind ? fmt::format(" {}", layer::git_mode_of(after.kind)) : "");
}

// One hunk that adds or removes all of a file.
void write_every_line(ContentSource& content, const layer::Entry& file, char mark, std::uint64_t lines,
                      const layer::Sink& out) {
  const std::string range = lines == 1 ? "1" : fmt::format("1,{}", lines);
  out(fmt::format("@@ -{} +{} @@\n", mark == '-' ? range : "0,0", mark == '+' ? range : "0,0"));
  bool is_in_line = false;
  std::string marked;
  content.read(file, [&](std::string_view bytes) {
    marked.clear();
    while (!bytes.empty()) {
      const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size()) + 1);
      if (!is_in_line) marked += mark;
      marked += line;
      is_in_line = line.back() != '\n';
      bytes.remove_prefix(line.size());
    }
    out(marked);
  });
  if (is_in_line) out("\n\\ No newline at end of file\n");
}

// Cheap to tell, and never too low.
std::uint64_t most_in_patch(const PathChange& change) {
  const std::uint64_t names = change.base().path.size() + change.path().size();
  return kKiB + 16 * names + 3 * (change.base().version.size + change.after.version.size);
}

class PatchFormat {
 public:
  PatchFormat(ChangeSet& changes, const LineDiffs& diffs, std::uint64_t room_for_old_content)
      : changes_(changes), diffs_(diffs) {
    std::vector<std::uint64_t> sizes;
    for (const PathChange* change : changes.delivered_files()) {
      if (!change->is_mergeable && !change->is_renamed_away() &&
          change->base().version.id != change->after.version.id)
        sizes.push_back(change->base().version.size);
    }
    std::ranges::sort(sizes);
    for (const std::uint64_t size : sizes) {
      if (size > room_for_old_content) {
        too_large_to_show_ = size;
        break;
      }
      room_for_old_content -= size;
    }
  }

  void write(const PathChange& change, const layer::Sink& out) const {
    const layer::Version& before = change.base().version;
    const layer::Version& after = change.after.version;
    if (change.is_renamed_away() || (!before.has_content() && !after.has_content())) return;
    if (before.has_content() && after.has_content() &&
        (before.kind == layer::Kind::link) != (after.kind == layer::Kind::link)) {
      write_section(change, change.before, {change.path()}, out);
      write_section(change, {change.path()}, change.after, out);
    } else {
      write_section(change, change.base(), change.after, out);
    }
  }

 private:
  void write_section(const PathChange& change, const layer::Entry& before, const layer::Entry& after,
                     const layer::Sink& out) const {
    out(header_of(before, after, change.percent_alike));
    if (before.version.id == after.version.id) return;
    const std::string index = index_line(before.version, after.version, kShortId);
    if (before.version.size == 0 && after.version.size == 0) return out(index);
    const std::string start =
        fmt::format("{}--- {}\n+++ {}\n", index, label_of("a/", before), label_of("b/", after));
    if (change.is_mergeable) {
      out(start);
      return diffs_.write(change, out);
    }
    const bool shows_old = before.version.size < too_large_to_show_;
    if (before.version.size == 0 || (after.version.size == 0 && shows_old)) {
      const bool is_added = before.version.size == 0;
      ContentSource& content = is_added ? changes_.new_content() : changes_.old_content();
      const layer::Entry& file = is_added ? after : before;
      if (const auto lines = count_lines(content, file)) {
        out(start);
        return write_every_line(content, file, is_added ? '+' : '-', *lines, out);
      }
    }
    out(index_line(before.version, after.version, std::string::npos) + "GIT binary patch\n");
    write_binary_literal(changes_.new_content(), after, out);
    if (shows_old) write_binary_literal(changes_.old_content(), before, out);
  }

  ChangeSet& changes_;
  const LineDiffs& diffs_;
  std::uint64_t too_large_to_show_ = UINT64_MAX;
};

}  // namespace

void write_patch(ChangeSet& changes, layer::Hash hash, const std::filesystem::path& scratch,
                 const Collection& collection, int out) {
  const LineDiffs diffs(changes, hash, scratch, collection);
  const PatchFormat format(changes, diffs, collection.max_result_size / kShareOfOldContent);
  std::uint64_t most = 0;
  for (const PathChange* change : changes.delivered_files()) most += most_in_patch(*change);
  if (most > collection.max_result_size) {
    changes.fit(collection.max_result_size, [&](const PathChange& change) {
      std::uint64_t size = 0;
      format.write(change, [&](std::string_view bytes) { size += bytes.size(); });
      return size;
    });
  }
  std::string pending;
  for (const PathChange* change : changes.delivered_files()) {
    collection.checkpoint();
    format.write(*change, [&](std::string_view bytes) {
      if (pending.append(bytes).size() < 256 * kKiB) return;
      write_all(out, pending);
      pending.clear();
    });
  }
  write_all(out, pending);
}

}  // namespace trimus::worker
