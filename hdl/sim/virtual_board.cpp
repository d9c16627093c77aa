// The world around a simulated board: a clock, a reset button (SIGUSR1), and a USB serial chip
// between the UART's pins and the pseudo-terminal whose descriptor is the only argument.
// It knows nothing of the protocol or of any cipher.
//
// With no argument it runs in lockstep instead, so that the line's use can be counted exactly: for
// each turn it reads a 16-bit count and that many bytes, and writes the same for what it heard.

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <string>

#include "Vstrongroom.h"
#include "verilated.h"

namespace {

constexpr int kBitsPerTurn = 640;
// A board can work for a while without a sound: SEAL's tables take about 14,000 clocks, and a wipe
// 16,384. After this long it is only waiting, and the simulation sleeps until the host speaks.
constexpr long kQuietClocks = 50000;
constexpr int kStartClocks = 20000;
constexpr int kTestRunning = 2, kTestVerdict = 12, kTestPassed = 4;

volatile std::sig_atomic_t reset_pressed = 1;

class World {
 public:
  explicit World(int terminal) : terminal_(terminal) { board_.uart_rx = 1; }

  void reset() {
    board_.rst = 1;
    for (int i = 0; i < 8; i++) clock();
    board_.rst = 0;
    board_.uart_rx = 1;
    sending_ = 0;
    for (int i = 0; i < kStartClocks; i++) clock();
  }

  void turn() {
    pollfd wanted = {terminal_, short(POLLIN | (to_host_.empty() ? 0 : POLLOUT)), 0};
    if (quiet_ > kQuietClocks && !(board_.led & kTestRunning)) poll(&wanted, 1, 500);
    exchange();
    simulate();
    show_leds();
  }

  bool lockstep_turn() {
    uint16_t count;
    if (std::fread(&count, sizeof count, 1, stdin) != 1) return false;
    while (count--) to_board_.push_back(std::getchar());
    simulate();
    count = to_host_.size();
    std::fwrite(&count, sizeof count, 1, stdout);
    std::fwrite(to_host_.data(), 1, count, stdout);
    to_host_.clear();
    return std::fflush(stdout) == 0;
  }

 private:
  void simulate() {
    for (int i = 0; i < kBitsPerTurn; i++) {
      drive_bit();
      for (int j = 0; j < CLOCKS_PER_BIT; j++) clock();
    }
  }

  void exchange() {
    uint8_t bytes[4096];
    if (to_board_.size() < sizeof bytes) {
      ssize_t count = read(terminal_, bytes, sizeof bytes);
      if (count > 0) to_board_.insert(to_board_.end(), bytes, bytes + count);
    }
    // In pieces of some size while the line is busy, as a USB chip would.
    if (to_host_.size() >= 1024 || (!to_host_.empty() && (to_board_.empty() || ++held_ > 32))) {
      ssize_t count = write(terminal_, to_host_.data(), to_host_.size());
      if (count > 0) to_host_.erase(0, count);
      held_ = 0;
    }
  }

  void drive_bit() {
    if (!sending_ && !to_board_.empty()) {
      sending_ = 1 << 9 | to_board_.front() << 1;
      to_board_.pop_front();
      quiet_ = 0;
    }
    board_.uart_rx = !sending_ || (sending_ & 1);
    sending_ >>= 1;
  }

  void clock() {
    board_.clk = 0;
    board_.eval();
    board_.clk = 1;
    board_.eval();
    quiet_++;
    sample(board_.uart_tx);
  }

  void sample(int level) {
    if (since_start_ < 0 && level) return;
    if (++since_start_ % CLOCKS_PER_BIT != CLOCKS_PER_BIT / 2) return;
    if (since_start_ / CLOCKS_PER_BIT < 9) {
      heard_ = heard_ >> 1 | level << 7;
      return;
    }
    to_host_.push_back(char(heard_));
    since_start_ = -1;
    quiet_ = 0;
  }

  void show_leds() {
    int verdict = board_.led & kTestVerdict;
    if (verdict && verdict != verdict_) {
      std::fprintf(stderr, "LED on: self-test %s\n", verdict == kTestPassed ? "passed" : "found errors");
    }
    verdict_ = verdict;
  }

  Vstrongroom board_;
  int terminal_;
  std::deque<uint8_t> to_board_;
  std::string to_host_;
  unsigned sending_ = 0;  // The bits that are still to go, the stop bit on top.
  uint8_t heard_ = 0;
  int since_start_ = -1, held_ = 0, verdict_ = 0;
  long quiet_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc == 1) {
    World world(-1);
    world.reset();
    while (world.lockstep_turn()) continue;
    return 0;
  }
  int terminal = std::atoi(argv[1]);
  fcntl(terminal, F_SETFL, O_NONBLOCK);
  std::signal(SIGUSR1, [](int) { reset_pressed = 1; });
  for (int stop : {SIGINT, SIGTERM}) std::signal(stop, [](int) { _exit(0); });

  World world(terminal);
  for (;;) {
    if (reset_pressed) {
      reset_pressed = 0;
      world.reset();
    }
    world.turn();
  }
}
