#pragma once

// Paimon Format Tables and their REST catalog. Link tailrace::paimon.

#include "tailrace/paimon/catalog.hpp"
#include "tailrace/paimon/list_partitions.hpp"
#include "tailrace/paimon/table.hpp"
#include "tailrace/paimon/write.hpp"
#include "tailrace/partition/manage.hpp"
#include "tailrace/partition/repair.hpp"
#include "tailrace/scan/scan.hpp"
