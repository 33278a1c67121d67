#pragma once

#include "coordinator/store/sql.h"
#include "shared/protocol/messages.h"

// What a dispatcher knows of its runs, as a worker's journal does. A run may be another instance's, so these
// rows refer to none here.
namespace trimus::coordinator {

struct JournalKey {
  CompanyId company;
  WorkerId dispatcher;
  RunId run;
};

struct JournalEntry {
  JournalKey key;
  protocol::Offer offer;
  Timestamp started_at;
  std::string state;  // The executor's own.
};

// Adds it, or saves its time and state.
void save_journal_entry(Transaction& db, const JournalEntry& entry);
// One with a state is kept, for a reply to go on from.
void close_journal_entry(Transaction& db, const JournalKey& key, Timestamp now);
std::vector<JournalEntry> list_open_journal_entries(Snapshot& db, const CompanyId& company,
                                                    const WorkerId& dispatcher);
// Empty if there is none.
std::string find_journal_state(Snapshot& db, const JournalKey& key);
// For a dispatcher that will not be back.
void delete_journal(Transaction& db, const CompanyId& company, const WorkerId& dispatcher);
// A bounded number of those closed before `cutoff`, in every company. Returns whether it found any.
bool delete_closed_journal_entries(Transaction& db, Timestamp cutoff);

}  // namespace trimus::coordinator
