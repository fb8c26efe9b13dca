// The bits of kernel.Dropout.
#pragma once

#include "element.cuh"

HELPER uint64 mix(uint64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

HELPER uint64 dropout_row_key(uint64 key, int sequence, int position) {
  constexpr uint64 GOLDEN = 0x9e3779b97f4a7c15ull;
  return mix(mix(key + GOLDEN) + (uint64(sequence) << 32 | uint64(position)) * GOLDEN);
}

HELPER unsigned dropout_bits(uint64 row_key, unsigned channel) {
  unsigned x = unsigned(row_key) + channel * 0x9e3779b9u;
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13 ^ unsigned(row_key >> 32)) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

HELPER void drop(Pack& pack, int col, uint64 row_key, unsigned threshold, float scale) {
  EACH(i) pack.at[i] = dropout_bits(row_key, col + i) >= threshold ? pack.at[i] * scale : 0.0f;
}
