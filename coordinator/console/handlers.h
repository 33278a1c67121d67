#pragma once

#include "coordinator/http/call.h"

namespace trimus::coordinator::handlers {

// pages.cpp. They need no credential, and hold no data: a page gets that from the API.
http::Response get_page(Call& call);
http::Response get_asset(Call& call);

// sign_in.cpp
http::Response create_link(Call& call);
http::Response sign_in(Call& call);
http::Response get_session(Call& call);
http::Response sign_out(Call& call);

}  // namespace trimus::coordinator::handlers
