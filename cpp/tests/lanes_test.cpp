#include "tests/lanes_test.hpp"

#include "simd/lanes.hpp"
#include "tests/test.hpp"

namespace viscull::VISCULL_ISA {
namespace {

// A linear congruential generator. That of <random> is inline code, which kernels may not share.
uint32_t random_state = 1;
uint32_t random_bits() {
  random_state = random_state * 1664525 + 1013904223;
  return random_state ^ random_state >> 15;
}

// Multiples of 1/4 up to `limit`, whose sums and products are exact with or without fusion.
float random_float(int limit) {
  return float(int(random_bits() % (8 * limit + 1)) - 4 * limit) / 4;
}

template <class T, class Expected>
bool equals(const Lanes<T>& vector, Expected expected) {
  T values[kLanes];
  vector.store(values);
  for (int i = 0; i < kLanes; ++i) {
    if (values[i] != T(expected(i))) return false;
  }
  return true;
}

template <class Expected>
bool equals(const Mask& mask, Expected expected) {
  LaneBits bits = 0;
  for (int i = 0; i < kLanes; ++i) bits |= LaneBits(expected(i)) << i;
  return mask.bits() == bits;
}

// The expected value is an expression in the lane `i`.
#define CHECK_LANES(vector, ...) CHECK(equals(vector, [&](int i) { return __VA_ARGS__; }))

void test_floats() {
  float a[kLanes], b[kLanes], lowest = 1e9f;
  for (int i = 0; i < kLanes; ++i) {
    a[i] = random_float(3), b[i] = random_float(3);
    lowest = min(lowest, a[i]);
  }
  const Float x = Float::load(a), y = Float::load(b);
  CHECK_LANES(x + y, a[i] + b[i]);
  CHECK_LANES(x - y, a[i] - b[i]);
  CHECK_LANES(x * y / 8.f, a[i] * b[i] / 8);
  CHECK_LANES(x / (y + 7.f), a[i] / (b[i] + 7));
  CHECK_LANES(fma(x, y, -x), a[i] * b[i] - a[i]);
  CHECK_LANES(min(x, y), a[i] < b[i] ? a[i] : b[i]);
  CHECK_LANES(max(x, y), a[i] < b[i] ? b[i] : a[i]);
  CHECK_LANES(abs(x), a[i] < 0 ? -a[i] : a[i]);
  CHECK_LANES(sqrt(x * x), a[i] < 0 ? -a[i] : a[i]);
  CHECK_LANES(to_float(to_int(x)), int(a[i]));
  CHECK_LANES(float_from_bits(float_bits(x) ^ INT32_MIN), -a[i]);
  CHECK(reduce_min(x) == lowest);

  CHECK_LANES(x < y, a[i] < b[i]);
  CHECK_LANES((x <= y) & (x >= y), a[i] == b[i]);
  CHECK_LANES((x > y) | (x == 0.f), a[i] > b[i] || a[i] == 0);
  CHECK_LANES(clear_where(x < y, x != y), a[i] > b[i]);
  CHECK_LANES(select(x < 0.f, x, y), a[i] < 0 ? a[i] : b[i]);
  CHECK_LANES(keep_where(x < 0.f, y), a[i] < 0 ? b[i] : 0);
  CHECK_LANES(clear_where(x < 0.f, y), a[i] < 0 ? 0 : b[i]);

  float signed_a[kLanes];
  for (int first = 0; first < kLanes; first += kNativeLanes)
    times_sign(FloatPart::load(a + first), FloatPart::load(b + first)).store(signed_a + first);
  CHECK_LANES(Float::load(signed_a), b[i] < 0 ? -a[i] : a[i]);
}

void test_nan_fails_every_ordering() {
  const Float nan = float_from_bits(Int(0x7fc00000));
  CHECK(((nan < 1.f) | (nan <= 1.f) | (nan > 1.f) | (nan >= 1.f) | (nan == nan)).bits() == 0);
}

void test_integers() {
  int32_t a[kLanes], b[kLanes];
  for (int i = 0; i < kLanes; ++i) a[i] = int32_t(random_bits()), b[i] = int32_t(random_bits());
  const Int x = Int::load(a), y = Int::load(b);
  CHECK_LANES(x + y, uint32_t(a[i]) + uint32_t(b[i]));
  CHECK_LANES(x - y, uint32_t(a[i]) - uint32_t(b[i]));
  CHECK_LANES((x >> 16) * (y >> 17), (a[i] >> 16) * (b[i] >> 17));
  CHECK_LANES((x & y) | (~x ^ y), (a[i] & b[i]) | (~a[i] ^ b[i]));
  CHECK_LANES(x << 5, a[i] << 5);
  CHECK_LANES(x >> 31, a[i] < 0 ? -1 : 0);
  CHECK_LANES(min(x, y), a[i] < b[i] ? a[i] : b[i]);
  CHECK_LANES(x < y, a[i] < b[i]);

  int32_t transposed[kLanes];
  for (int word = 0; word < kLanes; ++word) {
    for (int byte = 0; byte < 4; ++byte) {
      reinterpret_cast<uint8_t*>(transposed + word)[byte] =
          reinterpret_cast<uint8_t*>(a + word / 4 * 4 + byte)[word % 4];
    }
  }
  CHECK_LANES(transpose_bytes(x), transposed[i]);
}

void test_whole_steps() {
  const double start = random_float(40), slope = random_float(6);
  CHECK_LANES(whole_steps(start, slope, 32), int(min(max(start + slope * i, 0.), 32.)));
  CHECK_LANES(whole_steps(-1e300, 3e299, 32), i < 4 ? 0 : 32);
}

void test_bit_runs() {
  float first[kLanes], trailing[kLanes];
  for (int i = 0; i < kLanes; ++i) first[i] = random_float(36), trailing[i] = random_float(36);
  first[0] = trailing[1] = 1e30f;
  first[2] = trailing[3] = -1e30f;
  const auto run = [&](int i) {
    uint32_t word = 0;
    for (int bit = 0; bit < 32; ++bit)
      word |= uint32_t(first[i] < float(bit + 1) && trailing[i] < float(32 - bit)) << bit;
    return word;
  };
  CHECK(equals(bit_run(Float::load(first), Float::load(trailing)), run));
}

void test_memory() {
  constexpr int kStride = 7;
  float values[64], written[64] = {};
  for (float& each : values) each = random_float(100);
  int32_t anywhere[kLanes], rising[kLanes];
  for (int i = 0; i < kLanes; ++i) {
    anywhere[i] = int32_t(random_bits() % 64);
    rising[i] = (i ? rising[i - 1] : 20) + int32_t(random_bits() % 2);
  }
  CHECK_LANES(gather(values, Int::load(anywhere)), values[anywhere[i]]);
  CHECK_LANES(load_nearby(values, Int::load(rising)), values[rising[i]]);
  CHECK_LANES(load_along_rows(values), values[i / 4]);
  CHECK_LANES(load_window(values, kStride), values[i / 4 * kStride + i % 4]);
  store_window(written, kStride, load_window(values, kStride));
  for (int at = 0; at < 64; ++at)
    CHECK(written[at] == (at < 4 * kStride && at % kStride < 4 ? values[at] : 0));
}

void test_float64_sums() {
  // In float32, the constant would swallow the rest.
  double xs[kLanes], ys[kLanes], zs[kLanes];
  float sums[kLanes];
  for (int i = 0; i < kLanes; ++i) xs[i] = 1e9 + i, ys[i] = i * i, zs[i] = -i;
  for (int at = 0; at < kLanes; at += kNativeLanes)
    linear_in_double(2, xs + at, 3, ys + at, 0.5, zs + at, -2e9).store(sums + at);
  CHECK_LANES(Float::load(sums), 1.5 * i + 3 * i * i);
}

void test_every_mask() {
  for (LaneBits bits = 0; bits <= kAllLanes; ++bits) {
    CHECK(mask_of(bits).bits() == bits);
    int32_t packed[kLanes], count = 0;
    const int32_t* const end = compress(packed, lane_numbers<int32_t>() + 1, bits);
    for (int i = 0; i < kLanes; ++i) CHECK(!(bits >> i & 1) || packed[count++] == i + 1);
    CHECK(end == packed + count && count_lanes(bits) == count);
    CHECK_LANES(expand(packed, bits), bits >> i & 1 ? i + 1 : 0);
  }
}

void run() {
  for (int trial = 0; trial < 500; ++trial) {
    test_floats();
    test_integers();
    test_whole_steps();
    test_bit_runs();
    test_memory();
  }
  test_nan_fails_every_ordering();
  test_float64_sums();
  test_every_mask();
}

}  // namespace

VISCULL_DEFINE_KERNELS(LanesTest) = {run};

}  // namespace viscull::VISCULL_ISA
