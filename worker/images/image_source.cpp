#include "worker/images/image_source.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/model/container_spec.h"
#include "shared/os/child_process.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/isolation/container/images.h"
#include "worker/workspace/cache/trees.h"

namespace trimus::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::seconds kRegistryPatience{30};
constexpr std::size_t kLargestDocument = 4 * kMiB;  // Of a manifest or a configuration, as skopeo has it.
constexpr std::size_t kLargestEnvironment = 256 * kKiB;
constexpr std::size_t kMostLayers = 512;

// How skopeo words a registry's "no". It has no exit code for that.
constexpr std::string_view kDenials[] = {
    "manifest unknown",        "name unknown", "not known to registry", "unauthorized", "denied",
    "authentication required", "not found",    "username/password",     "forbidden"};

#if defined(__x86_64__)
constexpr std::string_view kArchitecture = "amd64";
#elif defined(__aarch64__)
constexpr std::string_view kArchitecture = "arm64";
#else
constexpr std::string_view kArchitecture;
#endif

class ToolFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string content_of(const UniqueFd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), kLargestDocument, "what a program printed");
}

// skopeo's last line is `time="..." level=fatal msg="..."`.
std::string complaint_in(const std::string& errors) {
  std::string line = split(trim(errors), '\n').back();
  constexpr std::string_view kMessage = " msg=\"";
  if (const std::size_t at = line.find(kMessage); at != std::string::npos && line.ends_with('"')) {
    line = line.substr(at + kMessage.size(), line.size() - at - kMessage.size() - 1);
    std::erase(line, '\\');
  }
  return printable(trim(line.substr(0, 1000)));
}

// It has the worker's environment, for the logins, proxies and certificates of the worker's account.
void run_tool(Command command, const Checkpoint& checkpoint) {
  const std::string name = command.argv.front();
  const auto program = find_program(name, command.environment);
  if (!program) throw std::runtime_error(name + " is not on the worker's PATH; install it");
  command.argv.front() = fs::absolute(*program);
  // Without it skopeo looks for logins in /run/containers, and gives up if root has closed that.
  if (::geteuid() != 0) command.environment.emplace("XDG_RUNTIME_DIR", "/nonexistent");
  const UniqueFd errors = memory_file("errors", {});
  command.descriptors[STDERR_FILENO] = errors.get();
  command.new_session = true;
  ChildProcess child(command);
  while (!child.wait_until(Clock::now() + 100ms)) checkpoint();
  if (child.wait() == 0) return;
  const std::string complaint = complaint_in(content_of(errors));
  throw ToolFailed(complaint.empty() ? fmt::format("{} exited with {}", name, child.wait()) : complaint);
}

fs::path blob_in(const fs::path& layout, const Field& descriptor) {
  return layout / "blobs/sha256" / descriptor.at("digest").parsed(hex_of_digest);
}

Json document_at(const fs::path& path) { return parse_json(read_file(path, kLargestDocument)); }

void require_own_platform(const Field& config) {
  const std::string system = config.at("os").text();
  const std::string architecture = config.at("architecture").text();
  if (system == "linux" && (kArchitecture.empty() || architecture == kArchitecture)) return;
  throw InvalidInput(fmt::format("it is for {}, and this host is linux/{}; build it for that too",
                                 quote(system + "/" + architecture), kArchitecture));
}

