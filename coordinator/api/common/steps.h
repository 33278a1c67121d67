#pragma once

#include <nlohmann/json.hpp>

#include "coordinator/store/history.h"
#include "shared/json/field.h"

// What every time series of the API shares.
namespace trimus::coordinator {

// From a query's `period`, `step` and `until`. Steps start at multiples of their length, so a plot that is
// asked for again keeps its past. Throws InvalidInput.
Steps read_steps(const Field& query, Timestamp now);

// `point_at` gives the fields of one step.
Json series_view(const Steps& steps, const std::function<Json(std::size_t)>& point_at);

}  // namespace trimus::coordinator
