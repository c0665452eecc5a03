#include "base/suggest.h"

#include <gtest/gtest.h>

#include <vector>

namespace tenon {
namespace {

TEST(Suggestion, IsTheNearestNameIfAnyIsNear) {
  const std::vector<std::string> names = {"input_ids", "input_idx2", "mask", "x"};
  for (const char* typed : {"input_id", "inptu_ids", "INPUT-IDS", "inputt_ids"})
    EXPECT_EQ(suggestion(typed, names), " (did you mean 'input_ids'?)") << typed;
  EXPECT_EQ(suggestion("maks", names), " (did you mean 'mask'?)");
  for (const char* typed : {"y", "", "pixel_values"}) EXPECT_EQ(suggestion(typed, names), "") << typed;
}

}  // namespace
}  // namespace tenon
