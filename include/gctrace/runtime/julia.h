#pragma once

#include "gctrace/reading.h"

struct julia_state {
	__u64 reserved;
};
