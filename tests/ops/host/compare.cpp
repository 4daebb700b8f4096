// Runs the CUDA kernels' source on the host beside the CPU kernels, which other tests tie to the
// references, and requires the same results. Arrays have their exact sizes, for the sanitizers.
#include <array>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "cuda/launch.h"

namespace fscal::FSCAL_ISA {
extern const Backend backend;
}

namespace {

using namespace fscal;
std::mt19937 generator(0);
int comparisons = 0;

double uniform(double low, double high) { return std::uniform_real_distribution<>(low, high)(generator); }

void require(bool holds, const std::string& what) {
  if (!holds) {
    std::printf("failed: %s\n", what.c_str());
    std::fflush(stdout);
    std::_Exit(1);
  }
}

template <class T>
std::vector<T> noise(int64_t count) {
  std::vector<T> values(count);
  for (T& value : values) value = T(std::round(uniform(-8, 8)) / 4);  // coarse, so that maxima tie
  return values;
}

// `run` takes a device's kernels and returns numbers.
template <class T, class Run>
void compare(const std::string& what, double tolerance, const Run& run) {
  const std::vector<T> expected = run(FSCAL_ISA::backend.of<T>()), found = run(gpu::backend().of<T>());
  require(found.size() == expected.size() && gpu::failed_checks == 0, what + ": size or device check");
  for (size_t i = 0; i < found.size(); ++i)
    require(std::abs(found[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i])),
            what + " at " + std::to_string(i));
  ++comparisons;
}

enum class Layout { kDense, kSparse, kTies, kStaircase, kSpanning };

template <class T>
struct Detections {
  std::vector<Segment<T>> segments;
  std::vector<T> scores;
  std::vector<int64_t> groups;

  Detections(Layout layout, int count, int group_count)
      : segments(count), scores(count), groups(group_count ? count : 0) {
    for (int i = 0; i < count; ++i) {
      double start = uniform(-5, layout == Layout::kDense ? 30 : 3 * count), length = uniform(0, 20),
             score = uniform(0, 1);
      if (layout == Layout::kTies) {
        start = std::round(start / 8);
        length = std::round(length / 4);
        score = std::round(3 * score);
      }
      if (layout == Layout::kStaircase) {
        start = i;
        length = 2;
        score = count - i;
      }
      if (layout == Layout::kSpanning && i == 0) {
        start = -1e12;
        length = 2e12;
      }
      segments[i] = {T(start), T(start + length)};
      scores[i] = T(score);
      if (group_count)
        groups[i] = (int64_t(generator() % group_count) - 1) * (count % 2 ? 1 : int64_t(1) << 50);
    }
  }

  Candidates<T> view() const {
    return {segments.data(), scores.data(), groups.empty() ? nullptr : groups.data(), int64_t(scores.size())};
  }
  Segments<T> first(int64_t count) const {
    return {segments.data(), lesser<int64_t>(count, segments.size())};
  }
};

template <class T>
std::vector<T> run_selection(const Kernels<T>& kernels, const Detections<T>& input, T threshold,
                             const Decay<T>* decay, int limit, bool padded) {
  std::vector<int64_t> indices(limit);
  std::vector<T> scores(decay ? limit : 0);
  const Selection<T> selection{indices.data(), scores.data(), limit, padded};
  const int64_t count = decay ? kernels.soft_nms(input.view(), *decay, selection)
                              : kernels.nms(input.view(), threshold, selection);
  scores.resize(decay ? count : 0);
  scores.insert(scores.end(), indices.begin(), indices.begin() + count);
  return scores;
}

