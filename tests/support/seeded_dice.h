#pragma once

#include <chrono>
#include <initializer_list>
#include <iterator>
#include <random>

namespace trimus::test {

// Choices that follow from a seed.
class SeededDice {
 public:
  explicit SeededDice(std::uint64_t seed) : engine_(seed) {}

  // Not a distribution, whose results differ between standard libraries.
  std::size_t below(std::size_t end) { return engine_() % end; }
  int from(int least, int most) {
    return least + static_cast<int>(below(static_cast<std::size_t>(most - least) + 1));
  }
  bool one_in(std::size_t count) { return below(count) == 0; }
  bool chance(std::size_t percent) { return below(100) < percent; }
  std::chrono::milliseconds between(std::chrono::milliseconds least, std::chrono::milliseconds end) {
    return least + std::chrono::milliseconds(below(static_cast<std::size_t>((end - least).count())));
  }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return among(items);
  }
  template <class Items>
  auto& among(Items& items) {
    return *std::next(items.begin(), static_cast<std::ptrdiff_t>(below(items.size())));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace trimus::test
