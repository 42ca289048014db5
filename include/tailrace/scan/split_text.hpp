#pragma once

#include <string>
#include <string_view>

#include "tailrace/scan/record_text.hpp"
#include "tailrace/scan/split.hpp"

namespace tailrace {

/// One line of ASCII, for sending a split to another process. It holds neither the table's address nor the
/// query.
inline std::string serialize(split const& piece) {
  detail::record_writer out("split", 1);
  out.number(piece.share.index).number(piece.share.count).count(piece.ranges.size());
  for (shard_range const& range : piece.ranges) {
    out.text(range.shard)
        .number(range.from)
        .number(range.to)
        .flag(range.state)
        .time(range.start)
        .time(range.end);
    out.number(range.first_part).number(range.end_part).flag(range.whole).flag(range.appends_only);
  }
  return out.finish();
}

/// Throws data_error for text that `serialize` did not give.
inline split parse_split(std::string_view text) {
  detail::record_reader<data_error> in(text, "split", 1);
  split piece;
  piece.share.index = in.number(0, unlimited - 1);
  piece.share.count = in.number(piece.share.index + 1);
  for (auto left = in.count(); left > 0; --left) {
    piece.ranges.push_back({in.text(), in.number(), in.number(), in.flag(), in.time(), in.time(),
                            in.number(0), in.number(0), in.flag(), in.flag()});
  }
  in.finish();
  return piece;
}

}  // namespace tailrace