template <class T>
void compare_suppression() {
  struct Case {
    Layout layout;
    int count, groups;
    double threshold;
    int limit;
    bool padded;
  };
  constexpr int kMany = 32 * gpu::kBlockSize + 44;  // too many to test every pair
  const Case hard[] = {{Layout::kDense, 0, 0, .5, 0, false},
                       {Layout::kDense, 0, 0, .5, 3, true},
                       {Layout::kDense, 1, 0, .5, 1, false},
                       {Layout::kDense, 9, 0, .5, 0, false},
                       {Layout::kTies, 150, 3, .5, 150, false},
                       {Layout::kSparse, 200, 0, .3, 37, false},
                       {Layout::kDense, 200, 0, .3, 70, true},
                       {Layout::kStaircase, 300, 0, .3, 300, false},
                       {Layout::kDense, 300, 2, .6, 300, true},
                       {Layout::kDense, kMany, 0, .6, kMany, false},
                       {Layout::kTies, kMany + 1, 3, .5, 2 * kMany, true},
                       {Layout::kStaircase, kMany, 0, .3, kMany, false},
                       {Layout::kSpanning, kMany, 0, 0, kMany, false},
                       {Layout::kSparse, kMany, 2, 1, kMany - 9, false}};
  for (const Case& c : hard) {
    const Detections<T> input(c.layout, c.count, c.groups);
    compare<T>("nms " + std::to_string(&c - hard), 0, [&](auto& k) {
      return run_selection<T>(k, input, T(c.threshold), nullptr, c.limit, c.padded);
    });
  }
  const Case soft[] = {{Layout::kDense, 0, 0, 0, 2, true},
                       {Layout::kDense, 150, 0, 0, 25, false},
                       {Layout::kSparse, 40, 0, 0, 40, false},
                       {Layout::kTies, 41, 2, .3, 50, true},
                       {Layout::kSpanning, 90, 0, 0, 12, false},
                       {Layout::kSpanning, 35 * gpu::kBlockSize, 0, 0, 70, false},
                       {Layout::kDense, 35 * gpu::kBlockSize, 0, 0, 20, false}};
  for (const Case& c : soft) {
    const Detections<T> input(c.layout, c.count, c.groups);
    const Decay<T> decay{c.threshold > 0, T(-3), T(c.threshold), T(0.1)};
    compare<T>("soft_nms " + std::to_string(&c - soft), 0,
               [&](auto& k) { return run_selection<T>(k, input, 0, &decay, c.limit, c.padded); });
  }
}

// A cap that the best few do not fill, and sizes at which the CPU uses threads and its radix sort.
template <class T>
void compare_large_suppression() {
  const Detections<T> dense(Layout::kDense, 32 * gpu::kBlockSize + 50, 0);
  compare<T>("nms under an unfilled cap", 0,
             [&](auto& k) { return run_selection<T>(k, dense, T(0.2), nullptr, 100, false); });
  constexpr int kLarge = 200'001;
  for (const int groups : {0, 5}) {
    const Detections<T> input(groups ? Layout::kDense : Layout::kSparse, kLarge, groups);
    const auto all = run_selection<T>(FSCAL_ISA::backend.of<T>(), input, T(0.5), nullptr, kLarge, false);
    compare<T>("large nms", 0, [&](auto& k) {
      const auto capped = run_selection<T>(k, input, T(0.5), nullptr, 60, false);
      require(std::equal(capped.begin(), capped.end(), all.begin()), "a cap gives a prefix");
      return capped;
    });
  }
}

template <class T>
void compare_voting_and_iou(double tolerance) {
  for (const int count : {0, 3, 70}) {
    const Detections<T> input(Layout::kDense, count, 0), kept(Layout::kDense, 9, 0);
    const std::vector<T> grad = noise<T>(9 * count);
    const auto as_segments = [](std::vector<T>& values) {
      return reinterpret_cast<Segment<T>*>(values.data());
    };
    compare<T>("voting and IoU", tolerance, [&](auto& kernels) {
      std::vector<T> voted(18), ious(9 * count), grad_a(18), grad_b(2 * count);
      kernels.vote_boundaries(kept.first(9), input.view(), T(0.4), as_segments(voted));
      kernels.segment_iou(kept.first(9), input.first(count), ious.data());
      kernels.segment_iou_backward(kept.first(9), input.first(count), grad.data(), as_segments(grad_a),
                                   as_segments(grad_b));
      for (const auto& part : {ious, grad_a, grad_b}) voted.insert(voted.end(), part.begin(), part.end());
      return voted;
    });
  }
}

