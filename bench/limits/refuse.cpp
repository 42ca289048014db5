// usage: bench_limits PARSER FILE [FLUSS_SCHEMA]
// Gives a file's bytes to one parser. Exits with 1 and the message if they are refused.

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "support/fluss_playback.hpp"
#include "tailrace/columnar/parse_filter.hpp"
#include "tailrace/fluss/format/log_batch.hpp"
#include "tailrace/fluss/wire/channel.hpp"
#include "tailrace/iceberg/avro/manifests.hpp"
#include "tailrace/iceberg/parse_metadata.hpp"
#include "tailrace/iceberg/read/deletion_vector.hpp"
#include "tailrace/io/storage.hpp"
#include "tailrace/partition/layout.hpp"
#include "tailrace/stream/checkpoint.hpp"
#include "tailrace/time/time_bound.hpp"

namespace {

using namespace tailrace;
namespace wire = fluss::detail;

void parse(std::string_view parser, std::string bytes, std::string_view fluss_schema) {
  if (parser == "avro") {
    iceberg::avro::schema_cache schemas;
    iceberg::avro::decode_manifest_list(iceberg::avro::container(bytes, schemas));
  } else if (parser == "metadata") {
    iceberg::parse_metadata(std::move(bytes), "input");
  } else if (parser == "puffin") {
    iceberg::parse_deletion_vector(bytes);
  } else if (parser == "fluss_frame") {
    std::string_view rest = bytes;
    support::playback server(rest);
    wire::receive_frame(server, fluss::deadline::max());
  } else if (parser == "fluss_schema") {
    wire::parse_schema(bytes);
  } else if (parser == "fluss_batch") {
    auto const schema = wire::parse_schema(fluss_schema);
    for (std::string_view rest = bytes; auto const batch = wire::take_batch(rest);) {
      wire::decode_batch(*batch, wire::record_format::arrow, *schema, {}, schema->arrow, 0, batch->rows);
    }
  } else if (parser == "fluss_row") {
    auto const schema = wire::parse_schema(fluss_schema);
    auto const format = wire::record_format::compacted;
    wire::decode_rows(format, *schema, {{format, schema->types, bytes}}, schema->arrow);
  } else if (parser == "checkpoint") {
    parse_checkpoint(bytes);
  } else if (parser == "time") {
    time_bound(bytes).resolve(utc);
  } else if (parser == "partition") {
    parse_partition_spec(bytes);
  } else if (parser == "filter") {
    columnar::parse_condition(bytes, arrow::Schema({arrow::field("id", arrow::int64())}));
  }
}

}  // namespace

int main(int count, char** values) try {
  std::vector<std::string> const arguments(values, values + count);
  parse(arguments.at(1), io::storage().read(arguments.at(2)), count > 3 ? arguments[3] : "");
} catch (std::exception const& cause) {
  std::fputs(cause.what(), stderr);
  return 1;
}
