#pragma once

// A history as a source of Arrow batches, which takes every liberty that the concepts allow: it prunes
// exactly, and cuts its batches differently for different columns.

#include <arrow/api.h>
#include <arrow/compute/api.h>

#include <atomic>
#include <memory>
#include <stdexcept>

#include "fold/history.hpp"
#include "tailrace/columnar/filter.hpp"

namespace history {

namespace columnar = tailrace::columnar;

/// Key k of a history is row k of `values`. A row also has the columns n (k itself), v and s.
struct key_style {
  arrow::ArrayVector values;
  bool includes_n = false;

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (std::size_t i = 0; i < values.size(); ++i) found.push_back(fmt::format("k{}", i));
    if (includes_n) found.emplace_back("n");
    return found;
  }

  columnar::batch render(std::span<change const> rows) const {
    arrow::Int32Builder n;
    arrow::Int32Builder v;
    arrow::StringBuilder s;
    for (change const& next : rows) {
      columnar::check(n.Append(next.of.key));
      columnar::check(v.Append(next.of.value));
      columnar::check(next.of.value == 0 ? s.AppendNull() : s.Append(std::string(15 * next.of.value, 's')));
    }
    arrow::ArrayVector columns{n.Finish().ValueOrDie(), v.Finish().ValueOrDie(), s.Finish().ValueOrDie()};
    arrow::FieldVector fields{arrow::field("n", arrow::int32()), arrow::field("v", arrow::int32()),
                              arrow::field("s", arrow::utf8())};
    for (std::size_t i = 0; i < values.size(); ++i) {
      // Arrow takes no rows of string views.
      auto const type = values[i]->type();
      auto const plain = type->Equals(arrow::utf8_view()) ? arrow::utf8() : type;
      auto const taken =
          arrow::compute::Take(columnar::unwrap(arrow::compute::Cast(values[i], plain)), columns[0]);
      columns.push_back(columnar::unwrap(arrow::compute::Cast(columnar::unwrap(taken), type)).make_array());
      fields.push_back(arrow::field(names()[i], values[i]->type()));
    }
    return arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows), columns);
  }
};

struct script {
  log events;
  key_style keys;
  /// Whether commits claim to hold fetched bytes.
  bool is_fetched = false;
  std::size_t batch_rows = 2;
  /// The read with this number, from 1, throws.
  int failing_read = 0;
  mutable std::atomic<int> reads = 0;
};

class scripted_source {
 public:
  struct slice {
    struct reader {
      std::optional<columnar::change_batch> next() {
        if (at == of->rows->num_rows()) return std::nullopt;
        auto const count = std::min(step, of->rows->num_rows() - at);
        auto const first = std::exchange(at, at + count);
        auto const marks = arrow::SliceBuffer(of->kinds, first, count);
        auto const some = of->rows->Slice(first, count);
        arrow::ArrayVector arrays;
        for (auto const& field : columns->fields()) arrays.push_back(some->GetColumnByName(field->name()));
        bool const is_uniform = std::count(marks->data(), marks->data() + count, *marks->data()) == count;
        return {{arrow::RecordBatch::Make(columns, count, arrays), change_kind{*marks->data()},
                 is_uniform ? nullptr : marks}};
      }

      slice const* of;
      columnar::schema_ptr columns;
      std::int64_t step;
      std::int64_t at = 0;
    };

    reader read(columnar::schema_ptr const& columns) const {
      if (++plot->reads == plot->failing_read) throw tailrace::io_error("scripted failure");
      for (auto const& field : columns->fields()) {
        if (!allowed->GetFieldByName(field->name())) throw std::logic_error("a column outside the pushdown");
      }
      return {this, columns, static_cast<std::int64_t>(plot->batch_rows) + columns->num_fields() % 3};
    }

    std::shared_ptr<script const> plot;
    columnar::schema_ptr allowed;
    columnar::batch rows;
    std::shared_ptr<arrow::Buffer> kinds;
  };

  struct part {
    std::int64_t row_count() const { return claimed_rows; }
    std::vector<slice> slices() const { return all; }

    std::vector<slice> all;
    std::int64_t claimed_rows = 0;
  };

  struct stored_commit {
    tailrace::commit_info info() const { return about; }
    std::vector<part> parts() const { return all; }

    tailrace::commit_info about;
    std::vector<part> all;
  };

  explicit scripted_source(std::shared_ptr<script const> plot) : plot_(std::move(plot)), hints_{schema()} {}

  tailrace::table_info info() const {
    return {"scripted", "scripted", plot_->events.append_only, plot_->events.enforces_key, plot_->is_fetched};
  }
  columnar::schema_ptr schema() const { return plot_->keys.render({})->schema(); }
  std::vector<std::string> key() const { return plot_->keys.names(); }

  scripted_source narrow(columnar::pushdown hints) const {
    scripted_source copy = *this;
    copy.hints_ = std::move(hints);
    return copy;
  }

  std::vector<tailrace::shard_offset> heads() const {
    std::vector<tailrace::shard_offset> found;
    for (auto const& shard : plot_->events.shards)
      found.push_back({std::to_string(found.size()), std::ssize(shard)});
    return found;
  }

  std::vector<stored_commit> commits(std::string const& shard, tailrace::offset from,
                                     tailrace::offset to) const {
    std::vector<stored_commit> found;
    for (auto at = from; at < to; ++at) {
      commit const& next = plot_->events.shards.at(std::stoul(shard)).at(at);
      found.push_back(store({at, at + 1, tailrace::from_epoch_millis(next.time), next.kind}, next.made));
    }
    return found;
  }

  stored_commit state(std::string const& shard, tailrace::offset at) const {
    auto const& all = plot_->events.shards.at(std::stoul(shard));
    return store({0, at, tailrace::from_epoch_millis(at == 0 ? 0 : all[at - 1].time)},
                 history::state(all, at));
  }

 private:
  stored_commit store(tailrace::commit_info info, changes made) const {
    for (auto const& test : hints_.filter) {
      auto const passes =
          columnar::bound_filter(columnar::to_expression(test), schema()).mask(*plot_->keys.render(made));
      std::int64_t row = 0;
      changes left;
      std::ranges::copy_if(made, std::back_inserter(left), [&](auto const&) { return passes->Value(row++); });
      made = std::move(left);
    }
    stored_commit stored{info};
    std::size_t const slice_rows = (2 * plot_->batch_rows) + 1;
    for (std::size_t first = 0; first < made.size(); first += slice_rows) {
      auto const rows = std::span(made).subspan(first, std::min(slice_rows, made.size() - first));
      std::string kinds;
      for (change const& next : rows) kinds.push_back(static_cast<char>(next.kind));
      if (first / slice_rows % 2 == 0) stored.all.push_back({{}, info.end % 3 == 0 ? 100000 : 0});
      stored.all.back().all.push_back(
          {plot_, hints_.columns, plot_->keys.render(rows), arrow::Buffer::FromString(kinds)});
      stored.all.back().claimed_rows += std::ssize(rows);
    }
    return stored;
  }

  std::shared_ptr<script const> plot_;
  columnar::pushdown hints_;
};

}  // namespace history
