#pragma once

#include "coordinator/http/call.h"

// The rows of the route table that speak A2A.
namespace trimus::coordinator::handlers {

http::Response a2a_card(Call& call);
http::Response a2a_old_card(Call& call);
http::Response a2a_json_rpc(Call& call);

http::Response a2a_send(Call& call);
http::Response a2a_send_streaming(Call& call);
http::Response a2a_get(Call& call);
http::Response a2a_list(Call& call);
http::Response a2a_cancel(Call& call);
http::Response a2a_subscribe(Call& call);
http::Response a2a_extended_card(Call& call);
http::Response a2a_push_config(Call& call);

}  // namespace trimus::coordinator::handlers
