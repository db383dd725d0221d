# Programs that show or change the machine: its processes, services, network, users and packages.
# docs/programs.md explains the format.

"whoami id groups uname uptime nproc free lscpu tty who w getconf locale sw_vers lsb_release vmstat":
  is: read
  any_flags: true
  operands: text...
  examples:
    read: ["uname -a", "id -u", "free -h"]
    confirm: ["lscpu > cpu.txt"]

arch:
  is: read
  # On macOS, it runs its operands.
  operands: command
  examples:
    read: ["arch"]
    unknown: ["arch -x86_64 pwd"]
    destructive: ["arch -arm64 rm -rf /"]

date:
  is: read
  # `-s` sets the clock, and so does an operand that is no format.
  flags: >-
    -R -u --utc -I[=] --iso-8601[=] --rfc-3339= --rfc-email -d= --date= -r=read --reference=read -v= --universal --help
    --version
  operands: text
  cases:
    - {operand_unless: '^\+', is: unknown, effect: set the clock}
  examples:
    read: ["date", "date -u +%F", "date -d yesterday +%s"]
    unknown: ["date -s 12:00", "date 01011200", "date -I 01011200"]

hostname:
  is: read
  # An operand or `-F` sets the name.
  flags: -d -f -I -i -s --fqdn --short --all-ip-addresses --domain --long --help --version
  examples:
    read: ["hostname -f"]
    unknown: ["hostname web1", "hostname -F name.txt"]

