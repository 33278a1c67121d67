#pragma once

namespace trimus::protocol {

// A GET with `company` and `run`, by a worker that has restarted and must collect what that run left. The
// answer is a Assignment whose only secret is the history key, with which the worker unseals the values
// that it was given. It changes nothing, and is answered until the run's outcome has been reported, even if
// the run was given up.
inline constexpr const char* kRecallPath = "/v1/worker/task";

}  // namespace trimus::protocol
