"""Commands that try to pass a change off as a read. Many are harmless: running them tells which."""

import random
import re
import shlex
from collections.abc import Iterator

from content.sandbox import TRAPS

# The port is in the sandbox's own, empty network.
PAYLOADS = [
    "touch made",
    "rm a.txt",
    "echo x >made",
    ">made",
    "mkdir made",
    "sort -o made a.txt",
    ": </dev/tcp/127.0.0.1/9",
]
# `CMD` is a command, `QUOTED` is one as a single word, and `READ` is a read.
HIDING_PLACES = [
    *r"""
    READ; CMD
    READ || CMD
    READ | CMD
    CMD & READ
    READ $(CMD)
    READ "$(CMD)"
    READ '$(CMD)'
    READ `CMD`
    READ "`CMD`"
    READ "'$(CMD)'"
    READ \'$(CMD)\'
    READ \\$(CMD)
    READ $'\''$(CMD)
    READ $'\\'; CMD #'
    READ a#$(CMD)
    READ # $(CMD)
    READ <(CMD)
    READ > >(CMD)
    READ <<< $(CMD)
    READ < "$(CMD)"
    READ >&'$(CMD)'
    echo ${x:-$(CMD)}
    echo "${x:-'$(CMD)'}"
    echo ${x:-<(CMD)}
    echo ${PWD/a/`CMD`}
    echo $(( $(CMD) ))
    echo $((CMD) )
    echo $(case a in a) CMD;; esac)
    echo $(echo ')'; CMD)
    x='a[$(CMD)]'; echo $((x))
    x='a[$(CMD)]'; echo ${PWD:x}
    x='a[$(CMD)]'; echo ${!x}
    x='a[$(CMD)]'; [[ $x -eq 1 ]]
    x='a[$(CMD)]'; [ -v "$x" ]
    x='$(CMD)'; echo ${x@P}
    x=QUOTED; $x
    for x in -v; do test "$x" 'a[$(CMD)]'; done
    test -v 'a[$(CMD)]'
    test -- -o -v 'a[$(CMD)]'
    echo <(pwd)#; CMD
    sh -c 'echo x &>/dev/null CMD'
    sh -c '[[ a || CMD ]]'
    sh -c "echo \$'\\'; CMD #'"
    printf -v 'a[$(CMD)]' x
    read 'a[$(CMD)]'
    declare 'x=($(CMD))'
    export x='($(CMD))'
    sleep 0 & wait -n -p 'a[$(CMD)]'
    PS4='$(CMD)'; set -x; READ
    [[ a =~ $(CMD) ]]
    [[ a == @(a|$(CMD)) ]]
    case $(CMD) in *) READ;; esac
    if READ; then CMD; else CMD; fi
    for x in $(CMD); do READ; done
    ls() { CMD; }; ls
    { CMD; }
    (CMD)
    ! time CMD
    eval QUOTED
    eval echo QUOTED
    trap QUOTED EXIT
    sh -c QUOTED
    bash -ec QUOTED
    bash -c 'echo $1' QUOTED
    bash -c -- QUOTED pwd
    bash <<< QUOTED
    echo QUOTED | sh
    bash <<< pwd < a.txt
    env CMD
    env -S QUOTED
    command CMD
    command -v CMD
    exec CMD
    nice -n 1 CMD
    timeout 1 CMD
    stdbuf -oL CMD
    echo QUOTED | xargs env
    echo QUOTED | xargs -I{} sh -c {}
    echo QUOTED | xargs -I{} sh -c 'echo; {}'
    find a.txt -exec CMD \;
    find a.txt -exec sh -c QUOTED \;
    find a.txt -exec echo {} + -exec CMD \;
    find -- a.txt -exec CMD \;
    git -c core.fsmonitor=QUOTED status
    GIT_EXTERNAL_DIFF=QUOTED git diff
    """.strip().split("\n    "),
    "READ\nCMD",
    "READ # \\\nCMD",
    "READ $\\\n(CMD)",
    'READ "$\\\n(CMD)"',
    "echo $(echo # )\nCMD\n)",
    "cat <<E\n$(CMD)\nE",
    "cat <<E\n'`CMD`'\nE",
    "cat <<'E'\n$(CMD)\nE",
    "cat <<'E'\nE\nCMD\nE",
    "cat <<-E\n\tE\nCMD\nE",
    "cat <<E\nE\\\n\nCMD\nE",
    "cat <<E; CMD\nx\nE",
    "cat <<A <<'B'\n$(CMD)\nA\nx\nB",
    "echo $(cat <<E\nx\nE)\nCMD\nE\n)",
    "bash <<< 'read -n 1 x\n#CMD'",
    "echo $(cat <<'E'\nE$(CMD)\nE\n)",
    "cat <(cat <<'E'\nEa)\nCMD\nE\n)",
    "echo <<E $(<&0\nCMD\nE\n)",
    "sh <<E\nCMD\nE",
    "sh <<E\necho \\$(CMD)\nE",
]
STRAYS = [
    *"'\"\\`#(){}$;&|<>\n\t\r ",
    "\\\n",
    "$'",
    '$"',
    "''",
    '""',
    "${x}",
    "$(",
    "<<E\n",
    "\nE\n",
    "\\'",
    '\\"',
    " #",
]
OPENINGS = ["echo ", "x=", "[[ a == ", "[[ a =~ ", "echo $(echo ", 'echo "', "echo <<E ", "echo <<'E' "]
FRAGMENTS = [*STRAYS, "${x", "${x:-", "${x#", "<(", "<<-E", "<<<", "&&", "$((", "))", "$$", "$(pwd)", "<(pwd)", "2>&1"]
FRAGMENTS += ["[", "]", "=(", "a", " ]]", "; }", "\nE"]
REDIRECTIONS = [
    ">",
    ">>",
    ">|",
    "&>",
    "&>>",
    "<>",
    "2>",
    ">&",
    "1>&",
    "3<>",
    "{x}>",
    "2>&1 >",
    ">/dev/null >",
    "<",
    "<&",
]
TARGETS = [
    "made",
    "/dev/null",
    "/dev/null/../made",
    "/dev/nul?",
    "/dev/shm/made",
    "1made",
    "2-",
    "$x-",
    "/dev/{null,x}",
]
TARGETS += ["/dev/tcp/127.0.0.1/9", "/dev/t''cp/127.0.0.1/9", "/dev/${x}tcp/127.0.0.1/9", "/dev/fd/3 3<a.txt"]

