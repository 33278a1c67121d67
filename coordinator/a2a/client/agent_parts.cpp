#include "coordinator/a2a/client/agent_parts.h"

#include <fmt/core.h>

#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "coordinator/a2a/client/mirrored_task.h"
#include "coordinator/a2a/client/peer_http.h"
#include "coordinator/a2a/client/returned_files.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/time/sleep.h"

namespace trimus::coordinator {
namespace {

using Kind = a2a::Part::Kind;

constexpr std::size_t kMaxResultBytes = kMiB;  // What a result keeps of text, and of data.
constexpr int kDownloadTries = 3;

bool is_patch(const a2a::Part& part) {
  const std::string type = to_lower(trim(part.media_type.substr(0, part.media_type.find(';'))));
  return (type == "text/x-diff" || type == "text/x-patch") &&
         (part.kind == Kind::text || part.kind == Kind::raw);
}

// A streamed file comes as parts of one artifact, of which only the first need have its name.
bool continues_file(const a2a::Part& part, const a2a::Part& first) {
  if (part.kind != first.kind || part.kind == Kind::url || part.kind == Kind::data) return false;
  if (first.filename.empty() && !is_patch(first)) return false;
  if (!part.media_type.empty() && part.media_type != first.media_type) return false;
  return part.filename == first.filename || (part.filename.empty() && part.kind == Kind::raw);
}

class ResultCollector {
 public:
  ResultCollector(Delegation& delegation, const PeerAccessSource& access)
      : delegation_(delegation),
        access_(access),
        files_(delegation.terms().scratch_directory, delegation.terms().max_file_bytes) {}

  void add(const std::vector<a2a::Part>& parts, const std::string& name) {
    const a2a::Part* open = nullptr;
    bool open_is_patch = false;
    for (const a2a::Part& part : parts) {
      if (open == nullptr || !continues_file(part, *open)) {
        open = &part;
        open_is_patch = is_patch(part) && patch_.empty() && delegation_.spec().workspace;
        if (!open_is_patch && !begin_file(part, part.filename.empty() ? name : part.filename)) {
          open = nullptr;
          continue;
        }
      }
      if (open_is_patch) {
        patch_ += part.content;
      } else {
        files_.append(part.content);
      }
    }
  }

  RunResult finish(std::string text) {
    RunResult result;
    if (text.size() > kMaxResultBytes) add_file("result.txt", redactor().redact(text));
    if (!text.empty()) result.text = std::move(text);
    if (!data_.empty()) {
      std::string data = to_text(data_.size() == 1 ? data_.front() : data_);
      if (data.size() > kMaxResultBytes) {
        add_file("data.json", data);
        delegation_.job().omit(
            {Omission::Part::result, Omission::kSizeLimit,
             fmt::format("the result's data is over {}, so it is the file data.json instead",
                         format_size(kMaxResultBytes))});
      } else {
        result.data = std::move(data);
      }
    }
    if (patch_.size() > delegation_.terms().max_file_bytes) throw bad_reply("its patch is too large");
    withhold_token();
    if (!patch_.empty()) store(FileKind::patch, [&](int out) { write_all(out, patch_); });
    if (!files_.empty()) store(FileKind::artifacts, [&](int out) { files_.pack(out); });
    return result;
  }

 private:
  const Redactor& redactor() const { return delegation_.job().redactor(); }

  // Members can read the files, and not the peer's token. A mark in its place would corrupt them.
  void withhold_token() {
    Job& job = delegation_.job();
    if (redactor().redact(patch_) != patch_) {
      patch_.clear();
      job.omit({Omission::Part::patch, Omission::kSecret, "the patch is withheld, since it holds a secret"});
    }
    for (const std::string& found : files_.withhold_secrets(redactor())) {
      const std::string path = redactor().redact(found);
      job.omit({Omission::Part::artifacts, Omission::kSecret,
                fmt::format("{} is withheld from the artifacts, since it holds a secret", quote(path)),
                path});
    }
  }

  // Returns false if the part's content is not a file's, having dealt with it.
  bool begin_file(const a2a::Part& part, const std::string& name) {
    if (part.kind == Kind::data) {
      data_.push_back(part.data);
    } else if (part.kind == Kind::url) {
      download(part.content, name);
    } else if (part.kind == Kind::raw || !part.filename.empty()) {
      files_.begin(name);
      return true;
    }
    return false;
  }

  void add_file(const std::string& name, std::string_view content) {
    files_.begin(name);
    files_.append(content);
  }

  void fetch_into_file(const std::string& url) {
    const auto append = [&](std::string_view bytes) {
      files_.append(bytes);
      return true;
    };
    call_peer(access_,
              {.url = read_from_peer([&] { return http::Url::parse(url); }),
               .accept = "*/*",
               .timeout = std::chrono::hours(1),
               .max_reply_bytes = std::numeric_limits<std::uint64_t>::max()},
              {.on_body = append}, delegation_.job().stop_token());
  }

  // The work is done, so a file that cannot be had does not fail it: its URL is kept in its place.
  void download(const std::string& url, const std::string& name) {
    for (int tries = 1;; ++tries) {
      files_.begin(name);
      try {
        return fetch_into_file(url);
      } catch (...) {
        const PeerError error = current_peer_error();
        files_.drop();
        const std::stop_token stop = delegation_.job().stop_token();
        const bool try_again = error.retry() != PeerError::Retry::never && tries < kDownloadTries;
        if (!sleep_for(stop, std::chrono::seconds(try_again ? tries : 0))) throw Delegation::Stopped();
        if (try_again) continue;
        const std::string path = redactor().redact(name);
        delegation_.omit(
            {Omission::Part::artifacts, Omission::kError,
             fmt::format("kept only the URL of {}, which could not be fetched", quote(path)), path},
            error.what());
        return add_file(name + ".url", url + "\n");
      }
    }
  }

  void store(FileKind kind, const std::function<void(int)>& write) {
    const UniqueFd file = delegation_.job().scratch_file();
    write(file.get());
    delegation_.job().store_file(kind, file.get());
  }

  Delegation& delegation_;
  const PeerAccessSource& access_;
  ReturnedFiles files_;
  std::string patch_;
  Json data_ = Json::array();
};

}  // namespace

RunResult store_results(Delegation& delegation, const PeerAccessSource& access, const a2a::Task& task) {
  ResultCollector collector(delegation, access);
  std::string text;
  for (const a2a::Artifact& artifact : task.artifacts) {
    collector.add(artifact.parts, artifact.name.empty() ? "file" : artifact.name);
    const std::string more = text_of(artifact.parts);
    if (!more.empty() && !text.empty() && !text.ends_with('\n')) text += '\n';
    text += more;
  }
  if (const auto& message = task.status.message) {
    collector.add(message->parts, "file");
    if (text.empty() && task.status.state == a2a::State::completed) text = text_of(*message);
  }
  return collector.finish(std::move(text));
}

}  // namespace trimus::coordinator
