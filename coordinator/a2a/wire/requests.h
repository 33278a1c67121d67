#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/a2a/wire/objects.h"

// The parameters of A2A's methods. See objects.h for how they are read and written.
namespace trimus::a2a {

// Absent leaves the amount to the server.
using HistoryLength = std::optional<std::size_t>;

struct SendRequest {
  Message message;
  HistoryLength history_length;
  bool return_immediately = false;
  Json metadata;
};

struct ListRequest {
  std::string context_id;
  std::optional<State> state;
  std::optional<Timestamp> changed_since;  // Inclusive.
  std::size_t page_size = 50;              // From 1 to 100.
  std::string page_token;
  HistoryLength history_length;
  bool include_artifacts = false;
};

struct TaskPage {
  std::vector<Task> tasks;      // The latest status first.
  std::string next_page_token;  // Empty on the last page.
  std::size_t page_size = 0;
  std::size_t total_size = 0;
};

Json encode(const SendRequest& request);
Json encode(const TaskPage& page);

// Also throws Error, for a request for push notifications.
SendRequest read_send_request(const Field& field);
ListRequest read_list_request(const Field& field);
HistoryLength read_history_length(const Field& holder);

}  // namespace trimus::a2a
