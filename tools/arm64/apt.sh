# shellcheck shell=bash
# Debian's arm64 packages on a machine of another kind, whose own apt and dpkg never hear of them.
# Sourced.

arm64=${XDG_CACHE_HOME:-$HOME/.cache}/gctrace/arm64

# From here on, apt is that of an empty arm64 system with this machine's Debian mirrors.
# $1 is the name of the release.
use_arm64_apt() {
	local state=$arm64/apt/$1

	mkdir -p "$state/"{lists,archives}/partial "$state/sources.list.d"
	# shellcheck disable=SC2016
	env -u APT_CONFIG apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
		'Origin: Debian' | sed -E "s/ [a-z]+(-[a-z]+)? main$/ $1\1 main/" | sort -u >"$state/sources.list"
	cat >"$state/apt.conf" <<-END
		APT { Architecture "arm64"; Architectures { "arm64"; }; Sandbox::User "$(id -un)"; };
		Dir::Etc { SourceList "$state/sources.list"; SourceParts "$state/sources.list.d"; };
		Dir::State "$state" { status "/dev/null"; };
		Dir::Cache "$state";
		Debug::NoLocking "true";
	END
	export APT_CONFIG=$state/apt.conf
	apt-get update -qq
}