template <class T>
std::vector<T> run_pooling(const Kernels<T>& kernels, const Pooling<T>& pooling, bool channels_last,
                           const std::vector<T>& values, const std::vector<T>& grad) {
  const int64_t channel = channels_last ? 1 : pooling.steps, step = channels_last ? pooling.channels : 1,
                size = pooling.channels * pooling.steps;
  const Sequences<const T> features{values.data(), size, channel, step};
  std::vector<T> maxima(grad.size(), NAN), means(maxima), by_maxima(values.size(), NAN), by_means(by_maxima);
  kernels.roi_pool(pooling, features, maxima.data());
  kernels.roi_align(pooling, features, means.data());
  kernels.roi_pool_backward(pooling, features, grad.data(), {by_maxima.data(), size, channel, step});
  kernels.roi_align_backward(pooling, grad.data(), {by_means.data(), size, channel, step});
  for (const auto& part : {means, by_maxima, by_means}) maxima.insert(maxima.end(), part.begin(), part.end());
  return maxima;
}

template <class T>
void compare_pooling(double tolerance) {
  struct Case {
    int count, batches, channels, steps, bins, sampling_ratio, longest;
  };
  const Case cases[] = {
      {0, 2, 3, 9, 2, 0, 5},    {5, 1, 3, 0, 2, 0, 5},       {5, 2, 0, 4, 2, 0, 5},
      {6, 2, 5, 1, 3, 0, 3},    {60, 2, 3, 70, 1, 0, 90},    {9, 3, 70, 200, 7, 2, 20},
      {7, 1, 17, 60, 2, 9, 70}, {40, 1, 200, 20, 19, 0, 25}, {16 * gpu::kBlockSize + 1, 2, 2, 50, 1, 0, 4}};
  for (const Case& c : cases)
    for (const bool channels_last : {false, true}) {
      std::vector<Roi<T>> rois(c.count);
      for (Roi<T>& roi : rois) {
        const double start = uniform(-4, c.steps + 2), end = start + uniform(0, c.longest);
        roi = {T(generator() % c.batches), channels_last
                                               ? Segment<T>{T(start), T(end)}
                                               : Segment<T>{T(std::round(start)), T(std::round(end))}};
      }
      if (c.count) rois[0].bounds = {T(-1e9), T(1e11)};
      const Pooling<T> pooling{rois.data(), c.count, c.batches,       c.channels,
                               c.steps,     c.bins,  c.sampling_ratio};
      const auto values = noise<T>(c.batches * c.channels * c.steps),
                 grad = noise<T>(c.count * c.channels * c.bins);
      compare<T>("pooling " + std::to_string(&c - cases), tolerance,
                 [&](auto& k) { return run_pooling(k, pooling, channels_last, values, grad); });
    }
}

template <class T>
void compare_similarity(double tolerance) {
  const int shapes[][3] = {{0, 2, 4},  {3, 0, 4},   {2, 2, 0},
                           {5, 3, 70}, {101, 2, 5}, {gpu::kBlockSize + 3, gpu::kBlockSize + 5, 19}};
  for (const auto& shape : shapes) {
    const int rows = shape[0], columns = shape[1], channels = shape[2];
    auto proposals = noise<T>(rows * channels), supports = noise<T>(columns * channels),
         grad = noise<T>(rows * columns);
    for (int c = 0; rows > 2 && columns > 0 && c < channels; ++c) {
      proposals[c] = supports[c];
      proposals[channels + c] = 0;
      proposals[2 * channels + c] = supports[c] + T(1e-3);
    }
    const Matching<T> matching{proposals.data(), supports.data(), rows, columns, channels, T(0.1)};
    compare<T>("similarity of " + std::to_string(rows), tolerance, [&](auto& kernels) {
      std::vector<T> scores(grad.size(), NAN), by_proposal(proposals.size(), NAN),
          by_support(supports.size(), NAN);
      kernels.similarity(matching, scores.data());
      kernels.similarity_backward(matching, grad.data(), by_proposal.data(), by_support.data());
      for (const auto& part : {by_proposal, by_support})
        scores.insert(scores.end(), part.begin(), part.end());
      return scores;
    });
  }
}

