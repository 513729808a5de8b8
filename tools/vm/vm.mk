# The end-to-end tests on other kernels, in emulated guests. They need no root here.

VM_KERNELS ?= 6.1 6.12
VM_TESTS := $(patsubst %,tests/e2e/test_%.py,allocators sampling live seccomp harmlessness ocaml go host)
# Between them they load every BPF program, and use each way of attaching that 6.1 has.
VM_SHORT_TESTS := $(addprefix tests/e2e/test_, \
	allocators.py::test_each_request_is_counted_once_under_its_caller[entry_points-glibc] \
	ocaml.py::test_totals_equal_the_runtimes_own[ocaml_sites-4.13-random] \
	go.py::test_stops_that_are_not_for_gc_are_shown_apart[1.19-stripped] \
	host.py::test_all_takes_present_and_later_processes_and_none_outside \
	census_ocaml.py::test_it_equals_gc_stat_and_holds_no_contents[4.13] \
	seccomp.py::test_a_process_that_may_not_make_that_call_has_its_blocks_followed \
	harmlessness.py::test_a_kill_while_the_probes_come_off_leaves_none_behind[perf] \
	readers.py::test_the_kernel_accepts_every_reader \
	faults.py::test_two_sites_get_their_shares_and_the_rss_agrees)

# $(call pytest_in,GUEST,TESTS)
pytest_in = GCTRACE_BUILD=$(abspath $(BUILD)) tools/vm/run $(1) \
	$(PYTHON) -m pytest -m 'not slow' $(PYTEST_FLAGS) $(patsubst %,'%',$(2))

.PHONY: test-vm test-vm-short

test-vm: $(addprefix test-vm/,$(VM_KERNELS)) ## run the main tests on Linux 6.1 and 6.12, in QEMU

test-vm/%: all workloads
	$(call pytest_in,$*,$(VM_TESTS))

test-vm-short: all workloads ## run a few of them on Linux 6.1
	$(call pytest_in,6.1,$(VM_SHORT_TESTS))
