// Prints the speed of Crypto++'s SEAL 3.0 on one core, in MB/s (10^6 bytes), on 64 KiB calls.
//
//   c++ -O2 bench/cryptopp_seal.cpp -lcryptopp -o cryptopp_seal && ./cryptopp_seal SECONDS

#include <cryptopp/seal.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

int main(int argc, char** argv) {
    const double seconds = argc == 2 ? std::atof(argv[1]) : 0;
    if (!(seconds > 0)) {
        std::fputs("usage: cryptopp_seal SECONDS\n", stderr);
        return 2;
    }

    const CryptoPP::byte key[20] = {1};
    const CryptoPP::byte index[4] = {};
    CryptoPP::SEAL<CryptoPP::BigEndian>::Encryption cipher(key, sizeof key, index);
    std::vector<CryptoPP::byte> data(65536);

    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    double bytes = 0;
    double elapsed = 0;
    while (elapsed < seconds) {
        cipher.ProcessData(data.data(), data.data(), data.size());
        bytes += data.size();
        elapsed = std::chrono::duration<double>(Clock::now() - start).count();
    }
    std::printf("%.1f\n", bytes / elapsed / 1e6);
}
