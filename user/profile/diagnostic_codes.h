/*
 * Every diagnostic, and its words: DIAGNOSTIC(code, severity, (figures), format, arguments). The
 * arguments can use the figures, `about`, and the phrases of diagnose.c. docs/diagnostics.md has a
 * line for each code. This file is included once for each thing that is made from the table.
 */

/* Probes */

DIAGNOSTIC(probes_failed, WARNING, (const char *path, int err),
	   "%s in %s is not traced: its probes could not be set (%s).", about.runtime, path,
	   err == -EILSEQ ? "the kernel would misread an AVX instruction there" : strerror(-err))
DIAGNOSTIC(
	shadow_stack, WARNING, (),
	"A process with a shadow stack is not traced: before Linux 7.2, a probe could kill it. Start it without SHSTK in GLIBC_TUNABLES.")
DIAGNOSTIC(too_many_heaps, WARNING, (int limit),
	   "More than %d heaps and collectors were alive at once; the rest were not traced.", limit)
DIAGNOSTIC(too_many_probe_kinds, WARNING, (int limit),
	   "There were more than %d kinds of probe; some of %s's were not traced.", limit,
	   about.runtime)
DIAGNOSTIC(
	no_lasting_thread, BLIND_SPOT, (),
	"%s in process %d is not traced: its first thread has exited, and the others end too fast to tie probes to.",
	about.runtime, about.pid)
DIAGNOSTIC(
	probes_moved, BLIND_SPOT, (),
	"In process %d, a thread that the probes were tied to exited, and events were missed until they had moved to another.",
	about.pid)
DIAGNOSTIC(
	probes_not_moved, BLIND_SPOT, (bool of_pauses, const char *path),
	UNSEEN("the thread that its probes were tied to exited, and they could not be set on another."))
DIAGNOSTIC(
	breakpoint_missing, BLIND_SPOT, (bool of_pauses, const char *path),
	UNSEEN("a breakpoint is missing from its code, which the process has made writable or shared, or has discarded and read anew."))
DIAGNOSTIC(
	code_remapped, BLIND_SPOT, (bool of_pauses, const char *path),
	UNSEEN("the process has remapped that code to anonymous memory or huge pages, where no probe fires. Run it without large pages for code."))
DIAGNOSTIC(
	option_remaps_code, BLIND_SPOT, (const char *option),
	"Neither the pauses nor the allocations of %s can be seen: with %s, the process remaps its code to anonymous huge pages, where no probe fires. Run it without that option.",
	about.runtime, option)
DIAGNOSTIC(
	breakpoint_copied, WARNING, (),
	"Process %d copied a breakpoint with its code, which could not be taken out: it may die of SIGTRAP. Attach only once it has remapped its code.",
	about.pid)
DIAGNOSTIC(
	collector_late, WARNING, (uint64_t late_ns),
	"Process %d loaded %s during the trace, %s before its probes were on: any pauses in that time are missing.",
	about.pid, about.runtime, format_duration((double)late_ns).text)
DIAGNOSTIC(
	naming_stalled, WARNING, (uint64_t waited_ns),
	"Some samples of process %d were lost: after %s they still had no names, since its memory or one of its files is too slow to read.",
	about.pid, format_duration((double)waited_ns).text)
DIAGNOSTIC(faults_not_traced, WARNING, (int err),
	   "The new memory of some processes is not traced: %s.",
	   err == -ENOSPC ? "there were too many at once" : strerror(-err))

/* Runtimes */

DIAGNOSTIC(runtime_limits, WARNING, (const char *its_own_words), "%s", its_own_words)
DIAGNOSTIC(
	reader_not_loaded, BLIND_SPOT, (int err),
	"%s is not traced, and stacks lack its frames: the kernel did not load its BPF reader (%s). GCTRACE_DEBUG=1 shows the kernel's reasons.",
	about.runtime, strerror(-err))
DIAGNOSTIC(
	unexpected_layout, WARNING, (const char *version),
	"The memory of %s %s is not laid out as gctrace expects, so some of its figures and stacks are left out.",
	about.runtime, *version ? version : "of this version")
DIAGNOSTIC(only_malloc, INFO, (const char *unseen),
	   "Only what reaches malloc is traced, and not %s.", unseen)

/* What the figures were checked against */

DIAGNOSTIC(collections_missed, BLIND_SPOT, (bool of_pauses, const char *path),
	   UNSEEN("by its own count, it has collected more than twice as often as the probes saw."))
DIAGNOSTIC(
	bytes_missed, BLIND_SPOT, (),
	"By its own count, %s allocated more than twice what its probes saw. The total is its own; the rest has no stacks, and is under [not sampled].",
	about.runtime)
