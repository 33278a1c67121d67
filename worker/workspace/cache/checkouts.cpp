#include "worker/workspace/cache/checkouts.h"

#include "shared/os/files.h"
#include "shared/text/encoding.h"

namespace trimus::worker {
namespace {

constexpr const char* kCheckoutPrefix = "checkout-";
constexpr const char* kCheckoutFiles = "files";
// What is known of an entry, with its layer's index, takes about 400 bytes of memory.
constexpr std::size_t kMostIdleEntries = 500'000;
constexpr std::size_t kSamples = 64;

struct Waiting {
  Checkout checkout;
  std::vector<StoredLayer> layers;
};

Waiting& waiting_in(const Cache::Hold& item) { return std::any_cast<Waiting&>(item->parsed); }

std::string prefix_of(const Checkouts::Owner& owner) {
  return kCheckoutPrefix +
         sha256_hex((owner.is_confined ? "confined " : "local ") + owner.submitter).substr(0, 32) + '-';
}

// Out of kSamples.
std::size_t likeness(const Checkout& checkout, const layer::Tree& target) {
  std::size_t alike = 0;
  for (std::size_t sample = 0; sample < kSamples; ++sample)
    alike += checkout.stamp_of(target[sample * target.size() / kSamples]) != nullptr ? 1 : 0;
  // One that mostly holds other files is better kept for its own project.
  return 3 * alike * target.size() < kSamples * checkout.entry_count() ? 0 : alike;
}

}  // namespace

Checkouts::Checkouts(Cache& cache) : cache_(cache) {
  for (const Cache::Hold& item : cache_.find_idle(kCheckoutPrefix)) cache_.remove(item);
}

Checkout Checkouts::take(const Owner& owner, const layer::Tree& target, const fs::path& path) {
  const std::lock_guard lock(mutex_);
  Cache::Hold best;
  std::size_t most_alike = 0;
  for (const Cache::Hold& item : cache_.find_idle(prefix_of(owner), owner.company)) {
    const std::size_t alike = target.empty() ? 0 : likeness(waiting_in(item).checkout, target);
    if (alike <= most_alike) continue;
    most_alike = alike;
    best = item;
  }
  // Someone may have cleared the disk by hand.
  std::error_code gone;
  if (best) fs::rename(best->path / kCheckoutFiles, path, gone);
  if (best) cache_.remove(best);
  if (best && !gone) return std::move(waiting_in(best).checkout);
  make_private_directory(path);
  return {};
}

void Checkouts::give_back(const Owner& owner, Checkout checkout, const fs::path& path,
                          std::vector<StoredLayer> layers) {
  const std::lock_guard lock(mutex_);
  std::size_t entries = checkout.entry_count();
  for (const Cache::Hold& older : cache_.find_idle(kCheckoutPrefix)) {
    entries += waiting_in(older).checkout.entry_count();
    if (entries > kMostIdleEntries) cache_.remove(older);
  }
  const Cache::Hold item =
      cache_.obtain(owner.company, prefix_of(owner) + to_hex(random_bytes(8)), [](Cache::Item&) {}, [] {});
  item->size = checkout.disk_size();
  item->parsed = Waiting{std::move(checkout), std::move(layers)};
  fs::rename(path, item->path / kCheckoutFiles);
}

}  // namespace trimus::worker
