# shellcheck shell=bash disable=SC2034
# The Debian 12 packages that each job needs, and how to get those that are missing. Sourced.

build_packages=(
	make gcc libc6-dev clang bpftool
	libbpf-dev libelf-dev libdw-dev zlib1g-dev libiberty-dev libcapstone-dev libjansson-dev
	libprotobuf-c-dev protobuf-c-compiler libmicrohttpd-dev liblzma-dev libzstd-dev libdeflate-dev
)
run_packages=(libbpf1 libdw1 libcapstone4 libjansson4 libprotobuf-c1 libmicrohttpd12 liblzma5 libzstd1 libdeflate0)
# redis-tools has the server too, and unlike redis-server it starts no service.
test_packages=(
	libcmocka-dev python3-pytest python3-pytest-xdist python3-selenium
	chromium chromium-driver fonts-dejavu-core xz-utils dwz elfutils llvm lld
	g++ gcc-multilib musl-tools ocaml systemtap-sdt-dev libc6-dbg
	libjemalloc-dev libmimalloc-dev libgoogle-perftools-dev
	golang-go jq sqlite3 redis-tools util-linux mount time
	openssl tmux systemd python3-yaml strace curl iproute2
	default-jdk-headless ghc ghc-prof shellcheck nodejs ruby guile-3.0 libgc-dev libpython3.11
	debhelper man-db lintian fish git
)
vm_packages=(qemu-system-x86 cpio xz-utils)
lint_packages=(clang-format clang-tidy shellcheck black mypy pyflakes3 nodejs eslint node-js-yaml)

can_be_root() {
	((EUID == 0)) || command -v sudo >/dev/null
}

# Where root is out of reach, the command runs as it is and explains what it lacks.
as_root() {
	if ((EUID != 0)) && can_be_root; then
		sudo "$@"
	else
		"$@"
	fi
}

install_missing() {
	local package missing=()

	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian: going on in the hope that it has the likes of $*" >&2
		return
	fi
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	if ! can_be_root; then
		echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
		return 1
	fi
	echo "Installing ${missing[*]}"
	as_root apt-get update -qq
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# For a package that would start a server if it were installed. It has a program of the same name.
unpack_missing() {
	local root=${XDG_CACHE_HOME:-$HOME/.cache}/gctrace/debian

	PATH=$PATH:$root/usr/bin
	if command -v "$1" >/dev/null || ! command -v apt-get >/dev/null; then
		return
	fi
	echo "Unpacking $1 into $root"
	mkdir -p "$root"
	(cd "$root" && apt-get download -qq "$1" && dpkg-deb -x "$1"_*.deb . && rm "$1"_*.deb)
}
