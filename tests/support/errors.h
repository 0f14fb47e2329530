#pragma once

#include <string>

#include <gmock/gmock.h>
#include <kiln/error.h>

namespace kiln::test {

/// The message of the Error that `action` throws.
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace kiln::test

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT(kiln::test::error_of([&] { statement; }), testing::HasSubstr(text))
