#pragma once

#include "gctrace/reading.h"

struct ghc_state {
	__u64 reserved;
};
