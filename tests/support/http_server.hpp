#pragma once

// An HTTP/1.1 server on loopback, for injecting faults.

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tailrace/http/url.hpp"
#include "tailrace/options.hpp"

namespace support {

struct http_request {
  std::string method;
  /// As it was sent.
  std::string path;
  /// Decoded.
  tailrace::options query;
  /// By lower-case name.
  tailrace::options headers;
  std::string body;
  /// Counts the server's connections from 0.
  int connection = 0;
};

struct http_reply {
  int status = 200;
  std::string body = "{}";
  /// Whole lines, each with its CRLF.
  std::string headers{};
  /// Closes the connection without a word.
  bool drop = false;
};

/// The handler runs on one thread at a time.
class http_server {
 public:
  explicit http_server(std::function<http_reply(http_request const&)> handler)
      : handler_(std::move(handler)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(listener_, generic, size) != 0 || ::listen(listener_, 64) != 0 ||
        ::getsockname(listener_, generic, &size) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    acceptor_ = std::thread([this] {
      for (int client = 0; (client = ::accept(listener_, nullptr, nullptr)) >= 0;) {
        workers_.emplace_back([this, client, number = std::ssize(clients_)] { serve(client, number); });
        clients_.push_back(client);
      }
    });
  }
  http_server(http_server const&) = delete;
  http_server& operator=(http_server const&) = delete;
  ~http_server() {
    ::shutdown(listener_, SHUT_RDWR);
    acceptor_.join();
    for (int const client : clients_) ::shutdown(client, SHUT_RDWR);
    for (auto& worker : workers_) worker.join();
    for (int const client : clients_) ::close(client);
    ::close(listener_);
  }

  std::string const& url() const { return url_; }

  /// All requests since the last call.
  std::vector<http_request> take_requests() {
    std::scoped_lock const lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  static std::string_view take(std::string_view& text, std::string_view separator) {
    auto const piece = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), piece.size() + separator.size()));
    return piece;
  }

  static http_request parse_head(std::string_view head) {
    http_request request;
    auto line = take(head, "\r\n");
    request.method = take(line, " ");
    auto target = take(line, " ");
    request.path = take(target, "?");
    while (!target.empty()) {
      auto value = take(target, "&");
      auto const name = take(value, "=");
      request.query.emplace(tailrace::http::decode(name), tailrace::http::decode(value));
    }
    while (!head.empty()) {
      auto value = take(head, "\r\n");
      std::string name(take(value, ":"));
      std::ranges::transform(name, name.begin(), tailrace::detail::to_lower);
      request.headers.emplace(name, tailrace::detail::trim(value));
    }
    return request;
  }

  void serve(int client, std::ptrdiff_t number) {
    std::string bytes;
    std::string chunk(1 << 16, '\0');
    auto const receive = [&] {
      auto const got = ::recv(client, chunk.data(), chunk.size(), 0);
      if (got > 0) bytes.append(chunk, 0, static_cast<std::size_t>(got));
      return got > 0;
    };
    for (;;) {
      while (bytes.find("\r\n\r\n") == std::string::npos) {
        if (!receive()) return;
      }
      auto const head_size = bytes.find("\r\n\r\n") + 4;
      auto request = parse_head(std::string_view(bytes).substr(0, head_size - 4));
      auto const size =
          static_cast<std::size_t>(tailrace::integer_option(request.headers, "content-length").value_or(0));
      while (bytes.size() < head_size + size) {
        if (!receive()) return;
      }
      request.body = bytes.substr(head_size, size);
      request.connection = static_cast<int>(number);
      bytes.erase(0, head_size + size);

      std::unique_lock lock(mutex_);
      requests_.push_back(request);
      auto const reply = handler_(request);
      lock.unlock();
      auto const text = fmt::format("HTTP/1.1 {} X\r\nContent-Length: {}\r\n{}\r\n{}", reply.status,
                                    reply.body.size(), reply.headers, reply.body);
      if (reply.drop || ::send(client, text.data(), text.size(), MSG_NOSIGNAL) < 0) break;
    }
    ::shutdown(client, SHUT_RDWR);
  }

  std::function<http_reply(http_request const&)> handler_;
  int listener_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string url_;
  std::mutex mutex_;
  std::vector<http_request> requests_;
  std::vector<int> clients_;
  std::vector<std::thread> workers_;
  std::thread acceptor_;
};

}  // namespace support
