#pragma once

struct jvm_state {
	__u64 unused;
};