Environment environment_in(const Field& config) {
  Environment environment;
  const auto list = config.section("config").find("Env");
  if (!list) return environment;
  std::size_t size = 0;
  for (const Field& item : list->items()) {
    const std::string text = item.c_string();
    size += text.size() + 1;
    if (size > kLargestEnvironment)
      throw InvalidInput("its ENV is larger than " + format_size(kLargestEnvironment));
    if (const std::size_t equals = text.find('='); equals != std::string::npos && equals > 0)
      environment[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return environment;
}

// skopeo has chosen this host's platform, and checked each blob against its digest.
DownloadedImage read_layout(const fs::path& layout) {
  const Json index = document_at(layout / "index.json");
  const Json manifest = document_at(blob_in(layout, Field(index).at("manifests").items().at(0)));
  const Json config = document_at(blob_in(layout, Field(manifest).at("config")));
  require_own_platform(Field(config));
  DownloadedImage image{.environment = environment_in(Field(config))};
  for (const Field& layer : Field(manifest).at("layers").items()) {
    image.layers.push_back(blob_in(layout, layer));
    if (image.layers.size() > kMostLayers)
      throw InvalidInput(fmt::format("it has more than {} layers", kMostLayers));
    if (!fs::exists(image.layers.back()))
      throw InvalidInput("a layer is kept at a URL of its own, which the worker does not fetch");
  }
  return image;
}

// A directory with the same blobs, and one image. The original's names may move while it is copied.
void make_layout_of_one(const fs::path& layout, const Json& entry, const fs::path& original) {
  make_private_directory(layout);
  fs::create_directory_symlink(original / "blobs", layout / "blobs");
  replace_file(layout / "oci-layout", R"({"imageLayoutVersion": "1.0.0"})");
  replace_file(layout / "index.json", to_text({{"schemaVersion", 2}, {"manifests", Json::array({entry})}}));
}

}  // namespace

std::string hex_of_digest(std::string_view digest) {
  constexpr std::string_view kPrefix = "sha256:";
  if (digest.starts_with(kPrefix) && digest.size() == kPrefix.size() + 64 &&
      digest.find_first_not_of("0123456789abcdef", kPrefix.size()) == std::string_view::npos) {
    return std::string(digest.substr(kPrefix.size()));
  }
  throw InvalidInput(quote(digest) + " is not a digest; write sha256: and 64 lowercase hex digits");
}

ImageSource::ImageSource(const ImageRule& rule, const std::string& name, const Environment& worker)
    : rule_(rule), worker_(worker), repository_(name), tag_("latest") {
  if (const std::size_t at = repository_.find('@'); at != std::string::npos) {
    digest_ = repository_.substr(at + 1);
    hex_of_digest(digest_);
    repository_.erase(at);
  }
  if (const std::size_t colon = repository_.find(':', repository_.rfind('/') + 1);
      colon != std::string::npos) {
    tag_ = repository_.substr(colon + 1);
    repository_.erase(colon);
  }
  // The engine would take it for the id of any image that it has.
  if (repository_ == "sha256") throw InvalidInput("a digest needs a name; write NAME@sha256:HEX");
}

std::string ImageSource::name_with_version() const {
  return is_pinned() ? repository_ + "@" + digest_ : repository_ + ":" + tag_;
}

// Docker asks no certificate of such a registry either. The pattern must name it, and not only the task.
bool ImageSource::is_on_loopback() const {
  const std::string_view registry = image_registry(rule_.pattern);
  const std::string_view host = registry.substr(0, registry.find(':'));
  return host == "localhost" || host == "127.0.0.1";
}

std::string ImageSource::digest_in_registry(const Checkpoint& checkpoint) const {
  const UniqueFd manifest = memory_file("manifest", {});
  Command inspect{.argv = {"skopeo", "inspect", "--raw"},
                  .environment = worker_,
                  .descriptors = {{STDOUT_FILENO, manifest.get()}}};
  if (is_on_loopback()) inspect.argv.emplace_back("--tls-verify=false");
  inspect.argv.push_back("docker://" + name_with_version());
  const Deadline deadline = Clock::now() + kRegistryPatience;
  try {
    run_tool(std::move(inspect), [&] {
      checkpoint();
      if (Clock::now() >= deadline)
        throw RegistryIsAway("its registry did not answer in " + format_duration(kRegistryPatience));
    });
  } catch (const ToolFailed& failure) {
    const std::string words = to_lower(failure.what());
    if (std::ranges::none_of(kDenials, [&](std::string_view no) { return words.find(no) != words.npos; }))
      throw RegistryIsAway(failure.what());
    throw std::runtime_error(fmt::format(
        "{}; check its name, and that the worker's account has done `docker login` or `skopeo login`",
        failure.what()));
  }
  return "sha256:" + sha256_hex(content_of(manifest));
}

// Some tools give an entry its image's whole name, and others only the tag.
Json ImageSource::entry_in_directory() const {
  const Json index = document_at(rule_.directory / "index.json");
  Json by_tag;
  for (const Field& entry : Field(index).at("manifests").items()) {
    const auto annotation = entry.section("annotations").find("org.opencontainers.image.ref.name");
    const std::string name = annotation ? annotation->text() : "";
    if (is_pinned()) {
      const bool is_anothers =
          name.find_first_of(":/") != std::string::npos && !name.starts_with(repository_ + ":");
      if (entry.at("digest").text() == digest_ && !is_anothers) return entry.json();
    } else if (name == name_with_version()) {
      return entry.json();
    } else if (name == tag_) {
      by_tag = entry.json();
    }
  }
  if (by_tag.is_null()) throw std::runtime_error("the host's OCI directory has no such image");
  return by_tag;
}

std::string ImageSource::find_digest(const Checkpoint& checkpoint) const {
  if (rule_.source == ImageRule::Source::engine) {
    if (const auto image = find_image(Engine(worker_), name_with_version())) return image->id;
    throw std::runtime_error("the host's Docker engine has no such image; build or pull it there");
  }
  std::string digest =
      is_remote() ? digest_in_registry(checkpoint) : entry_in_directory().at("digest").get<std::string>();
  if (is_pinned() && digest != digest_) throw std::runtime_error("its registry sent another image");
  return digest;
}

DownloadedImage ImageSource::download(const std::string& digest, const fs::path& scratch,
                                      const std::function<void(std::uint64_t)>& on_size) const {
  const fs::path copy = scratch / "copy";
  make_private_directory(copy);
  // As an OCI directory, because skopeo then follows no URL that a manifest gives for a layer.
  Command skopeo{.argv = {"skopeo", "--tmpdir", copy, "copy", "--quiet", "--remove-signatures",
                          "--dest-oci-accept-uncompressed-layers"},
                 .environment = worker_,
                 .directory = scratch};
  if (is_remote()) {
    if (is_on_loopback()) skopeo.argv.emplace_back("--src-tls-verify=false");
    skopeo.argv.insert(skopeo.argv.end(), {"--retry-times=2", "docker://" + repository_ + "@" + digest});
  } else if (rule_.source == ImageRule::Source::directory) {
    const Json entry = entry_in_directory();
    if (entry.at("digest") != digest)
      throw std::runtime_error("it was replaced just now; submit the task again");
    make_layout_of_one(scratch / "source", entry, rule_.directory);
    skopeo.argv.emplace_back("oci:source");
  } else {
    // Older versions of skopeo speak an API that newer engines refuse.
    const UniqueFd saved = open_file(scratch / "saved.tar", O_WRONLY | O_CREAT | O_EXCL);
    run_tool({.argv = {"docker", "image", "save", digest},
              .environment = worker_,
              .descriptors = {{STDOUT_FILENO, saved.get()}}},
             [&] { on_size(fs::file_size(scratch / "saved.tar")); });
    skopeo.argv.emplace_back("docker-archive:saved.tar");
  }
  skopeo.argv.emplace_back("oci:copy/image:image");
  const auto measure = [&] { on_size(measure_tree(copy, UINT64_MAX, Directory::Access::leave, [] {})); };
  run_tool(std::move(skopeo), measure);
  measure();
  fs::remove(scratch / "saved.tar");
  return read_layout(copy / "image");
}

}  // namespace trimus::worker
