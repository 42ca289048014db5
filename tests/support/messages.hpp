#pragma once

#include <doctest/doctest.h>

/// Checks that the expression throws that type, with the text somewhere in its message.
#define CHECK_FAILS(expression, type, text) \
  CHECK_THROWS_WITH_AS((void)(expression), doctest::Contains(text), type)
