#pragma once

struct ruby_state {
	__u64 unused;
};
