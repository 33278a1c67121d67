#pragma once

#include <string_view>

#include "shared/http/request_stream.h"
#include "worker/broker/headers.h"

namespace trimus::worker {

// A run's connection to its broker, good for one request. The library reads the request from it. It does not
// write the reply, since it can only pull a body from a source, while the provider's is pushed. One thread.
class RunStream final : public http::RequestStream {
 public:
  using RequestStream::RequestStream;

  // Reads fail past either, however the bytes dribble in.
  void allow(std::size_t bytes, Clock::duration time);

  // From now on the library can neither read nor write.
  void take_from_library() { is_taken_ = true; }

  // Whether the run has closed the connection, or its own half of it.
  bool has_left() const;
  // Waits, and returns false as soon as the run has left or its broker closes.
  bool stays_until(Deadline deadline) const;
  bool has_replied() const { return has_replied_; }
  // Each returns whether the run is still listening.
  bool begin_reply(int status, const HeaderList& headers);
  bool send_body(std::string_view bytes);
  bool end_reply();

  ssize_t read(char* data, size_t size) override;
  ssize_t write(const char* data, size_t size) override;

 private:
  bool send(std::string_view bytes);

  std::size_t allowance_ = 0;
  bool is_taken_ = false;
  bool has_replied_ = false;
  bool is_broken_ = false;
};

}  // namespace trimus::worker
