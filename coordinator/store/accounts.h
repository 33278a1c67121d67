#pragma once

#include "coordinator/model/account.h"
#include "coordinator/store/sql.h"

// Companies and tokens.
namespace trimus::coordinator {

std::optional<Company> find_company(Snapshot& db, const CompanyId& id);
std::vector<Company> list_companies(Snapshot& db);
// False if it was there already.
bool insert_company(Transaction& db, const CompanyId& id, Timestamp now);
void save_share(Transaction& db, const CompanyId& id, const Share& share);

// Returns the new token's secret, of which only a hash is kept.
std::string insert_token(Transaction& db, const Token& token);
std::optional<Token> find_token(Snapshot& db, std::string_view secret);
std::optional<Token> find_token(Snapshot& db, const TokenId& id);
// One company's tokens, or with none every token of the instance.
std::vector<Token> list_tokens(Snapshot& db, const std::optional<CompanyId>& company);
// The invitations that it made expire with it.
void revoke_token(Transaction& db, const Token& token, Timestamp now);

}  // namespace trimus::coordinator