ps:
  is: read
  # On Linux, a cluster that it cannot read is tried again in the BSD style, where `e` shows environments.
  single_dash: true
  flags: >-
    -A -a -e -ef -eF -efH -efww -eLf -f -l -ww -Ao= -eo= -fp= -fu= -o= -p= -u= -U= -C=
    --forest --no-headers --pid= --ppid= --sort=
  operands: text...
  cases:
    - {operand_unless: '^([acfjlruwx]+|[0-9]+)$', is: unknown}
    - {operand: '^[a-zA-Z]*[eE][a-zA-Z]*$', is: credential, effect: show a process's environment}
    # Beside an operand, `-e` is read in the BSD style too.
    - {flags: -e -ef -eF -efH -efww -eLf -eo, operand: '', is: credential, effect: show a process's environment}
    # Two formats conflict, and so make it try the BSD style.
    - flags: -f -l -ef -eF -efH -efww -eLf -fp -fu
      with: -o -eo -Ao
      is: credential
      effect: show a process's environment
    - {flags: -E, is: credential, effect: show a process's environment}
    - {flags: -o -eo -Ao, value: '(?i)env', is: credential, effect: show a process's environment}
  examples:
    read: ["ps aux --sort=-%mem", "ps -ef", "ps -p 1 -o pid,etime", "ps -e -o pid,args"]
    unknown: ["ps -auxe"]
    credential:
      ["ps auxe", "ps eww 1", "ps -E", "ps -ef 1", "ps -e x", "ps -eo environ", "ps -ef -o args -p 1", "ps -f -eo args"]

pidof:
  is: read
  # It reports a flag that it does not know to the system's log.
  flags: -s -x
  operands: text...
  examples:
    read: ["pidof -s nginx"]
    unknown: ["pidof --count nginx"]

pgrep:
  is: read
  flags: >-
    -a -c -f -i -l -n -o -v -x -P= -U= -u= --count --exact --full --list-full -d= -g= -G= -s= -t= --ignore-case
    --list-name --newest --oldest --parent= --help --version
  operands: text...
  examples:
    read: ["pgrep -af python"]
    unknown: ["pgrep --signal KILL python"]

lsblk:
  is: read
  any_flags: true
  operands: text...
  examples:
    read: ["lsblk -f"]
    confirm: ["lsblk > disks.txt"]

lsof:
  is: read
  # `-D` writes a cache file.
  flags: -a -n -P -t -i[=] -s[=] -c= -p= -u=
  operands: text...
  cases:
    - {flags: -i, value: '@', is: unknown, effect: look up a host}
    - {operand: '@', is: unknown, effect: look up a host}
  examples:
    read: ["lsof -nP -i :8080", "lsof -ti:3000"]
    unknown: ["lsof -Db", "lsof -i @example.com", "lsof -i@example.com"]

ss:
  is: read
  # `-D` writes a file.
  flags: >-
    -4 -6 -a -e -H -i -l -m -n -o -p -s -t -u -w -x --all --listening --numeric --processes --tcp --udp -E --extended
    --info --memory --no-header --options --summary --unix --help --version
  operands: text...
  cases:
    # A name in a filter is looked up, which sends it out.
    - operand_unless: '^(state|listening|established|time-wait|[sd]port|src|dst|=|[0-9.:]+|[sd]port = :[0-9]+)$'
      is: unknown
    - {flags: -K --kill, is: destructive, effect: close connections}
  examples:
    read: ["ss -tlnp"]
    unknown: ["ss -D out", "ss dst example.com"]
    destructive: ["ss -tK dst 10.0.0.1"]

netstat:
  is: read
  # On BSD, `-z` resets counters.
  flags: >-
    -4 -6 -a -e -i -l -n -o -p -r -s -t -u -v -x -W --all --listening --numeric --program --route --statistics --tcp
    --udp --wide --help --version
  examples:
    read: ["netstat -tulpn"]
    unknown: ["netstat -sz"]

ip:
  single_dash: true
  # `-batch` runs commands from a file.
  flags: -4 -6 -br -brief -c -d -details -j -json -o -oneline -p -pretty -s -stats
  commands:
    "a addr address l link r route n neigh neighbor rule":
      is: read
      commands:
        "show list get": {is: read, operands: text...}
        "add change replace set del delete flush": {effect: change the network's settings, operands: text...}
  examples:
    read: ["ip -br a", "ip route get 10.0.0.1", "ip addr show dev eth0"]
    unknown: ["ip link set eth0 down", "ip l s eth0 down", "ip -batch a", "ip netns exec a sh", "ip route flush all"]

dmesg:
  is: read
  # Others change what the console shows.
  flags: >-
    -e -H -k -P -r -T -t -w -x -f= -l= --color[=] --ctime --follow --level= --since= --until= -L[=] -u --decode --human
    --kernel --nopager --notime --time-format= --help --version
  cases:
    - {flags: -C -c --clear --read-clear, is: destructive, effect: clear the kernel's log}
  examples:
    read: ["dmesg -T --level=err"]
    unknown: ["dmesg -n 1"]
    destructive: ["dmesg -c"]

journalctl:
  is: read
  # `--rotate`, `--flush`, `--setup-keys` and `--cursor-file` write.
  flags: >-
    -a -e -f -k -l -q -r -x -b[=] -n[=] -NUM -g= -o= -p= -S= -t= -U= -u= --boot[=] --disk-usage --dmesg --follow --grep=
    --identifier= --lines[=] --list-boots --no-hostname --no-pager --output= --priority= --quiet --reverse --since=
    --system --unit= --until= --user --user-unit= --utc --vacuum-files= --vacuum-size= --vacuum-time= -m --all
    --case-sensitive[=] --catalog --facility= --merge --no-full --output-fields= --pager-end --help --version
  operands: text...
  cases:
    - {flags: --vacuum-files --vacuum-size --vacuum-time, is: destructive, effect: delete old logs}
  examples:
    read: ["journalctl -u nginx -n 50 --since '1 hour ago' --no-pager", "journalctl -b -1"]
    unknown: ["journalctl --rotate", "journalctl --cursor-file=a"]
    destructive: ["journalctl --vacuum-time=1d", "journalctl -n --vacuum-size=1M"]

systemctl:
  is: read
  inherit: true
  # `-H` and `-M` act on another machine.
  flags: >-
    -a -l -q -n= -o= -p= -t= --all --failed --full --lines= --no-legend --no-pager --now --output= --plain --property=
    --quiet --state= --system --type= --user --value --version -h --after --before --no-ask-password --reverse
    --show-types --help
  commands:
    "status is-active is-enabled is-failed is-system-running get-default list-*": {is: read, operands: text...}
    cat: {is: credential, effect: "show a service's settings, with its environment", operands: text...}
    show:
      is: read
      operands: text...
      cases:
        - {unless: -p --property, is: credential, effect: "show a service's settings, with its environment"}
        - {flags: -p --property, value: '(?i)env|cred', is: credential, effect: show a service's environment}
        # A list with no name in it shows everything, and a backslash is dropped from a name.
        - {flags: -p --property, value_unless: '^\w[\w,]*$', is: credential, effect: show a service's environment}
    show-environment: {is: credential, effect: show the environment}
    # Some units power the machine off when they start.
    "start stop restart try-restart reload reload-or-restart enable disable mask unmask":
      is: confirm
      effect: "run {command} {operands}"
      operands: text...
      cases:
        - operand: '[/*?\[]|\.target$|^(systemd-)?(reboot|poweroff|halt|kexec|soft-reboot|emergency|rescue)\b'
          is: unknown
    daemon-reload: {is: confirm}
    "reboot poweroff halt kexec soft-reboot rescue emergency": {is: destructive, effect: stop or restart the machine}
  examples:
    read: ["systemctl status nginx --no-pager", "systemctl --failed", "systemctl show -p MainPID nginx"]
    confirm: ["systemctl restart nginx"]
    unknown: ["systemctl -H web1 status", "systemctl edit nginx", "systemctl start poweroff.target"]
    credential: ["systemctl show nginx", "systemctl show -p Environment nginx", "systemctl show -p , nginx"]
    destructive: ["systemctl reboot"]

# It runs the script in /etc/init.d that its first operand names.
service:
  is: read
  effect: run service {operands}
  flags: --status-all
  operands: text script
  script: '^status$'
  cases:
    - {operand_unless: '^\w[\w@.-]*$', is: unknown}
  examples:
    read: ["service nginx status"]
    unknown: ["service nginx stop", "service status stop", "service ../../tmp/x status"]

"kill pkill killall":
  effect: signal processes
  any_flags: true
  operands: text...
  cases:
    - {flags: -1, is: unknown, effect: signal every process}
    - {operand: '^-1$', is: unknown, effect: signal every process}
  examples:
    unknown: ["kill -9 1234", "pkill -f server.py"]

crontab:
  is: read
  flags: -u=
  operands: read
  cases:
    - {unless: -l, is: unknown, effect: replace the scheduled jobs}
    - {operand: '', is: unknown, effect: replace the scheduled jobs}
    - {flags: -r, is: destructive, effect: delete the scheduled jobs}
  examples:
    read: ["crontab -l"]
    unknown: ["crontab jobs.txt", "crontab", "crontab -e", "crontab jobs.txt -l"]
    destructive: ["crontab -r"]

mount:
  is: read
  # With `-a` or an operand, it mounts.
  flags: -l -t=
  examples:
    read: ["mount", "mount -t ext4"]
    unknown: ["mount -a", "mount /dev/sdb1 /mnt"]

"reboot shutdown poweroff halt":
  is: destructive
  effect: stop or restart the machine
  any_flags: true
  operands: text...
  examples:
    destructive: ["reboot", "shutdown -h now"]

"useradd adduser usermod groupadd addgroup groupmod gpasswd passwd chpasswd chsh visudo":
  effect: change users or groups
  any_flags: true
  operands: text...
  examples:
    unknown: ["usermod -aG sudo you"]

"userdel deluser groupdel delgroup":
  is: destructive
  effect: delete the user or group {operands}
  any_flags: true
  operands: text...
  examples:
    destructive: ["userdel -r you"]

getent:
  commands:
    # Looking up a host would send its name out.
    "passwd group services protocols": {is: read, operands: text...}
    "shadow gshadow": {is: credential, effect: show password hashes, operands: text...}
  examples:
    read: ["getent passwd you"]
    unknown: ["getent hosts example.com"]
    credential: ["getent shadow"]

"security secret-tool pass gopass op bw keyring":
  is: credential
  effect: use a store of passwords
  any_flags: true
  operands: text...
  examples:
    credential: ["security find-generic-password -w -s app", "secret-tool lookup service app", "pass show app"]

"gpg gpg2":
  effect: run {command} {operands}
  operands: text...
  cases:
    - {flags: --export-secret-keys --export-secret-subkeys -d --decrypt, is: credential, effect: use a secret key}
  examples:
    unknown: ["gpg --verify a.sig"]
    credential: ["gpg --export-secret-keys", "gpg -d secrets.gpg"]

"iptables ip6tables":
  is: read
  # `-Z` resets counters, and `--modprobe` runs a program.
  flags: -L -S -n -v -x -t= --line-numbers --list --list-rules --numeric --table= --verbose --help --version
  operands: text
  cases:
    - {flags: -A -D -I -N -P -R --append --delete --insert --policy, is: unknown, effect: change the firewall}
    - {flags: -F -X --flush --delete-chain, is: destructive, effect: delete the firewall's rules}
  examples:
    read: ["iptables -t nat -nvL", "iptables -S INPUT"]
    unknown: ["iptables -A INPUT -j DROP", "iptables -L -Z"]
    destructive: ["iptables -F"]

sysctl:
  is: read
  # `-w`, `-p` and `--system` set values.
  flags: -a -e -N -n --all --values --help --version
  operands: text...
  cases:
    - {operand: '=', is: unknown, effect: change the kernel's settings}
  examples:
    read: ["sysctl -n hw.ncpu"]
    unknown: ["sysctl vm.swappiness=1", "sysctl -p", 'sysctl "vm.$setting"']

"dpkg dpkg-query":
  is: read
  flags: >-
    -L -l -S -s -W --get-selections --list --listfiles --print-architecture --search --show --status --version --help
  operands: text...
  cases:
    - {flags: -i -r -P --install --remove --purge, is: unknown, effect: change the system's packages}
  examples:
    read: ["dpkg -l", "dpkg -S /bin/ls"]
    unknown: ["dpkg -i a.deb", "dpkg --pre-invoke=reboot -l"]

"apt apt-get apt-cache":
  inherit: true
  # `-o` and `-c` can set hooks, which run commands.
  flags: >-
    -a -q -y --all-versions --installed --names-only --no-install-recommends --quiet --upgradable --yes
    --manual-installed
  commands:
    "list search show policy depends rdepends madison": {is: read, operands: text...}
    update: {effect: fetch the lists of packages}
    "install reinstall remove purge autoremove upgrade dist-upgrade full-upgrade":
      {effect: change the system's packages, operands: text...}
  examples:
    read: ["apt list --installed", "apt-cache policy curl"]
    unknown: ["apt-get install -y curl", "apt-get update", "apt list -o Dir::Cache=/etc"]

# Even their queries may fetch lists of packages and write a cache.
"yum dnf":
  any_flags: true
  commands:
    "install reinstall remove erase autoremove update upgrade downgrade":
      {effect: change the system's packages, any_flags: true, operands: text...}
  examples:
    unknown: ["dnf install -y curl", "yum list"]

apk:
  commands:
    info: {is: read, flags: -a -e -L -v, operands: text...}
    "add del fix upgrade": {effect: change the system's packages, any_flags: true, operands: text...}
  examples:
    read: ["apk info -v"]
    unknown: ["apk add curl", "apk info -X https://example.com"]

# A formula is Ruby code, and naming one can fetch or load it.
brew:
  commands:
    "list ls": {is: read, flags: -1 --cask --formula --versions}
    "install reinstall uninstall remove upgrade":
      {effect: change the system's packages, any_flags: true, operands: text...}
  examples:
    read: ["brew list --versions"]
    unknown: ["brew install jq", "brew list ./a.rb"]
