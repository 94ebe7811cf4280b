#pragma once

#include <arpa/inet.h>
#include <dirent.h>
#include <gtest/gtest.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "async/task_group.h"
#include "base/descriptor.h"
#include "base/text.h"
#include "host/host.h"

// For the transport's tests, in which the test's own thread plays the server, byte by byte.

namespace tidegate::internal {

// Only a failing test waits this long.
inline constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(60);
inline constexpr std::string_view kOkReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

inline bool Readable(const Descriptor& socket, std::chrono::milliseconds limit) {
  pollfd wanted{.fd = socket.get(), .events = POLLIN};
  return poll(&wanted, 1, static_cast<int>(limit.count())) == 1;
}

// For a TLS server, with a certificate that nobody trusts.
inline SSL_CTX* ServerContext() {
  static SSL_CTX* const kContext = [] {
    std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes with no MSG_NOSIGNAL.
    EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
    X509* certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 0);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, nullptr);
    SSL_CTX* context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_cert_and_key(context, certificate, key, nullptr, 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return context;
  }();
  return kContext;
}

// The server's end of a connection.
class Peer {
 public:
  explicit Peer(Descriptor socket) : socket_(std::move(socket)) {}

  void StartTls() {
    const timeval limit{.tv_sec = kPatience.count() / 1000};
    for (const int way : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      setsockopt(socket_.get(), SOL_SOCKET, way, &limit, sizeof limit);
    }
    tls_.reset(SSL_new(ServerContext()));
    SSL_set_fd(tls_.get(), socket_.get());
    if (SSL_accept(tls_.get()) != 1) throw std::runtime_error("the handshake failed");
  }

  // Up to and with the blank line.
  std::string ReadHead() {
    while (buffer_.find("\r\n\r\n") == std::string::npos) Fill();
    return Read(buffer_.find("\r\n\r\n") + 4);
  }
  std::string Read(std::size_t size) {
    while (buffer_.size() < size) Fill();
    std::string data = buffer_.substr(0, size);
    buffer_.erase(0, size);
    return data;
  }
  void Write(std::string_view data) {
    if (tls_) {
      SSL_write(tls_.get(), data.data(), static_cast<int>(data.size()));
    } else {
      send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL);
    }
  }
  void Answer(std::string_view reply = kOkReply) {
    ReadHead();
    Write(reply);
  }
  // Whether the client hangs up without sending more.
  bool SeesEnd() {
    char byte = 0;
    return buffer_.empty() && Readable(socket_, kPatience) && Receive(&byte, 1) <= 0;
  }
  void Close() { socket_ = Descriptor(); }

 private:
  ssize_t Receive(char* into, int size) {
    return tls_ ? SSL_read(tls_.get(), into, size) : recv(socket_.get(), into, size, 0);
  }
  void Fill() {
    std::array<char, 65536> piece{};
    const ssize_t size = Readable(socket_, kPatience) ? Receive(piece.data(), piece.size()) : 0;
    if (size <= 0) throw std::runtime_error("the client sent no more after: " + buffer_);
    buffer_.append(piece.data(), static_cast<std::size_t>(size));
  }

  Descriptor socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_{nullptr, &SSL_free};
  std::string buffer_;
};

// A port on loopback. Unless it listens, it refuses connections.
class Port {
 public:
  explicit Port(bool listens = true, const char* ip = "127.0.0.1", int number = 0)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(number), .sin_addr = {inet_addr(ip)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(socket_.get(), generic, size) != 0 || (listens && listen(socket_.get(), 4096) != 0)) {
      throw std::runtime_error("cannot open a port");
    }
    getsockname(socket_.get(), generic, &size);
    number_ = ntohs(address.sin_port);
  }

  std::string host(std::string_view name = "127.0.0.1") const {
    return fmt::format("{}:{}", name, number_);
  }
  int number() const { return number_; }
  const Descriptor& descriptor() const { return socket_; }
  bool HasCaller() const { return Readable(socket_, {}); }
  Peer Accept() {
    if (!Readable(socket_, kPatience)) throw std::runtime_error("no client came");
    return Peer(Descriptor(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)));
  }

 private:
  Descriptor socket_;
  int number_ = 0;
};

class RecordingSink : public BodySink {
 public:
  bool OnHeaders(const Response& response) override {
    statuses.push_back(response.status);
    return true;
  }
  bool OnData(std::string_view data) override {
    body += data;
    thread = std::this_thread::get_id();
    return body.size() < enough;
  }

  std::vector<int> statuses;
  std::string body;
  std::thread::id thread;
  std::size_t enough = std::string::npos;
};

inline std::vector<int> NumbersIn(const char* folder) {
  std::vector<int> numbers;
  DIR* listing = opendir(folder);
  while (const dirent* entry = readdir(listing)) {
    if (const auto number = ParseUnsigned(entry->d_name)) {
      numbers.push_back(static_cast<int>(*number));
    }
  }
  closedir(listing);
  return numbers;
}

// Takes nothing until it is opened.
class GatedSink : public RecordingSink {
 public:
  explicit GatedSink(Loop& loop) : opened(loop) {}

  bool full() const override { return !opened.is_set(); }
  Task<bool> WaitForRoom() override {
    paused.Set();
    co_return co_await opened;
  }

  Latch paused;
  Signal<bool> opened;
};

// A request under way.
struct Sending {
  const Reply& Wait() const {
    if (!done.Block(kPatience)) throw std::runtime_error("the request did not end");
    return reply;
  }

  Request request;
  ConnectionSettings settings;
  SendOptions options;
  CancelSource cancel;
  Reply reply;
  Latch done;
};

class WireTest : public testing::Test {
 protected:
  ~WireTest() override {
    for (const auto& exchange : exchanges_) Cancel(*exchange);
    for (const auto& exchange : exchanges_) exchange->done.Block(kPatience);
    host_.reset();
  }

  // Sends to `server_`, unless the request names a host.
  Sending& Send(Request request = {}, SendOptions options = {}) {
    Sending& exchange = *exchanges_.emplace_back(std::make_unique<Sending>());
    if (request.host.empty()) {
      request.host = server_.host();
      request.tls = false;
    }
    exchange.request = std::move(request);
    exchange.settings = settings_;
    exchange.options = std::move(options);
    exchange.options.connection = &exchange.settings;
    host_->loop().Post([&exchange, &to = host_->transport()] { Detach(Run(to, exchange)); });
    return exchange;
  }

  void Cancel(Sending& exchange) {
    host_->loop().Post([&exchange] { exchange.cancel.Cancel({Code::kCancelled, "cancelled"}); });
  }

  const std::vector<std::unique_ptr<Sending>>& exchanges() const { return exchanges_; }

  std::shared_ptr<Host> host_ = MakeRealHost();
  Port server_;
  ConnectionSettings settings_{.connect_timeout = kPatience, .stall_timeout = kPatience};

 private:
  static Task<void> Run(Transport& transport, Sending& exchange) {
    TG_AWAIT(exchange.reply,
             transport.Send(exchange.request, exchange.options, exchange.cancel.token()));
    exchange.done.Set();
  }

  std::vector<std::unique_ptr<Sending>> exchanges_;
};

inline testing::AssertionResult Holds(std::string_view text, std::string_view part) {
  return testing::AssertionResult(text.find(part) != std::string_view::npos) << Printable(text);
}

}  // namespace tidegate::internal
