# Completion for gctrace. Commands and options are read from its --help.

function __gctrace_commands
    gctrace --help | string replace -rf '^ {7}gctrace ([a-z]+) .*' '$1'
end

function __gctrace_options
    set -l command (commandline -opc)[2]
    contains -- "$command" (__gctrace_commands); or set command
    gctrace $command --help | string match -ra -- '--[a-z][a-z-]*'
end

complete -c gctrace -n 'test (count (commandline -opc)) = 1' -a '(__gctrace_commands)'
complete -c gctrace -n 'string match -q -- "-*" (commandline -ct)' -a '(__gctrace_options)'
complete -c gctrace -s p -l pid -x -a '(__fish_complete_pids)'
