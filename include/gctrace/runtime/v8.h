#pragma once

struct v8_state {
	__u64 unused;
};
