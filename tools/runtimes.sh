# shellcheck shell=bash
# The runtimes and versions that Debian lacks, from conda-forge. Sourced.

conda_packages=(
	julia=1.12
	ocaml=4.14
	ocaml=5.3
	ghc=8.10
	shellcheck=0.11
	openjdk=25
	go-nocgo=1.26
	python=3.12
	python=3.15
	nodejs=26
	ruby=4.0
)

prefix_of() {
	echo "${XDG_CACHE_HOME:-$HOME/.cache}/gctrace/${1/=/-}"
}

# Goes on past one that cannot be had, and fails at the end.
install_runtimes() {
	local package prefix status=0

	for package in "${conda_packages[@]}"; do
		prefix=$(prefix_of "$package")
		[[ ! -d $prefix/bin ]] || continue
		if ! command -v micromamba >/dev/null; then
			echo "Without micromamba, the tests that need $package are left out." >&2
			status=1
			continue
		fi
		echo "Installing $package into $prefix"
		if ! micromamba create --quiet --yes --prefix "$prefix" -c conda-forge "$package"; then
			echo "$package could not be installed, so its tests are left out." >&2
			rm -rf "$prefix"
			status=1
		fi
	done
	return "$status"
}

# Those that are there, as RUNTIME_PREFIXES takes them.
installed_prefixes() {
	local package prefixes=()

	for package in "${conda_packages[@]}"; do
		[[ ! -d $(prefix_of "$package")/bin ]] || prefixes+=("$(prefix_of "$package")")
	done
	echo "${prefixes[*]}"
}
