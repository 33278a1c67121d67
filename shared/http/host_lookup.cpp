#include "shared/http/host_lookup.h"

#include <thread>

namespace trimus::http {

HostLookup::HostLookup(const std::string& host) {
  std::packaged_task<std::vector<IpAddress>(const std::string&)> task(resolve_host);
  answer_ = task.get_future();
  std::thread([task = std::move(task), host, done = done_]() mutable {
    task(host);
    done->set();
  }).detach();
}

}  // namespace trimus::http
