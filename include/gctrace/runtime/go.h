#pragma once

struct go_state {
	__u64 unused;
};
