#pragma once

// Strings inside nested columns. Arrow's reader appends them one at a time, so where a column chunk has a
// small dictionary it is asked for the codes, and the strings are gathered from those in one go.

#include <parquet/metadata.h>

#include <algorithm>

#include "tailrace/columnar/fold/gather.hpp"

namespace tailrace::columnar::detail {

/// The reader copies the dictionary for each batch, and would have to build one for a page without codes.
inline bool has_few_strings(parquet::ColumnChunkMetaData const& chunk) {
  auto const is_coded = [](parquet::PageEncodingStats const& pages) {
    return pages.page_type == parquet::PageType::DICTIONARY_PAGE ||
           pages.encoding == parquet::Encoding::RLE_DICTIONARY ||
           pages.encoding == parquet::Encoding::PLAIN_DICTIONARY;
  };
  return chunk.type() == parquet::Type::BYTE_ARRAY && chunk.has_dictionary_page() &&
         !chunk.encoding_stats().empty() && std::ranges::all_of(chunk.encoding_stats(), is_coded) &&
         chunk.dictionary_page_offset() > 0 && chunk.data_page_offset() > chunk.dictionary_page_offset() &&
         chunk.data_page_offset() - chunk.dictionary_page_offset() <=
             std::min<std::int64_t>(chunk.num_values() / 8, 32 << 10);
}

/// `values` as `type`, which differs only in having no dictionaries.
inline fold::data_ptr without_codes(fold::data_ptr const& values,
                                    std::shared_ptr<arrow::DataType> const& type, std::string const& file) {
  auto made = values->Copy();
  if (values->type->id() != arrow::Type::DICTIONARY) {
    made->type = type;
    for (int i = 0; auto& child : made->child_data)
      child = without_codes(child, type->field(i++)->type(), file);
    return made;
  }
  auto const words = std::exchange(made->dictionary, nullptr);
  made->type = arrow::int32();
  fold::row_span const codes(made->GetValues<std::uint32_t>(1), static_cast<std::size_t>(made->length));
  std::uint32_t highest = 0;
  for (auto const code : codes) highest = std::max(highest, code);
  if (made->GetNullCount() == 0 && highest < words->length) return fold::gather(words, codes);
  return unwrap(arrow::compute::Take(words, made), file).array();
}

}  // namespace tailrace::columnar::detail
