#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/scan/split.hpp"
#include "tailrace/stream/position.hpp"

namespace tailrace {

/// Keeps one piece of text for one stream. `load` gives what was last saved, or nothing if nothing ever was;
/// it throws rather than guess. `save` is atomic, and durable by the time it returns.
template <class S>
concept checkpoint_store = std::move_constructible<S> && requires(S& store, std::string const& text) {
  { store.load() } -> std::same_as<std::optional<std::string>>;
  store.save(text);
};

/// Lasts as long as its copies do, which share one checkpoint.
class memory_checkpoint {
 public:
  std::optional<std::string> load() const { return *text_; }
  void save(std::string const& text) { *text_ = text; }

 private:
  std::shared_ptr<std::optional<std::string>> text_ = std::make_shared<std::optional<std::string>>();
};

struct checkpoint {
  /// The id of the first batch that is not acknowledged.
  std::int64_t batch_id = 0;
  stream_position acknowledged;
  /// The end of that batch, once it may have been delivered, and whether that was as changes.
  std::optional<stream_position> offered;
  bool offered_changes = false;

  friend bool operator==(checkpoint const&, checkpoint const&) = default;
};

inline std::string serialize(checkpoint const& state) {
  detail::record_writer out("checkpoint", 1);
  out.number(state.batch_id);
  detail::write_position(out, state.acknowledged);
  out.flag(state.offered.has_value());
  if (state.offered) detail::write_position(out.flag(state.offered_changes), *state.offered);
  return out.finish() + '\n';
}

/// Throws checkpoint_error for text that is corrupt or from a later release.
inline checkpoint parse_checkpoint(std::string_view text) {
  detail::record_reader<checkpoint_error> in(text, "checkpoint", 1);
  checkpoint state{in.number(0, unlimited - 1), detail::read_position(in)};
  if (in.flag()) {
    state.offered_changes = in.flag();
    state.offered = detail::read_position(in);
  }
  in.finish();
  return state;
}

}  // namespace tailrace
