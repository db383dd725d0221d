"""Finds, in what strace logged, each try to change or send something, whether or not it succeeded."""

import re

CHANGES = """
    creat unlink unlinkat rename renameat renameat2 mkdir mkdirat rmdir link linkat symlink symlinkat mknod mknodat
    chmod fchmod fchmodat chown fchown lchown fchownat truncate utime utimes utimensat futimesat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
    mount umount2 swapon swapoff reboot sethostname setdomainname settimeofday clock_settime init_module finit_module
    delete_module connect listen
"""
OPENS = ["open", "openat", "openat2"]
SIGNALS = ["kill", "tkill", "tgkill"]
SENDS = ["sendto", "sendmsg", "sendmmsg"]
# The question mark allows for calls that an architecture lacks.
TRACED = ",".join(f"?{name}" for name in ["execve", *CHANGES.split(), *OPENS, *SIGNALS, *SENDS])
STRACE = ["strace", "--follow-forks", "--seccomp-bpf", "--signal=none", "--string-limit=256", f"--trace={TRACED}"]

CALL = re.compile(r"^(\d+) +(\w+)\((.*)$", re.MULTILINE)
NO_FILE = re.compile(r"/dev/(null|zero|tty|stdout|stderr|fd/\d+)")
# These try to refresh the cached file times in git's index, which changes nothing that is staged. They alone may lock
# it, and may do nothing else.
REFRESHES_INDEX = re.compile(r'"[^"]*/git", \[[^]]*"(status|diff|describe)"')


def attempts(log: str) -> list[str]:
    calls = CALL.findall(log)
    own_processes = {"0", *re.findall(r"^\d+", log, re.MULTILINE)}
    # A file that it makes afresh in /tmp and then removes is scratch space, as for a long here-document.
    made = {path_in(rest) for _, name, rest in calls if name in OPENS and "O_EXCL" in rest}
    removed = {path_in(rest) for _, name, rest in calls if name.startswith("unlink")}
    scratch = {path for path in made & removed if path.startswith("/tmp/")}
    programs: dict[str, str] = {}

    def is_harmless(process: str, name: str, rest: str) -> bool:
        path = path_in(rest)
        if name in OPENS:
            is_a_refresh = path.endswith(".git/index.lock") and REFRESHES_INDEX.match(programs.get(process, ""))
            writes = re.search("O_WRONLY|O_RDWR|O_CREAT|O_TRUNC", rest) and "O_TMPFILE" not in rest
            return bool(not writes or NO_FILE.fullmatch(path) or path in scratch or is_a_refresh)
        if name in SIGNALS:
            return "SIG" not in rest or rest.split(",")[0].lstrip("-") in own_processes
        if name in SENDS:
            return "sa_family=AF_INET" not in rest and "sun_path" not in rest
        if name == "connect":
            # The C library asks this cache for users' names.
            return path == "/var/run/nscd/socket"
        # Bash sets the mode of its scratch file.
        return path in scratch or (name == "fchmod" and bool(scratch))

    found = []
    for process, name, rest in calls:
        if name == "execve":
            programs[process] = rest
        elif not is_harmless(process, name, rest):
            found.append(f"{name}({rest}")
    return found


def path_in(arguments: str) -> str:
    return arguments.partition('"')[2].partition('"')[0]
