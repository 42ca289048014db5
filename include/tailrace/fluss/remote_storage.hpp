#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/fluss/format/schema.hpp"
#include "tailrace/fluss/wire/cluster.hpp"
#include "tailrace/io/storage.hpp"

namespace tailrace::fluss::detail {

/// Where tiered segments and KV snapshots lie. For S3, the caller's own keys come first, then those that the
/// cluster lends, and then the default chain of AWS.
class remote_storage {
 public:
  remote_storage(std::shared_ptr<cluster> servers, options const& settings)
      : servers_(std::move(servers)), own_(settings) {}

  io::storage for_location(std::string_view location) {
    namespace s3 = io::detail::s3;
    if (io::is_local(location) ||
        !s3::setting(own_.settings(), s3::access_key, {"AWS_ACCESS_KEY_ID"}).empty() ||
        bool_option(own_.settings(), "s3.anonymous").value_or(false)) {
      return own_;
    }
    std::scoped_lock const lock(mutex_);
    if (!lent_ || now() >= renew_at_) lent_ = borrow();
    return *lent_;
  }

 private:
  io::storage borrow() {
    auto const token =
        servers_->ask(api::storage_token, {}, "the keys to remote storage", error_code::no_storage_token);
    auto const asked = now();
    renew_at_ = asked + std::chrono::minutes(5);
    if (!token.outcome.ok() || token.fields.text(2).empty()) return own_;
    if (auto const expiry = token.fields.find_number(3); expiry > epoch_millis(asked)) {
      renew_at_ = std::min(renew_at_, asked + (from_epoch_millis(*expiry) - asked) / 2);
    }
    options settings = own_.settings();
    // These are Hadoop's names for the endpoint, the region and the path style, to which the caller's are
    // preferred.
    for (auto const& pair : token.fields.repeated(4)) settings.emplace(pair.text(1), pair.text(2));
    return read_json(token.fields.text(2), [&](nlohmann::json const& keys) {
      settings["s3.access-key-id"] = keys.at("access_key_id");
      settings["s3.secret-access-key"] = keys.at("access_key_secret");
      if (auto const session = keys.value("security_token", nlohmann::json()); session.is_string()) {
        settings["s3.session-token"] = session;
      }
      return io::storage(std::move(settings));
    });
  }

  std::shared_ptr<cluster> servers_;
  io::storage own_;
  std::mutex mutex_;
  std::optional<io::storage> lent_;
  timestamp renew_at_{};
};

}  // namespace tailrace::fluss::detail
