#include "sim/server/goosefs_socket.h"

#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include <memory>
#include <string>
#include <utility>

#include "sim/goosefs/session.h"

namespace tidegate::sim {
namespace {

class SocketLink final : public goosefs::Link, public std::enable_shared_from_this<SocketLink> {
 public:
  SocketLink(boost::asio::ip::tcp::socket socket, GooseFsSocketOptions options)
      : socket_(std::move(socket)), options_(std::move(options)) {}

  void Start(Model& model) {
    server_ = goosefs::Accept(model, options_.node, shared_from_this());
    Read();
  }

  Moment Now() override { return options_.now(); }

  void After(Duration delay, std::function<void()> step) override {
    auto timer = std::make_shared<boost::asio::steady_timer>(socket_.get_executor(), delay);
    timer->async_wait([timer, step = std::move(step)](ErrorCode /*error*/) { step(); });
  }

  void Send(std::string data) override {
    Carry([self = shared_from_this(), data = std::move(data)] {
      self->queued_ += data;
      self->Write();
    });
  }

  void Close() override {
    Carry([self = shared_from_this()] {
      self->closing_ = true;
      self->Write();
    });
  }

 private:
  using ErrorCode = boost::system::error_code;

  void Carry(std::function<void()> arrive) {
    if (options_.one_way <= Duration::zero()) return arrive();
    After(options_.one_way, std::move(arrive));
  }

  // Goes on until the client closes: closing with input unread could take back what was written.
  void Read() {
    socket_.async_read_some(boost::asio::buffer(scratch_),
                            [self = shared_from_this()](ErrorCode error, std::size_t size) {
                              self->Carry([self, error, data = self->scratch_.substr(0, size)] {
                                const auto server = self->server_.lock();
                                if (!server) return;
                                if (error) return server->Close();
                                server->Receive(data);
                                self->options_.after_serving();
                              });
                              if (!error) self->Read();
                            });
  }

  void Write() {
    if (!writing_.empty()) return;
    writing_.swap(queued_);
    if (writing_.empty()) {
      ErrorCode ignored;
      if (closing_) socket_.shutdown(boost::asio::socket_base::shutdown_send, ignored);
      return;
    }
    boost::asio::async_write(
        socket_, boost::asio::buffer(writing_),
        [self = shared_from_this()](ErrorCode /*error*/, std::size_t /*size*/) {
          self->writing_.clear();
          self->Write();
        });
  }

  boost::asio::ip::tcp::socket socket_;
  GooseFsSocketOptions options_;
  std::weak_ptr<goosefs::Connection> server_;
  std::string scratch_ = std::string(256U << 10U, '\0');
  std::string queued_;
  std::string writing_;
  bool closing_ = false;
};

}  // namespace

void ServeGooseFs(Model& model, boost::asio::ip::tcp::socket socket, GooseFsSocketOptions options) {
  std::make_shared<SocketLink>(std::move(socket), std::move(options))->Start(model);
}

}  // namespace tidegate::sim
