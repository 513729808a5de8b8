# shellcheck shell=bash
# Completion for gctrace. Commands and options are read from its --help.

_gctrace_words() {
	local gctrace=${COMP_WORDS[0]} commands command=()

	case $2 in
	-p | --pid) (cd /proc && printf '%s\n' [0-9]*) ;;
	--only) echo pauses allocs ;;
	--method) echo auto every-call burst refill preload ;;
	--format) echo summary html svg folded json json.gz pprof trace ;;
	--metric) echo alloc-bytes alloc-objects live-bytes live-objects fault-bytes pause-time ;;
	*)
		commands=$("$gctrace" --help | sed -n 's/^ \{7\}gctrace \([a-z]\+\) .*/\1/p')
		if [[ $1 == -* ]]; then
			grep -qxFe "${COMP_WORDS[1]}" <<<"$commands" && command=("${COMP_WORDS[1]}")
			"$gctrace" "${command[@]}" --help | grep -oe '--[a-z][a-z-]*' | sort -u
		elif ((COMP_CWORD == 1)); then
			echo "$commands"
		fi
		;;
	esac
}

_gctrace() {
	# What follows -- is another program's.
	[[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]] ||
		mapfile -t COMPREPLY < <(compgen -W "$(_gctrace_words "$2" "$3")" -- "$2")
}

complete -o default -F _gctrace gctrace
