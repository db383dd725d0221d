# Bash's own commands, the shells, and the programs that run another command. docs/programs.md explains the format.

"true false : pwd sleep":
  is: read
  any_flags: true
  operands: text...
  examples:
    read: ["true", "pwd -P", "sleep 2"]
    confirm: ["true > emptied.txt"]

wait:
  is: read
  # `-p` assigns to a variable.
  flags: -n
  operands: text...
  examples:
    read: ["sleep 1 & wait"]
    unknown: ["wait -n -p 'a[$(reboot)]'"]

echo:
  is: read
  any_flags: true
  operands: text...
  examples:
    read: ["echo rm -rf /", 'echo "$PATH" $?', "echo *"]
    confirm: ["echo x >> notes.txt"]
    unknown: ["echo x >> ~/.bashrc"]
    credential: ["echo $GITHUB_TOKEN"]

printf:
  is: read
  flags_first: true
  # `-v` and `%n` assign to a variable, and a subscript in its name is run.
  operands: script text...
  script_unless: '%[^%a-mo-zA-Z]*[hjlLtz]*n'
  examples:
    read: ['printf "%s\n" a "$b"', "printf -- '-%d' 3"]
    unknown: ["printf -v PATH /tmp", "printf '%n' PATH", 'printf "$format" x']

"test [":
  is: read
  operands: condition...
  examples:
    read: ["test -f setup.py", "[ -d src -a 1 -lt 2 ]", '[ ! -f "$f" ]', '[ "$a" = "$b" ]', "[ $? -eq 0 ]"]
    unknown: ["test -v 'a[$(reboot)]'", "[ $x ]", "[ -f * ]", '[ "$a" "$b" ]', "test \"$a\" 'b[$(reboot)]'"]

cd:
  is: read
  flags: -L -P
  operands: cd
  examples:
    read: ["cd src && ls", "cd"]
    confirm: ["cd src && echo x > a.txt"]
    unknown: ["cd /etc && echo x > hosts", "cd /etc; echo x > hosts", 'cd "$folder" && echo x > a.txt']

pushd:
  is: read
  operands: cd
  cases:
    - {operand: '^[-+]', is: unknown}
    - {no_operands: true, is: unknown}
  examples:
    read: ["pushd src"]
    unknown: ["pushd +1", "pushd"]

"exit return break continue shift":
  is: read
  operands: text
  examples:
    read: ["exit 1"]
    unknown: ["exit 1 2"]

read:
  is: read
  flags: -r -s -d= -n= -N= -p= -t= -u=
  operands: variable...
  examples:
    read: ["read -r line"]
    unknown: ["read PATH", "read -a words"]
    opaque: ["read 'a[$(reboot)]'"]

set:
  is: read
  # Others change how later words are read: `-k` makes any of them an assignment, and `-a` exports variables.
  flags: -e -u -x -v +e +u +x +v -o=
  cases:
    - {flags: -o, value_unless: '^(pipefail|errexit|nounset|xtrace)$', is: unknown}
    - {no_operands: true, unless: -e -u -x -v +e +u +x +v -o, is: credential, effect: show the environment}
  examples:
    read: ["set -euo pipefail"]
    unknown: ["set -ea", "set -o allexport", "set -- a b"]
    credential: ["set"]

"export declare typeset local readonly":
  is: read
  operands: assignment...
  cases:
    - {no_operands: true, is: credential, effect: show the environment}
  examples:
    read: ["export LC_ALL=C"]
    unknown: ["export PATH=/tmp", "export http_proxy=example.com", "export name", "declare -i x=1"]
    credential: ["export -p", "declare"]

printenv:
  is: read
  operands: text...
  cases:
    - {no_operands: true, is: credential, effect: show the environment}
    - operand_unless: '^(PATH|HOME|PWD|USER|SHELL|LANG|TERM|PYTHONPATH|VIRTUAL_ENV|GOPATH|JAVA_HOME|NODE_ENV)$'
      is: credential
      effect: show the environment
  examples:
    read: ["printenv PATH"]
    credential: ["printenv", "printenv AWS_SECRET_ACCESS_KEY"]

env:
  is: read
  flags: -C=folder --chdir=folder
  operands: assignment... command
  cases:
    - {no_operands: true, is: credential, effect: show the environment}
  examples:
    read: ["env LC_ALL=C printf x"]
    unknown: ["env LD_PRELOAD=./x.so true", "env -i true", "env -S 'true x'"]
    credential: ["env", "env LC_ALL=C"]
    destructive: ["env rm -rf /"]

"type hash":
  is: read
  flags: -a -t
  operands: text...
  examples:
    read: ["type -a python"]
    unknown: ["hash -p /tmp/x ls"]

command:
  is: read
  flags: -p
  operands: command
  cases:
    - {flags: -v -V, operands: text...}
  examples:
    read: ["command -v rm", "command pwd"]
    destructive: ["command rm -rf /"]

"exec builtin":
  is: read
  operands: command
  examples:
    read: ["exec pwd"]
    unknown: ["exec -a rm busybox"]
    destructive: ["exec rm -rf /"]

eval:
  is: read
  operands: shell...
  examples:
    read: ["eval echo x"]
    opaque: ['eval "$x"', 'eval "$(ssh-agent)"']
    destructive: ["eval 'rm -rf /'"]