void require_device_checks() {
  const Kernels<float>& kernels = gpu::backend().float32;
  const auto must_fail = [](const char* what) {
    require(gpu::failed_checks.exchange(0) > 0, std::string("no check of ") + what);
  };
  const Decay<float> decay{false, -3, 0, 0};
  for (const Segment<float> bad : {Segment<float>{NAN, 1}, {0, INFINITY}, {2, 1}, {0, 1}}) {
    Detections<float> input(Layout::kDense, 5, 0);
    input.segments[3] = bad;
    if (is_valid(bad)) input.scores[3] = NAN;
    run_selection<float>(kernels, input, 0.5f, nullptr, 4 * gpu::kBlockSize + 1, true);
    must_fail("nms");
    run_selection<float>(kernels, input, 0, &decay, 5, true);
    must_fail("soft_nms");
    Segment<float> voted[5];
    kernels.vote_boundaries(input.first(2), input.view(), 0.5f, voted);
    must_fail("voters");
    if (is_valid(bad)) continue;
    kernels.vote_boundaries(input.first(5), {input.segments.data(), input.scores.data(), nullptr, 2}, 0.5f,
                            voted);
    must_fail("kept segments");
    float ious[10];
    kernels.segment_iou(input.first(2), input.first(5), ious);
    must_fail("the IoU's columns");
    kernels.segment_iou(input.first(5), input.first(0), ious);
    must_fail("the IoU's rows");
  }
  for (const Roi<float> roi : {Roi<float>{-1, {0, 2}},
                               {1, {0, 2}},
                               {0.5, {0, 2}},
                               {NAN, {0, 2}},
                               {0, {NAN, 2}},
                               {0, {0, INFINITY}},
                               {0, {3, 2}}}) {
    run_pooling<float>(kernels, {&roi, 1, 1, 2, 4, 2, 9}, false, noise<float>(8), noise<float>(4));
    must_fail("a RoI");
  }
}

// Faulty kernels, to show that the sanitizers see through the emulation.
void plant(const std::string& fault) {
  const gpu::Buffer<int> buffer(8);
  if (fault == "overrun") gpu::for_each(9, [&](int64_t i) { buffer.data()[i] = 1; });
  if (fault == "missing-barrier")
    gpu::run_blocks<32, std::array<int64_t, 64>>(1, [](auto& shared) {
      shared[gpu::threadIdx.x] = 1;
      gpu::__ballot_sync(~0u, 1);
      shared[32 + gpu::threadIdx.x] = shared[gpu::threadIdx.x ^ 1];
    });
  if (fault == "divergent-barrier")
    gpu::run_blocks<32, int>(1, [](int&) {
      if (gpu::threadIdx.x % 2) gpu::__syncthreads();
      else gpu::__syncthreads();
    });
}

template <class T>
void compare_all(double tolerance) {
  compare_suppression<T>();
  compare_voting_and_iou<T>(tolerance);
  compare_pooling<T>(tolerance);
  compare_similarity<T>(tolerance);
}

}  // namespace

int main(int count, char** arguments) {
  if (count > 1) {
    plant(arguments[1]);
    return 0;
  }
  compare_all<float>(1e-4);
  compare_all<double>(1e-11);
  compare_large_suppression<float>();
  require_device_checks();
  std::printf("%d comparisons agree\n", comparisons);
}
