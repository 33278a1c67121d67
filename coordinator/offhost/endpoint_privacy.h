#pragma once

#include "shared/model/endpoint_spec.h"
#include "shared/model/secrets.h"

// Only admins may read a lambda URL's path and query, or its headers, but services repeat them in what they
// answer. These give the values to redact, each under the name that its mark shows.
namespace trimus::coordinator {

// For a reply that succeeded, where a mark alters the answer: the path or query as a whole, and only if it
// has a word long enough to be a key.
Environment private_in_answers(const EndpointSpec& endpoint);
// For a reply that failed: the path, the query, their longer words, and the headers' values.
Environment private_in_complaints(const EndpointSpec& endpoint);

}  // namespace trimus::coordinator