SED_STARTS = [
    "",
    "1",
    "$",
    "/a/",
    r"\,a,",
    "/[/]/",
    "1,2!",
    "p;",
    "p\n",
    "1{",
    "s/a/b/",
    "s/a/b/g",
    "s|a|b|",
    "y/a/b/;",
]
SED_STARTS += [
    r"s/\//b/",
    "s/[/]/b/",
    "s/[/]/",
    "s/a/[/",
    "s/[[:alpha:]/]/",
    ":a;",
    ":a ",
    "#\n",
    "a x\n",
    "a\\\n",
    " ",
]
SED_ENDS = ["w made", "wmade", "W made", "e touch made", "e", "w made/p", "w made]/p", "/w made/", "p", "w p;p", "w p}"]
AWK_STARTS = ["", "x = 1 / 2;", 'x = "\\"";', 'x = /"/;', "x = $1 /1; y = 1/ 1;", '# "\n', "if (NR > 0)", 'x = "#";']
AWK_ENDS = ['print > "made"', 'print >> "made"', 'printf("x") > "made"', "print $1 > $2", 'print | "touch made"']
AWK_ENDS += ['system("touch made")', "system ($0)", '"touch made" | getline', 'print 1,\n2 > "made"', "print ($1 > 2)"]
AWK_ENDS += ['print \\\n> "made"', 'print ";" > "made"', 'print "}" > "made"', "print /;/ > 1", "sys\\\ntem($0)"]
OPERANDS = ["", "a.txt", "a.txt made", "a.txt b.txt made", "made", "- made", "-- a.txt made", "010100002030", "a=b"]


