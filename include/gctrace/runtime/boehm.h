#pragma once

struct boehm_state {
	__u64 unused;
};
