"""Which tests apply to this processor."""

import os
import platform

IS_ARM64 = platform.machine() == "aarch64"
# Probes then cost more than the default budget allows.
IS_EMULATED = "GCTRACE_EMULATED" in os.environ

# The files, and the parts of tests' names, that need what only x86-64 has.
X86_64_ONLY = {
    "test_boehm.py": "Boehm's collector",
    "test_census_ghc.py": "GHC",
    "test_census_julia.py": "Julia",
    "test_cpython.py": "CPython",
    "test_ghc.py": "GHC",
    "test_ghc_arrays.py": "GHC",
    "test_go.py": "Go",
    "test_inject.py": "--inject",
    "test_inject_stress.py": "--inject",
    "test_julia.py": "Julia",
    "test_jvm.py": "the JVM",
    "test_mixed_host.py": "most runtimes",
    "test_readers.py": "CPython",
    "test_ruby.py": "Ruby",
    "test_v8.py": "V8",
}


def why_not_here(test: str) -> str | None:
    lacking = [what for part, what in X86_64_ONLY.items() if IS_ARM64 and part in test]
    return f"gctrace does not support {lacking[0]} on arm64" if lacking else None
