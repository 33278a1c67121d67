#pragma once

#include "coordinator/store/postgres/libpq.h"
#include "coordinator/store/sql.h"

// Values in PostgreSQL's binary format.
namespace trimus::coordinator::postgres {

// A statement's parameters, as libpq takes them. It borrows the values.
class BoundValues {
 public:
  explicit BoundValues(const std::vector<Value>& values);
  BoundValues(const BoundValues&) = delete;
  BoundValues& operator=(const BoundValues&) = delete;

  int count() const { return static_cast<int>(types.size()); }

  std::vector<Oid> types;  // 0 for a null, whose type the server works out.
  std::vector<const char*> data;
  std::vector<int> lengths;
  std::vector<int> formats;

 private:
  void add(Oid type, std::string_view bytes);

  std::vector<std::string> encoded_;
};

Connection::Result read_result(PGresult* result);

}  // namespace trimus::coordinator::postgres
