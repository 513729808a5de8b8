/*
 * How any part of gctrace tells the user something. Each row of diagnostic_codes.h is a function
 * here, which takes what it is about and then its figures: diagnose_probes_failed(about, path,
 * err). It may be called again and again, and counts once for each process.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct profile;

struct about {
	struct profile *profile; /* that keeps the diagnostic */
	int pid;		 /* 0 if it holds for all processes */
	const char *runtime;	 /* or NULL */
};

static inline struct about about_trace(struct profile *profile)
{
	return (struct about){ profile, 0, NULL };
}

static inline struct about about_process(struct profile *profile, int pid)
{
	return (struct about){ profile, pid, NULL };
}

static inline struct about about_runtime(struct profile *profile, int pid, const char *runtime)
{
	return (struct about){ profile, pid, runtime };
}

#define DIAGNOSTIC_PARAMETERS(...) (struct about about, ##__VA_ARGS__)
#define DIAGNOSTIC(code, severity, figures, ...) void diagnose_##code DIAGNOSTIC_PARAMETERS figures;
#include "profile/diagnostic_codes.h"
#undef DIAGNOSTIC
