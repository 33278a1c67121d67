#include <fmt/core.h>

#include "shared/base/invalid_input.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/git.h"
#include "worker/workspace/git/objects.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kLargestAttachedText = 64 * kMiB;

const layer::Version& attachment_of(const layer::Layer& layer, const char* name) {
  const auto found = layer.manifest().attachments.find(name);
  if (found == layer.manifest().attachments.end())
    throw InvalidInput(fmt::format("its layer has no {}", name));
  return found->second;
}

std::string attached_text(const layer::Layer& layer, const char* name) {
  const layer::Version& version = attachment_of(layer, name);
  if (version.size > kLargestAttachedText) throw InvalidInput(fmt::format("its {} is too large", name));
  return layer::ContentReader({&layer}).read(version);
}

Cache::Hold index_pack(const GitContext& context, const StoredLayer& stored) {
  const layer::Layer& layer = *stored.layer;
  const auto build = [&](const Cache::Item& item) {
    ScratchRepository repository(context, layer.manifest().hash);
    repository.store_in(item);
    const UniqueFd pack = repository.create("sent.pack");
    layer::ContentReader({&layer}).read(attachment_of(layer, "pack"), [&](std::string_view bytes) {
      check_progress(context);
      write_all(pack.get(), bytes);
    });
    GitProcess(context, repository.place(), R"(exec git index-pack --stdin <"$GIT_DIR/sent.pack")").finish();
  };
  return context.cache.obtain(context.company(), "pack-" + sha256_hex(stored.item->name), build,
                              [&] { check_progress(context); });
}

History history_in(const GitContext& context, layer::Hash hash, const std::vector<StoredLayer>& layers) {
  const layer::Layer& last = *layers.back().layer;
  History history{.head = last.manifest().head,
                  .branch = std::string(trim(attached_text(last, "branch"))),
                  .was_sent = true};
  if (history.head.empty()) throw InvalidInput("it names no commit");
  if (!history.branch.empty() && !is_ref_name(history.branch))
    throw InvalidInput(quote(history.branch) + " is not a branch's name");
  history.files["packed-refs"] = attached_text(last, "packed-refs");
  // Git takes a repository for shallow even if the file is empty.
  if (std::string shallow = attached_text(last, "shallow"); !shallow.empty())
    history.files["shallow"] = std::move(shallow);

  std::uint64_t size = 0;
  for (const StoredLayer& stored : layers) {
    if (stored.layer->manifest().hash != hash) throw InvalidInput("it uses another hash than the files do");
    size += attachment_of(*stored.layer, "pack").size;
  }
  if (size > context.config.max_size) {
    throw Oversize(fmt::format("the history does not fit in {} (workspaces.max_size in worker.toml)",
                               format_size(context.config.max_size)));
  }
  std::string origin;
  for (const StoredLayer& stored : layers) {
    history.objects.push_back(index_pack(context, stored));
    origin += history.objects.back()->name;
  }
  history.index = list_commit(context, origin, history.objects, history.head).entries;
  return history;
}

}  // namespace

void add_history(const GitContext& context, Source& source, const std::vector<StoredLayer>& history) {
  if (history.empty()) return;
  refuse_on_failure("cannot use the history", [&] {
    if (context.sandbox == nullptr) {
      throw std::runtime_error("git runs in a sandbox, and this worker has none (" + context.no_sandbox +
                               "); mend that, or leave out --history");
    }
    source.histories.insert(source.histories.begin(), history_in(context, source.hash(), history));
  });
}

}  // namespace trimus::worker
