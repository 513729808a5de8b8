/* Why a process is not traced, or not in full. */
#pragma once

enum omission {
	NOT_OMITTED,
	OMITTED_EXCLUDED,
	OMITTED_WAITING,
	OMITTED_32_BIT,
	OMITTED_FORBIDDEN,
	OMITTED_NO_RUNTIME,
	OMITTED_PROBES_FAILED,
	OMITTED_IN_PART,
	OMITTED_TOO_FEW_BURSTS,
	OMISSION_COUNT,
};

/* As a label: "no-runtime". */
const char *omission_name(enum omission omission);
const char *omission_reason(enum omission omission);
