#pragma once

#include <libpq-fe.h>

#include <memory>

#include "shared/os/loaded_library.h"

namespace trimus::coordinator::postgres {

// libpq's functions, without their prefix. It is loaded on first use, and not linked, because it brings
// Kerberos, LDAP and GnuTLS along, which a coordinator on SQLite has no use for.
class Libpq {
 private:
  const LoadedLibrary library_{"libpq.so.5", "libpq5"};

 public:
// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): NAME is being declared.
#define TRIMUS_PQ_FUNCTION(NAME)                                             \
  const decltype(&::PQ##NAME) NAME {                                         \
    reinterpret_cast<decltype(&::PQ##NAME)>(library_.address_of("PQ" #NAME)) \
  }
  TRIMUS_PQ_FUNCTION(backendPID);
  TRIMUS_PQ_FUNCTION(clear);
  TRIMUS_PQ_FUNCTION(cmdTuples);
  TRIMUS_PQ_FUNCTION(connectdbParams);
  TRIMUS_PQ_FUNCTION(conninfoFree);
  TRIMUS_PQ_FUNCTION(conninfoParse);
  TRIMUS_PQ_FUNCTION(consumeInput);
  TRIMUS_PQ_FUNCTION(enterPipelineMode);
  TRIMUS_PQ_FUNCTION(errorMessage);
  TRIMUS_PQ_FUNCTION(finish);
  TRIMUS_PQ_FUNCTION(flush);
  TRIMUS_PQ_FUNCTION(freemem);
  TRIMUS_PQ_FUNCTION(ftype);
  TRIMUS_PQ_FUNCTION(getResult);
  TRIMUS_PQ_FUNCTION(getisnull);
  TRIMUS_PQ_FUNCTION(getlength);
  TRIMUS_PQ_FUNCTION(getvalue);
  TRIMUS_PQ_FUNCTION(isBusy);
  TRIMUS_PQ_FUNCTION(nfields);
  TRIMUS_PQ_FUNCTION(notifies);
  TRIMUS_PQ_FUNCTION(ntuples);
  TRIMUS_PQ_FUNCTION(parameterStatus);
  TRIMUS_PQ_FUNCTION(pipelineSync);
  TRIMUS_PQ_FUNCTION(resultErrorField);
  TRIMUS_PQ_FUNCTION(resultStatus);
  TRIMUS_PQ_FUNCTION(sendPrepare);
  TRIMUS_PQ_FUNCTION(sendQueryParams);
  TRIMUS_PQ_FUNCTION(sendQueryPrepared);
  TRIMUS_PQ_FUNCTION(setNoticeProcessor);
  TRIMUS_PQ_FUNCTION(setnonblocking);
  TRIMUS_PQ_FUNCTION(socket);
  TRIMUS_PQ_FUNCTION(status);
#undef TRIMUS_PQ_FUNCTION
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
};

// Throws std::runtime_error if the library is missing or older than version 14.
inline const Libpq& pq() {
  static const Libpq kFunctions;
  return kFunctions;
}

struct Release {
  void operator()(PGconn* connection) const { pq().finish(connection); }
  void operator()(PGresult* result) const { pq().clear(result); }
};
using RawConnection = std::unique_ptr<PGconn, Release>;
using RawResult = std::unique_ptr<PGresult, Release>;

}  // namespace trimus::coordinator::postgres
