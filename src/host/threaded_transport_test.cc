#include "host/threaded_transport.h"

#include <sys/resource.h>

#include <algorithm>
#include <future>

#include "host/wire_testing.h"

namespace tidegate::internal {
namespace {

std::string Patterned(std::size_t size) {
  std::string data(size, 'x');
  for (std::size_t i = 0; i < size; i += 251) data[i] = static_cast<char>(i / 251);
  return data;
}

std::string HeadFor(std::size_t size) {
  return fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", size);
}

class NetworkThreads : public WireTest {
 protected:
  NetworkThreads() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    settings_.allow_invalid_certificates = true;
    host_ = MakeRealHost(/*cores=*/2);
  }

  Sending& Get(BodySink& sink, const char* range = "bytes=0-99999999") {
    return Send({.host = server_.host(), .headers = {{"range", range}}}, {.sink = &sink});
  }
  Sending& Put(SendOptions options = {}) {
    return Send({.method = "PUT", .host = server_.host(), .body = body_}, std::move(options));
  }
  Peer AcceptTls() {
    Peer peer = server_.Accept();
    peer.StartTls();
    return peer;
  }
  // Gives the loop its share of bulk transfers, so that the next one goes to a network thread.
  void Occupy(int transfers = kBulkTransfersPerThread, const char* range = "bytes=0-99999999") {
    for (int i = 0; i < transfers; ++i) {
      Get(unused_, range);
      silent_.push_back(server_.Accept());
    }
  }
  std::thread::id LoopThread() {
    const auto id = std::make_shared<std::promise<std::thread::id>>();
    host_->loop().Post([id] { id->set_value(std::this_thread::get_id()); });
    return id->get_future().get();
  }

  RecordingSink unused_;
  const std::string body_ = Patterned(3 * kMiB + 17);
  std::vector<Peer> silent_;
};

TEST_F(NetworkThreads, StartOnlyForBulkTransfersAndSpareCores) {
  // A thread of an earlier host may still be listed, so this looks for new ones.
  std::vector<int> known;
  const auto new_threads = [&known] {
    const std::vector<int> before = std::exchange(known, NumbersIn("/proc/self/task"));
    return std::ranges::count_if(known,
                                 [&](int id) { return std::ranges::count(before, id) == 0; });
  };
  for (const int cores : {1, 3}) {
    host_ = MakeRealHost(cores);
    new_threads();
    const std::size_t first = exchanges().size();
    Occupy(2 * kBulkTransfersPerThread, "bytes=100-4195");
    Occupy();
    EXPECT_EQ(new_threads(), 0);
    Occupy(4 * kBulkTransfersPerThread);
    EXPECT_EQ(new_threads(), cores - 1);
    for (std::size_t i = first; i < exchanges().size(); ++i) {
      Cancel(*exchanges()[i]);
      EXPECT_FALSE(exchanges()[i]->Wait().sent);
    }
  }
}

// The server keeps the connection open and says no more, so nothing flushes out a late record.
TEST_F(NetworkThreads, LargeRepliesArriveWholeOnOneConnection) {
  for (const bool on_thread : {false, true}) {
    if (on_thread) Occupy();
    std::optional<Peer> peer;
    for (const std::size_t size : {body_.size(), 2 * kMiB, kMiB + 1}) {
      RecordingSink sink;
      sink.enough = size;
      const Sending& get = Get(sink);
      if (!peer) peer = AcceptTls();
      peer->Answer(HeadFor(size) + body_.substr(0, size));
      EXPECT_EQ(get.Wait().failure, Failure::kNone);
      EXPECT_EQ(sink.statuses, std::vector{200});
      EXPECT_TRUE(sink.body == body_.substr(0, size));
      EXPECT_EQ(sink.thread, LoopThread());
    }
  }
}

TEST_F(NetworkThreads, AnUploadReportsItsProgressOnTheLoop) {
  Occupy();
  std::uint64_t uploaded = 0;
  const Sending& put = Put({.on_upload = [&uploaded, loop = LoopThread()](std::uint64_t sent) {
    EXPECT_EQ(std::this_thread::get_id(), loop);
    uploaded = sent;
  }});
  Peer peer = AcceptTls();
  peer.ReadHead();
  EXPECT_TRUE(peer.Read(body_.size()) == body_);
  peer.Write(kOkReply);
  EXPECT_EQ(put.Wait().response.body, "ok");
  EXPECT_EQ(uploaded, body_.size());
}

TEST_F(NetworkThreads, APausedSinkGetsAllThatCameBeforeABreak) {
  Occupy();
  GatedSink sink(host_->loop());
  const Sending& get = Get(sink);
  Peer peer = AcceptTls();
  std::thread server([&] {
    peer.Answer(HeadFor(body_.size() + 1) + body_);
    peer.Close();
  });
  EXPECT_TRUE(sink.paused.Block(kPatience));
  EXPECT_EQ(sink.body, "");
  host_->loop().Post([&sink] { sink.opened.Set(true); });
  server.join();
  EXPECT_EQ(get.Wait().failure, Failure::kBroken);
  EXPECT_TRUE(sink.body == body_);
}

TEST_F(NetworkThreads, ASinkMayEndTheTransfer) {
  Occupy();
  RecordingSink sink;
  sink.enough = 1;
  const Sending& get = Get(sink);
  AcceptTls().Answer(HeadFor(body_.size()) + body_);
  EXPECT_EQ(get.Wait().failure, Failure::kNone);
  EXPECT_EQ(get.Wait().response.status, 200);
  EXPECT_LE(sink.body.size(), 16 * 1024);

  GatedSink gated(host_->loop());
  const Sending& given_up = Get(gated);
  Peer peer = AcceptTls();
  peer.Answer(HeadFor(body_.size()) + "some");
  ASSERT_TRUE(gated.paused.Block(kPatience));
  host_->loop().Post([&gated] { gated.opened.Set(false); });
  EXPECT_EQ(given_up.Wait().failure, Failure::kNone);
  EXPECT_TRUE(peer.SeesEnd());
}

TEST_F(NetworkThreads, CancellingSilencesTheSinkAtOnce) {
  class CancellingSink : public RecordingSink {
   public:
    bool OnData(std::string_view /*data*/) override {
      ++pieces;
      cancel->Cancel({Code::kCancelled, "enough"});
      return true;
    }
    CancelSource* cancel = nullptr;
    int pieces = 0;
  };
  Occupy();
  // The thread may have finished the shorter reply by the time that it hears of the cancellation.
  for (const std::size_t size : {body_.size(), std::size_t{50'000}}) {
    CancellingSink sink;
    Sending& get = Get(sink);
    host_->loop().Post([&] { sink.cancel = &get.cancel; });
    AcceptTls().Answer(HeadFor(size) + body_.substr(0, size));
    EXPECT_EQ(get.Wait().failure, Failure::kCancelled);
    EXPECT_EQ(get.Wait().problem, "enough");
    EXPECT_TRUE(get.Wait().sent);
    EXPECT_EQ(sink.pieces, 1);
  }
}

TEST_F(NetworkThreads, ACancelledRequestThatTheServerSawCountsAsSent) {
  Occupy();
  Sending& get = Get(unused_);
  Peer peer = AcceptTls();
  peer.ReadHead();
  Cancel(get);
  EXPECT_EQ(get.Wait().failure, Failure::kCancelled);
  EXPECT_TRUE(get.Wait().sent);
  EXPECT_TRUE(peer.SeesEnd());
}

}  // namespace
}  // namespace tidegate::internal