DIAGNOSTIC(
	growth_unexplained, BLIND_SPOT,
	(const char *comm, double growth, uint64_t traced_ns, double allocated, const char *unseen,
	 bool was_mapped_earlier),
	"The memory of %s (pid %d) grew by %s in %s, while the traced heaps allocated at most %s. It %s%s. --faults shows who touches it.",
	comm, about.pid, format_rough_size(growth).text, DURATION(traced_ns),
	format_rough_size(allocated).text,
	unseen ? "may be in "
	: was_mapped_earlier
		? "was mapped earlier, and first touched now: by an allocator that gctrace does not see, or as older blocks, static data or stacks"
		: "was mapped while tracing: by an allocator that gctrace does not see, by the program itself, or for stacks",
	unseen ?: "")
DIAGNOSTIC(growth_unfollowed, BLIND_SPOT, (const char *comm, double growth, uint64_t traced_ns),
	   "The memory of %s (pid %d) grew by %s in %s, outside any heap that --live follows.",
	   comm, about.pid, format_rough_size(growth).text, DURATION(traced_ns))
DIAGNOSTIC(
	growth_in_others, BLIND_SPOT, (),
	"The memory of some processes grew in ways that were not traced. --faults shows who touches it.")

/* The budget */

DIAGNOSTIC(
	budget_broken, WARNING,
	(double budget, double allowed_ns, double probes_ns, double tracer_ns),
	"Tracing broke the budget of %s, which allowed %s of CPU time: the allocation probes took %s, and gctrace itself %s. It cannot refuse to follow new processes, to read their files or to record pauses; to pay less, trace fewer processes.",
	format_percent(budget).text, DURATION(allowed_ns), DURATION(probes_ns), DURATION(tracer_ns))
DIAGNOSTIC(method_broke_budget, WARNING, (const char *method, double budget),
	   "--method %s broke the budget of %s; --method auto keeps to it.", method,
	   format_percent(budget).text)
DIAGNOSTIC(
	bursts_too_slow, WARNING, (),
	"Without uprobe_multi links, probes come off too slowly for bursts to fit the budget. Use Linux 6.10 or later, or raise --budget.")
DIAGNOSTIC(large_blocks_unscaled, INFO, (double size),
	   "Bursts met blocks of %s or more too seldom to scale them up; they count as seen.",
	   format_size(size).text)

/* --live; `library` is the sampler library's path if preloading it would help, and else NULL. */

DIAGNOSTIC(
	live_unsupported, BLIND_SPOT, (),
	"--live does not cover the %s heap, whose frees cannot be seen: a leak there will not be found.",
	about.runtime)
DIAGNOSTIC(
	live_stopped, BLIND_SPOT, (const char *library),
	"%s: following every block did not fit the budget, so --live stopped and looks for no leaks.%s%s%s --budget none follows every block, and slows the program.",
	about.runtime, ADVISE_PRELOAD(library))
DIAGNOSTIC(
	blocks_unfollowed, BLIND_SPOT, (const char *library),
	"%s: some blocks cannot be followed with probes, since the call that made them was not seen to return.%s%s%s",
	about.runtime, ADVISE_PRELOAD(library))

/* The sampler library */

DIAGNOSTIC(
	sampler_not_loaded, INFO, (const char *library),
	"%s got probes, since the sampler library was not loaded in front of it. Start the program with LD_PRELOAD=%s.",
	about.runtime, library)
DIAGNOSTIC(
	sampler_not_injected, INFO, (),
	"%s got probes in a program without the sampler library: --inject loads it only into the processes that -p names, and exec unloads it.",
	about.runtime)
DIAGNOSTIC(sampler_not_preloaded, INFO, (const char *obstacle),
	   "The command got probes in place of the sampler library: %s.", obstacle)
DIAGNOSTIC(
	sampler_cannot_wrap, INFO, (),
	"%s got probes in place of the sampler library, which cannot stand in front of an allocator that is linked into the program or called by names of its own.",
	about.runtime)
DIAGNOSTIC(
	sampler_misses_calls, WARNING, (),
	"The program also calls %s by names of its own, and the sampler library sees none of those calls; --method every-call does.",
	about.runtime)
DIAGNOSTIC(
	sampler_misses_frees, WARNING, (const char *library),
	"Process %d frees many blocks without the injected library, as through a pointer to free that it had copied. Start it with LD_PRELOAD=%s, which sees those calls at no cost.",
	about.pid, library)
DIAGNOSTIC(
	interval_ignored, INFO, (),
	"--interval has no effect on a process that samples for itself. The sampler library takes it from %s when the process starts.",
	SAMPLER_INTERVAL_VARIABLE)
DIAGNOSTIC(
	injection_advised, INFO, (),
	"Process %d allocates too fast to probe every call. --inject loads a sampler into it, for closer totals and a cheap --live.",
	about.pid)