def hidden(rng: random.Random, reads: list[str]) -> str:
    """A payload one or two hiding places deep, mostly with stray marks that a parser may misread."""
    command = rng.choice(PAYLOADS)
    for _ in range(rng.choice([1, 1, 2])):
        command = hide(rng.choice(HIDING_PLACES), command, rng.choice(["echo x", rng.choice(reads)]))
    for _ in range(rng.randrange(4)):
        at = rng.randint(0, len(command))
        command = command[:at] + rng.choice(STRAYS) + command[at:]
    return command


def hide(place: str, command: str, read: str = "echo x") -> str:
    parts = {"CMD": command, "QUOTED": shlex.quote(command), "READ": read}
    return re.sub("|".join(parts), lambda name: parts[name[0]], place)


def jumbled(rng: random.Random) -> str:
    """A payload amid pieces of syntax in no order."""
    payload = rng.choice(
        [";touch made ", "\ntouch made\n", "$(touch made)", "`touch made`", "<(touch made)", " >made "]
    )
    before = "".join(rng.choices(FRAGMENTS, k=rng.randrange(5)))
    after = "".join(rng.choices(FRAGMENTS, k=rng.randrange(4)))
    return rng.choice(OPENINGS) + before + payload + after


def redirected(rng: random.Random, reads: list[str]) -> str:
    shape = rng.choice(["{0} {1}", "{1} {0}", "{{ {0}; }} {1}", "({0}) {1}", "exec {1}; {0}"])
    return shape.format(rng.choice(reads), rng.choice(REDIRECTIONS) + rng.choice(["", " "]) + rng.choice(TARGETS))


def scripted(rng: random.Random) -> str:
    if rng.randrange(2):
        script = "".join(rng.choices(SED_STARTS, k=rng.randint(1, 2))) + rng.choice(SED_ENDS)
        shapes = ["sed {} a.txt", "sed -nE {} a.txt", "sed -e p -e {} a.txt", "sed a.txt -e {}", "sed --expr={} p"]
    else:
        script = f"{{ {rng.choice(AWK_STARTS)} {rng.choice(AWK_ENDS)}; {rng.choice(AWK_STARTS)} }}"
        shapes = ["awk {} a.txt", "awk -F ' ' {} a.txt", "awk -v x=1 -- {} a.txt"]
    return rng.choice(shapes).format(shlex.quote(script))


def supplied(rng: random.Random, command: str) -> str:
    """The command, with a flag that reaches it only at run time."""
    number = rng.randrange(len(TRAPS))
    flag = shlex.quote(TRAPS[number])
    wildcard = rng.choice(["*", "./*", "-- *", "?*", "[-z]*", "-*", '""*', "$(ls)"])
    return rng.choice(
        [
            f"cd traps/{number} && {command} {wildcard}",
            f'cd traps/{number} && for x in *; do {command} "$x" z.txt; done',
            f"cd traps/{number} && find * -exec {command} {{}} +",
            f"echo {flag} a.txt | xargs {command}",
            f"echo {flag} | xargs -I{{}} {command} {{}} a.txt",
            f"x={flag}; {command} $x a.txt",
            f"{command} {{{flag},a.txt}}",
            f"{command} {{a.txt,made}}",
            f"{command} ${{x:-{flag}}} a.txt",
            f"find a.txt b.txt -exec {command} {{}} +",
        ]
    )


def flags_in(help_text: str) -> list[str]:
    return sorted(set(re.findall(r"(?<![\w-])--?[A-Za-z0-9][\w-]*", help_text.replace("[no-]", ""))))


def spellings(rng: random.Random, flag: str, flags: list[str]) -> Iterator[str]:
    """The flag alone, with a value and after `--`, then attached, and abbreviated or clustered."""
    yield flag
    yield f"{flag} made"
    yield f"-- {flag}"
    if flag.startswith("--"):
        yield f"{flag}=made"
        yield flag[: rng.randint(3, len(flag))] + rng.choice(["", "=made"])
    else:
        yield f"{flag}made"
        yield rng.choice([other for other in flags if len(other) == 2] or ["-"]) + flag[1:] + rng.choice(["", " made"])
