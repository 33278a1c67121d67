#pragma once

#include "coordinator/http/call.h"
#include "coordinator/store/denials.h"

// One function for each row of the route table, which has checked the credential, the company and the role.
namespace trimus::coordinator::handlers {

// access_handlers.cpp
http::Response whoami(Call& call);
http::Response get_companies(Call& call);
http::Response create_company(Call& call);
http::Response create_token(Call& call);
http::Response get_tokens(Call& call);
http::Response delete_token(Call& call);

// task_handlers.cpp
http::Response submit_task(Call& call);
http::Response get_tasks(Call& call);
http::Response get_task(Call& call);
http::Response cancel_task(Call& call);
http::Response retry_task(Call& call);
http::Response reply_to_task(Call& call);
http::Response get_log(Call& call);

// explain_handlers.cpp
http::Response explain_task(Call& call);

// steering_handlers.cpp
http::Response tag_worker(Call& call);
http::Response drain_worker(Call& call);
http::Response resume_worker(Call& call);
http::Response revoke_worker(Call& call);
http::Response remove_worker(Call& call);
http::Response update_company(Call& call);

// preset_handlers.cpp
http::Response set_secret(Call& call);
http::Response get_secrets(Call& call);
http::Response remove_secret(Call& call);
http::Response create_agent(Call& call);
http::Response update_agent(Call& call);
http::Response get_agents(Call& call);
http::Response get_agent(Call& call);
http::Response remove_agent(Call& call);

// skill_handlers.cpp
http::Response publish_agent(Call& call);
http::Response unpublish_agent(Call& call);
http::Response get_turn_log(Call& call);
http::Response get_turn_patch(Call& call);
http::Response get_turn_artifacts(Call& call);

// audit.cpp
http::Response get_audit(Call& call);

// usage_handlers.cpp
http::Response get_usage(Call& call);

// price_handlers.cpp
http::Response get_prices(Call& call);
http::Response set_price(Call& call);
http::Response remove_price(Call& call);

// file_handlers.cpp
http::Response get_limits(Call& call);
http::Response upload_part(Call& call);
http::Response caller_upload_part(Call& call);
http::Response get_patch(Call& call);
http::Response get_artifacts(Call& call);
http::Response get_workspace(Call& call);
http::Response run_file_part(Call& call);

// egress_handlers.cpp
http::Response get_rules(Call& call);
http::Response add_rules(Call& call);
http::Response remove_rule(Call& call);
http::Response get_denial_events(Call& call);
http::Response get_denied_names(Call& call);
http::Response check_host(Call& call);

// invitation_handlers.cpp
http::Response invite(Call& call);
http::Response get_invitations(Call& call);
http::Response withdraw_invitation(Call& call);
http::Response get_protected_tags(Call& call);
http::Response remove_protected_tag(Call& call);

// enrolment_handlers.cpp
http::Response join(Call& call);
http::Response renew(Call& call);
http::Response get_authorities(Call& call);

// fleet_handlers.cpp
http::Response get_workers(Call& call);
http::Response get_worker(Call& call);

// worker_handlers.cpp
http::Response hello(Call& call);
http::Response claim(Call& call);
http::Response confirm(Call& call);
http::Response report(Call& call);
http::Response heartbeat(Call& call);

// series_handlers.cpp
http::Response get_activity(Call& call);
http::Response get_denial_timeline(Call& call);

// artifact_handlers.cpp
http::Response get_artifact_files(Call& call);
http::Response get_artifact_file(Call& call);

// egress_handlers.cpp, for the plots
http::Response get_egress_presets(Call& call);
DenialFilter read_denial_filter(const Call& call);

}  // namespace trimus::coordinator::handlers
