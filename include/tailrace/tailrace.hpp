#pragma once

// The core: windows, views, scans, streams and the memory backend. Link tailrace::core.
// Each backend has a header of its own.

#include "tailrace/memory/table.hpp"
#include "tailrace/scan/scan.hpp"
#include "tailrace/scan/split_text.hpp"
#include "tailrace/stream/file_checkpoint.hpp"
#include "tailrace/stream/stream.hpp"
#include "tailrace/stream/sync.hpp"
#include "tailrace/time/named_zone.hpp"
#include "tailrace/views/latest_by.hpp"
#include "tailrace/views/merge_changelog.hpp"
#include "tailrace/views/sort_merge.hpp"
#include "tailrace/views/within.hpp"
