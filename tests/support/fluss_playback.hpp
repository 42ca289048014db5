#pragma once

#include <span>
#include <string_view>

#include "tailrace/fluss/format/bytes.hpp"
#include "tailrace/fluss/transport.hpp"

namespace support {

/// A connection that takes its replies off the front of `rest`, which must outlive it.
class playback final : public tailrace::fluss::connection {
 public:
  explicit playback(std::string_view& rest) : rest_(&rest) {}

  void send(std::string_view /*request*/, tailrace::fluss::deadline /*limit*/) override {}
  void receive(std::span<char> bytes, tailrace::fluss::deadline /*limit*/) override {
    tailrace::fluss::detail::take(*rest_, std::ssize(bytes)).copy(bytes.data(), bytes.size());
  }

 private:
  std::string_view* rest_;
};

}  // namespace support
