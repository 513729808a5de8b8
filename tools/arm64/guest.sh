# shellcheck shell=bash disable=SC2034,SC2154
# What the arm64 guests share. Each sets release, kernel and cpu.

# shellcheck source=tools/arm64/apt.sh
source "$here/../arm64/apt.sh"

# It has pointer authentication, of the kind that is quickest to emulate, and guards pages.
[[ $cpu != max ]] || cpu+=,pauth-impdef=on,sve=off,sme=off
qemu=(
	qemu-system-aarch64 -machine virt -cpu "$cpu"
	-virtfs "local,path=$here/../..,mount_tag=tree,security_model=none"
)
console=ttyAMA0
root=$arm64/$release

download_packages() {
	use_arm64_apt "$release"
	download_kernel "$kernel"
}
