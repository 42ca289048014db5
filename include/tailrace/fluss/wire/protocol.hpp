#pragma once

// The calls that a reader makes, and what the server's error codes mean to it.

#include <cstdint>
#include <string>
#include <string_view>

#include "tailrace/error.hpp"
#include "tailrace/fluss/transport.hpp"
#include "tailrace/fluss/wire/proto.hpp"

namespace tailrace::fluss {

/// The key at bytes 4 and 5 of a request. Each is spoken in version 0.
enum class api : std::int16_t {
  api_versions = 1000,
  table_info = 1007,
  list_partitions = 1009,
  table_schema = 1011,
  metadata = 1012,
  fetch_log = 1015,
  list_offsets = 1021,
  latest_kv_snapshots = 1023,
  kv_snapshot_metadata = 1024,
  storage_token = 1025,
  lake_snapshot = 1032,
  authenticate = 1038,
};

namespace detail {

enum class error_code : std::int32_t {
  unknown = -1,
  none = 0,
  network = 1,
  unsupported_version = 2,
  corrupt_message = 3,
  no_database = 4,
  no_table = 7,
  no_schema = 9,
  log_storage = 10,
  kv_storage = 11,
  not_leader = 12,
  corrupt_record = 14,
  invalid_table = 15,
  invalid_database = 16,
  offset_out_of_range = 19,
  unknown_bucket = 21,
  fenced_leader = 24,
  timeout = 25,
  storage = 26,
  no_storage_token = 30,
  invalid_projection = 34,
  no_partition = 36,
  invalid_timestamp = 38,
  no_kv_snapshot = 41,
  no_leader = 44,
  login_denied = 46,
  not_authorized = 48,
  login_unavailable = 51,
  no_lake_snapshot = 53,
  coordinator_moved = 65,
  storage_busy = 72,
  throttled = 73,
  stale_bucket_count = 74,
};

/// What a server said of a request, or of one bucket in it.
struct verdict {
  error_code code = error_code::none;
  std::string text;

  /// From a code at `tag` and a message at the next. Only the first line of a stack trace is kept.
  static verdict in(message const& fields, int tag) {
    auto const words = fields.find_text(tag + 1).value_or("");
    return {static_cast<error_code>(fields.find_number(tag).value_or(0)),
            std::string(words.substr(0, words.find_first_of("\r\n")).substr(0, 500))};
  }

  bool ok() const { return code == error_code::none; }

  /// Throws the error that fits, unless all is well.
  void check(std::string_view subject) const {
    using enum error_code;
    if (ok()) return;
    auto const said = fmt::format("{} (Fluss error {})", text, static_cast<int>(code));
    switch (code) {
      case network:
      case corrupt_message:
      case no_schema:
      case log_storage:
      case kv_storage:
      case not_leader:
      case corrupt_record:
      case offset_out_of_range:
      case unknown_bucket:
      case fenced_leader:
      case timeout:
      case storage:
      case no_partition:
      case no_leader:
      case login_unavailable:
      case coordinator_moved:
      case storage_busy:
      case throttled:
      case stale_bucket_count:
        throw transient_error(said);
      case no_database:
      case no_table:
        fail<not_found_error>("table {} does not exist; check its name and its database", subject);
      case invalid_table:
      case invalid_database:
        fail<usage_error>("{}: {}", subject, said);
      case login_denied:
        fail<auth_error>(
            "{}: the login was denied: {}; check client.security.sasl.username and "
            "client.security.sasl.password",
            subject, said);
      case not_authorized:
        fail<auth_error>("{}: access was denied: {}", subject, said);
      case unsupported_version:
        fail<unsupported_error>("{}: {}", subject, said);
      default:
        fail<io_error>("{}: {}", subject, said);
    }
  }
};

}  // namespace detail
}  // namespace tailrace::fluss
