#pragma once

struct cpython_state {
	__u64 unused;
};
