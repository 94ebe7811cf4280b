#include "gateway/gateway.h"

#include <openssl/rand.h>

#include <array>
#include <future>
#include <stdexcept>

#include "base/hash.h"
#include "base/url.h"
#include "gateway/dispatcher.h"
#include "gateway/http/server.h"

namespace tidegate::gateway {
namespace {

constexpr int kWorkers = 4;

std::string RandomHex() {
  std::array<unsigned char, 20> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1)
    throw std::runtime_error("cannot get random bytes");
  return internal::Hex(std::string(bytes.begin(), bytes.end()));
}

// As when the lines that point clients at a gateway are in its own environment.
Status CheckNoLoop(const Buckets& buckets, const std::string& authority) {
  const std::string port = authority.substr(authority.rfind(':'));
  for (const auto& [name, bucket] : buckets.opened()) {
    const std::string& endpoint = bucket.store.identity().endpoint;
    const auto store = internal::ParseEndpoint(endpoint);
    if (store && store->host.ends_with(port) &&
        (store->host == authority || internal::IsLoopback(store->host))) {
      return internal::InvalidArgument(
          "the store's endpoint, {}, is the gateway's own; give --endpoint-url, or unset "
          "AWS_ENDPOINT_URL_S3 and AWS_ENDPOINT",
          endpoint);
    }
  }
  return {};
}

class RunningGateway final : public Gateway {
 public:
  RunningGateway(const Client& client, Options options, Buckets buckets, Listener listener,
                 std::shared_ptr<SSL_CTX> tls)
      : endpoint_((tls ? "https://" : "http://") + listener.authority),
        dispatcher_(std::in_place, loop_, client, std::move(options), std::move(buckets)) {
    loop_.Post([this, socket = listener.socket.Release(), tls = std::move(tls)] {
      internal::Detach(Serve(internal::Descriptor(socket), tls));
    });
  }

  ~RunningGateway() override {
    loop_.Post([this] {
      if (dispatcher_) dispatcher_->Abort();
      if (server_ != nullptr) server_->Abort();
    });
    ended_.get_future().wait();
    backlog_.WaitUntilEmpty();
  }

  const std::string& endpoint() const override { return endpoint_; }

  bool Drain(std::chrono::nanoseconds limit) override {
    loop_.Post([this] {
      if (server_ != nullptr) server_->Drain();
    });
    return is_drained_.wait_for(limit) == std::future_status::ready;
  }

 private:
  Task<void> Serve(internal::Descriptor socket, std::shared_ptr<SSL_CTX> tls) {
    {
      Server server(loop_, std::move(socket), std::move(tls),
                    [this](Connection& caller, Status head) {
                      return dispatcher_->Answer(caller, std::move(head));
                    });
      server_ = &server;
      TG_AWAIT_VOID(server.Run());
      server_ = nullptr;
    }
    drained_.set_value();
    TG_AWAIT_VOID(dispatcher_->Close());
    dispatcher_.reset();  // Here, since it has timers on this loop.
    ended_.set_value();
  }

  std::string endpoint_;
  std::promise<void> drained_;
  std::future<void> is_drained_ = drained_.get_future();
  std::promise<void> ended_;
  internal::Backlog backlog_;
  internal::ThreadPool workers_{backlog_, kWorkers};
  internal::RealLoop loop_{backlog_, workers_};
  std::optional<Dispatcher> dispatcher_;
  Server* server_ = nullptr;
};

}  // namespace

Credentials RandomKeys() {
  return {.key_id = "TIDEGATE" + internal::Upper(RandomHex().substr(0, 12)), .secret = RandomHex()};
}

Result<std::unique_ptr<Gateway>> Gateway::Start(const Client& client, Options options) {
  TG_ASSIGN(Buckets buckets, Buckets::Open(client, options));
  std::shared_ptr<SSL_CTX> tls;
  if (!options.tls_certificate.empty()) {
    TG_ASSIGN(tls, LoadTls(options.tls_certificate, options.tls_key));
  }
  TG_ASSIGN(Listener listener, Listen(options.address, options.port, /*loopback_only=*/!tls));
  TG_CHECK(CheckNoLoop(buckets, listener.authority));
  return std::make_unique<RunningGateway>(client, std::move(options), std::move(buckets),
                                          std::move(listener), std::move(tls));
}

}  // namespace tidegate::gateway
