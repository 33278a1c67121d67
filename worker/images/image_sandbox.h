#pragma once

#include <memory>

#include "worker/images/unpacked_image.h"
#include "worker/isolation/isolation.h"
#include "worker/settings/config.h"

namespace trimus::worker {

// The native sandbox, with an image in place of the host's programs. It borrows all but the image.
class ImageSandbox final : public Isolation {
 public:
  ImageSandbox(Isolation& sandbox, std::shared_ptr<const UnpackedImage> image, const WorkerConfig& config,
               const Environment& worker);

  const UnpackedImage& image() const { return *image_; }
  // Takes out of the image's ENV the variables that pass the test, and returns their names.
  std::vector<std::string> leave_out(const std::function<bool(const std::string&)>& test);

  AdapterSupport support() const override { return sandbox_.support(); }
  std::optional<std::uint32_t> mapped_id() const override { return sandbox_.mapped_id(); }
  std::string tools(const Launch& launch) override;
  std::unique_ptr<Execution> start(Launch launch) override;
  void remove_leftovers() override { sandbox_.remove_leftovers(); }

 private:
  void add_variables(Environment& variables) const;
  void add_driver(Launch& launch) const;

  Isolation& sandbox_;
  const std::shared_ptr<const UnpackedImage> image_;
  const WorkerConfig& config_;
  const Environment& worker_;
  Environment variables_;
};

}  // namespace trimus::worker