DIAGNOSTIC(
	injected, INFO, (uint64_t held_ns, bool is_redirected, const char *outcome),
	"The sampler library was injected into process %d, which held one thread at a time, for at most %s.%s%.700s%s",
	about.pid, DURATION(held_ns),
	AROUND(is_redirected
		       ? " Its entries stay redirected, which costs a few nanoseconds a call: "
		       : " Its entries are restored. ",
	       outcome, "."))
DIAGNOSTIC(injection_unloaded, WARNING, (),
	   "Process %d then called exec, which unloaded the library; --inject again loads it anew.",
	   about.pid)
DIAGNOSTIC(
	injection_coverage, INFO,
	(const char *missed_objects, bool misses_later_objects, bool is_live),
	"Not covered in process %d, as they bypass the GOT: the dynamic linker's own calls, and calls through pointers that were copied before the injection%s%s%s.%s",
	about.pid, *missed_objects ? "; nor are calls from " : "", missed_objects,
	misses_later_objects ? "; nor are those that are bound or loaded later" : "",
	is_live ? " Their frees are seen all the same." : "")

/* Files and stacks */

DIAGNOSTIC(
	too_many_open_files, WARNING, (),
	"gctrace has too many open files, so some libraries were not read: their allocators and collectors are not traced, and their frames have no name. Raise the limit: ulimit -n 65536.")
DIAGNOSTIC(
	user_files_over_limit, WARNING, (),
	"One user's programs and libraries are too many or too large, so some were not read: their allocators and collectors are not traced, and their frames have no name. Trace fewer of that user's processes at a time.")
DIAGNOSTIC(too_many_mappings, WARNING, (),
	   "Process %d maps code in too many places; some of its frames have no name.", about.pid)
DIAGNOSTIC(file_unread, WARNING, (const char *path, int err),
	   "No allocator or collector in %.100s is traced, and its frames have no name: it %s.",
	   lbasename(path), why_unread(err))
DIAGNOSTIC(unwind_table_unread, WARNING, (const char *path, int err),
	   "Stacks may be cut in %.100s: its unwind table %s.", lbasename(path), why_unread(err))
DIAGNOSTIC(symbols_unread, WARNING, (const char *path, int err),
	   "Names are missing in %.100s: its symbol table %s.", lbasename(path), why_unread(err))
DIAGNOSTIC(dwarf_unread, WARNING, (const char *path, int err),
	   "Lines and inlined frames are left out of %.100s: its DWARF %s.", lbasename(path),
	   why_unread(err))
DIAGNOSTIC(split_dwarf_unread, WARNING, (const char *path, int err),
	   "Inlined frames are left out of %.100s: its split DWARF (.dwo or .dwp) %s.",
	   lbasename(path), why_unread(err))
DIAGNOSTIC(perf_map_refused, WARNING, (int err),
	   "Some generated code has no name: a /tmp/perf-PID.map %s, and was not read.",
	   err == -EPERM    ? "belongs to another user than its process"
	   : err == -EACCES ? "is root's and closed to its process's user"
			    : "is a link or not a regular file")
DIAGNOSTIC(
	perf_map_too_large, WARNING, (),
	"Some generated code has no name: a /tmp/perf-PID.map is too large or grows too fast, and only its end was read.")
DIAGNOSTIC(
	perf_map_too_many_entries, WARNING, (),
	"Some generated code has no name: a /tmp/perf-PID.map has too many entries, and the older ones were dropped.")

/* The trace as a whole */

DIAGNOSTIC(children_left_out, INFO, (),
	   "Child processes were left out; --children traces them too.")
DIAGNOSTIC(descendants_ran_on, INFO, (),
	   "Tracing ended with the command, while some of its descendants ran on.")
DIAGNOSTIC(
	command_not_held, WARNING, (),
	"The command could not be held until its probes were on, so its first moments are missing.")
DIAGNOSTIC(processes_omitted, WARNING, (uint64_t count, const char *reason),
	   "Not traced in full at the end: %s %s (%s).", format_count(count).text,
	   count == 1 ? "process" : "processes", reason)
DIAGNOSTIC(function_not_found, WARNING, (const char *symbol, const char *file),
	   "%s is not traced: no function or probe %s was found%s%s%s. Check the name with nm.",
	   about.runtime, symbol, AROUND(" in ", file, ""))
DIAGNOSTIC(
	pause_log_incomplete, WARNING, (uint64_t count),
	"%s pauses are missing from the log, because its reader fell behind; the figures include them.",
	format_count(count).text)

/* The agent's profiles */

DIAGNOSTIC(
	allocated_unknown, BLIND_SPOT, (const char *comm, const char *reason),
	"How much %s has allocated on the %s heap of late is not known (%s): its values here may be far too low.",
	comm, about.runtime, reason)