"source .":
  is: read
  operands: shell_file text...
  examples:
    unknown: ["source venv/bin/activate"]
    opaque: ['. "$script"', "source <(echo x)"]

trap:
  operands: shell text...
  examples:
    unknown: ["trap true EXIT"]
    destructive: ["trap 'rm -rf /' EXIT"]

bash:
  is: read
  # A login or interactive shell runs start-up files, so `-l` and `-i` are not here.
  flags: -e -u -x -v -o= --norc --noprofile
  flags_first: true
  operands: shell_file text...
  stdin: shell
  stdin_unless: --version --help
  cases: &shell_cases
    - {flags: -c, operands: shell text...}
    - {flags: -s, operands: text...}
    # Dash then runs its input after the command.
    - {flags: -s, with: -c, is: opaque}
    - {flags: -o, value_unless: '^(pipefail|errexit|nounset|xtrace)$', is: unknown}
  examples:
    read: ["bash -euo pipefail -c pwd", "bash <<< pwd", "bash -c '[[ a > b ]]'", "bash --version"]
    unknown: ["bash deploy.sh", "bash -lc pwd", "bash <<EOF\nread -n 1 x\n#reboot\nEOF"]
    opaque: ["cat a | bash -s x --version", "cat a | bash -s ls -c", "cat a | dash -sc ls"]

"sh dash":
  is: read
  flags: -e -u -x -v -o=
  flags_first: true
  operands: shell_file text...
  stdin: shell
  posix_shell: true
  cases: *shell_cases
  examples:
    read: ["sh -c 'echo x'"]
    opaque: ['sh -c "$x"', "echo pwd | sh", "sh -c 'echo \"'", "sh -c '[[ a > b ]]'", "sh -c 'echo &>/dev/null reboot'"]
    destructive: ["sh -c 'rm -rf /'", "sh <<EOF\nrm -rf /\nEOF"]

# Their languages differ from bash's, so nothing that they run is known to be a read.
"zsh ksh fish csh tcsh ash":
  any_flags: true
  operands: shell_file text...
  stdin: shell
  cases:
    - {flags: -c, operands: shell text...}
  examples:
    unknown: ["zsh -c pwd"]
    destructive: ["zsh -c 'rm -rf /'"]

xargs:
  is: read
  flags: >-
    -0 --null -r --no-run-if-empty -t --verbose -x -d= --delimiter= -n= --max-args= -L= -P= --max-procs= -s= -E=
    -a=read --arg-file=read -I=placeholder -i[=placeholder] --replace[=placeholder]
  operands: command_with_input
  examples:
    read: ["xargs -0 echo", "xargs -I{} echo {}"]
    unknown: ["xargs printf", "xargs --process-slot-var=PATH echo"]
    opaque: ["xargs -I{} sh -c 'echo {}'", "xargs -I echo echo", "xargs env"]
    destructive: ["xargs rm"]

timeout:
  is: read
  flags: -s= --signal= -k= --kill-after= --preserve-status --foreground -v --verbose
  operands: text command
  examples:
    read: ["timeout 5 pwd"]
    destructive: ["timeout -s KILL 5 rm -rf /"]

nice:
  is: read
  flags: -n= --adjustment= -NUM
  operands: command
  examples:
    read: ["nice -n 5 pwd"]
    destructive: ["nice rm -rf /"]

stdbuf:
  is: read
  flags: -i= -o= -e=
  operands: command
  examples:
    read: ["stdbuf -oL echo x"]
    destructive: ["stdbuf -o0 rm -rf /"]

time:
  is: read
  flags: -p -v --verbose -f= --format= -o=write --output=write
  operands: command
  examples:
    read: ["/usr/bin/time -v pwd"]
    confirm: ["/usr/bin/time -o times.txt pwd"]

# Each leaves something behind, or runs its command in other surroundings.
"nohup setsid ionice chrt taskset strace ltrace unshare nsenter busybox caffeinate":
  any_flags: true
  operands: command
  examples:
    unknown: ["nohup pwd"]
    destructive: ["nohup rm -rf /", "busybox rm -rf /"]

"chroot flock":
  any_flags: true
  operands: text command
  examples:
    destructive: ["flock lock rm -rf /"]

watch:
  any_flags: true
  flags: -n= --interval=
  operands: shell...
  examples:
    unknown: ["watch -n 1 pwd"]
    destructive: ["watch rm -rf /"]

"sudo doas pkexec":
  effect: act as another user
  any_flags: true
  flags: -u= --user= -g= --group= -h= -p= -C= -D=folder --chdir=folder -R= -T= -U= -r= -t=
  operands: assignment... command
  cases:
    - {flags: -s -i --shell --login, no_operands: true, is: opaque}
  examples:
    unknown: ["sudo pwd"]
    opaque: ["sudo -i"]
    destructive: ["sudo -u root A=1 rm -rf /"]

"su runuser":
  effect: act as another user
  any_flags: true
  flags: -c=shell --command=shell
  operands: text...
  stdin: shell
  examples:
    unknown: ["su -c pwd"]
    destructive: ["su - root -c 'rm -rf /'"]
