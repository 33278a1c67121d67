#include "tests/support/test_registry.h"

#include <nlohmann/json.hpp>

#include "shared/json/json.h"
#include "shared/text/encoding.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

#ifdef __aarch64__
constexpr const char* kArchitecture = "arm64";
#else
constexpr const char* kArchitecture = "amd64";
#endif

}  // namespace

OciImage::OciImage(Libc libc, const std::vector<fs::path>& layers,
                   const std::vector<std::string>& variables) {
  const fs::path blobs = directory() / "blobs/sha256";
  fs::create_directories(blobs);
  const auto add_blob = [&](const std::string& kind, const std::string& content) {
    const std::string hex = sha256_hex(content);
    replace_file(blobs / hex, content, 0644);
    return Json{{"mediaType", "application/vnd.oci.image." + kind},
                {"digest", "sha256:" + hex},
                {"size", content.size()}};
  };
  std::vector<fs::path> files{directory() / "root.tar"};
  write_test_root(files.front(), libc);
  files.insert(files.end(), layers.begin(), layers.end());
  Json manifest = {{"schemaVersion", 2}, {"mediaType", "application/vnd.oci.image.manifest.v1+json"}};
  Json config = {{"os", "linux"},
                 {"architecture", kArchitecture},
                 {"config", {{"Env", variables}}},
                 {"rootfs", {{"type", "layers"}}}};
  for (const fs::path& file : files) {
    manifest["layers"].push_back(add_blob("layer.v1.tar", read_file(file, fs::file_size(file))));
    config["rootfs"]["diff_ids"].push_back(manifest["layers"].back().at("digest"));
  }
  manifest["config"] = add_blob("config.v1+json", to_text(config));
  Json entry = add_blob("manifest.v1+json", to_text(manifest));
  entry["annotations"]["org.opencontainers.image.ref.name"] = "latest";
  replace_file(directory() / "index.json",
               to_text({{"schemaVersion", 2}, {"manifests", Json::array({entry})}}), 0644);
  replace_file(directory() / "oci-layout", R"({"imageLayoutVersion": "1.0.0"})", 0644);
}

TestRegistry::TestRegistry() : process_(prepare(), directory_.path() / "registry") {
  constexpr std::string_view kListening = "listening on ";
  if (!eventually([&] { return process_.err().find(kListening) != std::string::npos; }))
    throw std::runtime_error("the registry did not start: " + process_.err());
  const std::string rest = process_.err().substr(process_.err().find(kListening) + kListening.size());
  address_ = rest.substr(0, rest.find('"'));
}

Command TestRegistry::prepare() const {
  const fs::path config = directory_.path() / "config.yml";
  replace_file(config, "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: " +
                           directory_.path().native() + "}}\n");
  return {.argv = {"docker-registry", "serve", config}, .environment = bare_environment()};
}

std::string TestRegistry::push(const OciImage& image, const std::string& name) const {
  std::string whole = address_ + "/" + name;
  must_run({"env", "HOME=" + directory_.path().native(), "XDG_RUNTIME_DIR=" + directory_.path().native(),
            "skopeo", "copy", "--dest-tls-verify=false", "oci:" + image.directory().native() + ":latest",
            "docker://" + whole});
  return whole;
}

}  // namespace trimus::test