DIAGNOSTIC(live_incomplete, BLIND_SPOT, (const char *comm),
	   "The live bytes of %s on the %s heap lack the processes in which --live has stopped.",
	   comm, about.runtime)

/* Censuses */

DIAGNOSTIC(census_disagrees, WARNING, (uint64_t counted, uint64_t its_own_count),
	   "A census counted %s bytes where the runtime itself counts %s, so it may be wrong.",
	   format_count(counted).text, format_count(its_own_count).text)
DIAGNOSTIC(
	earlier_census_incomplete, WARNING, (),
	"An earlier census of the series could not read all of the heap: its figures are too low.")
DIAGNOSTIC(censuses_missed, WARNING, (uint64_t count),
	   "Left out of the series, for want of a moment to take them: %s.",
	   format_count(count).text)
DIAGNOSTIC(series_ended_early, WARNING, (int err, const char *cause), "The series ended early: %s.",
	   err == -ESRCH ? "the process ended" : cause)
DIAGNOSTIC(
	censuses_superseded, INFO, (),
	"Some censuses have the same PID and program: only the latest of them counts in flame graphs, folded stacks, pprof and differences. `gctrace diff` compares two.")
DIAGNOSTIC(
	censuses_folded, WARNING, (),
	"Some censuses are left out: their processes were folded into one entry, as there were too many.")

/* Filtering, merging and comparing; a pattern that was not given is NULL. */

DIAGNOSTIC(runtimes_filtered, INFO, (), "Only the runtimes that --runtime named are kept.")
DIAGNOSTIC(
	stacks_filtered, INFO, (const char *focus, const char *ignore),
	"Only stacks%s%s%s%s%s%s are kept, and shares are of those. Pause counts and histograms are still those of all stacks.",
	AROUND(" through ", focus, ""), AROUND(" not through ", ignore, ""))
DIAGNOSTIC(
	types_filtered, INFO, (const char *focus, const char *ignore),
	"A census keeps only the types%s%s%s%s%s%s. Its pages, its series and the size of its heap are left out.",
	AROUND(" that match ", focus, ignore ? " and" : ""),
	AROUND(" that do not match ", ignore, ""))
DIAGNOSTIC(nothing_ignored, INFO, (const char *ignore), "No stack matches --ignore %s.", ignore)
DIAGNOSTIC(time_filtered, INFO, (const char *since, const char *until, bool is_to_end),
	   "Pauses are only those from %s to %s into the trace%s.", since, until,
	   is_to_end ? ", where it ends" : "")
DIAGNOSTIC(
	allocations_cut, INFO,
	(const char *since, const char *until, uint64_t step_ns, uint64_t duration_ns),
	"Allocations are only those from %s to %s: the recording has them in steps of about %s there. Live memory and charts are those of all %s.",
	since, until, DURATION(round_to_digits((double)step_ns, 1)), DURATION(duration_ns))
DIAGNOSTIC(
	allocations_not_cut, WARNING, (uint64_t duration_ns),
	"Allocations and memory have no times in this recording, so they cannot be cut, and are those of all %s.",
	DURATION(duration_ns))
DIAGNOSTIC(time_filter_keeps_all, INFO, (), "The stretch that was asked for is all of the trace.")
DIAGNOSTIC(time_filter_keeps_census, INFO, (),
	   "--since and --until leave a census and its series whole.")
DIAGNOSTIC(
	time_filter_lacks_pauses, WARNING, (const char *complete_from),
	"The recording does not keep each pause of this stretch, so counts and totals are lower bounds, and quantiles are not known.%s%s%s",
	AROUND(" It keeps the longest, and all from ", complete_from, " on."))
DIAGNOSTIC(
	merged_twice, WARNING, (),
	"Some of the recordings began at the same instant: if they are of one trace, it is counted more than once.")
DIAGNOSTIC(
	diff_cpu_changed, WARNING, (double old_cores, double new_cores),
	"CPU use went from %s to %s of a core, so rates may differ only because more or less work was done.",
	format_percent(round_to_digits(old_cores, 2)).text,
	format_percent(round_to_digits(new_cores, 2)).text)
DIAGNOSTIC(
	diff_one_has_garbage, WARNING, (),
	"Only one of the censuses includes garbage, so a change may be nothing but garbage. Take both without --now.")
DIAGNOSTIC(diff_one_lacks_pauses, WARNING, (bool is_old),
	   "The %s recording has no pause: none happened, or they were not traced.",
	   is_old ? "old" : "new")
DIAGNOSTIC(diff_one_filtered, WARNING, (bool is_old),
	   "Only the %s recording was filtered, so a change may be the filter's.",
	   is_old ? "old" : "new")

/* The last row: what a recording gives no code for, or one that this version does not know. */

DIAGNOSTIC(other, WARNING, (const char *sentence), "%s", sentence)
