# Programs that show, search and rewrite text. docs/programs.md explains the format.
# Under `any_flags`, a flag is listed only so that its value is not taken for a file, or so that it is.

"cat tac rev nl paste comm join fold fmt expand unexpand column od":
  is: read
  any_flags: true
  operands: read...
  examples:
    read: ["cat -A setup.py", 'cat "$file" *.txt', "nl -ba a.py", "od -c a.bin", "comm -12 a b"]
    confirm: ["cat a > b"]
    credential: ["cat /proc/1/environ"]

hexdump:
  is: read
  any_flags: true
  # Its errors show what a file of formats holds.
  flags: -f=read --format-file=read
  operands: read...
  examples:
    read: ["hexdump -C a.bin"]
    credential: ["hexdump -f/proc/1/environ a.bin"]

"head tail":
  is: read
  any_flags: true
  flags: -n= --lines= -c= --bytes=
  operands: read...
  examples:
    read: ["head -20 a.py", "tail -n +5 a.py", "tail -f /var/log/syslog"]
    unknown: ["head a > /etc/hosts"]

wc:
  is: read
  any_flags: true
  flags: --files0-from=read
  operands: read...
  examples:
    read: ["wc -l *.py", "xargs wc -l"]
    confirm: ["wc -l a > count.txt"]
    credential: ["wc --files0=/proc/1/environ"]

cut:
  is: read
  any_flags: true
  flags: -b= -c= -d= -f= --bytes= --characters= --delimiter= --fields= --output-delimiter=
  operands: read...
  examples:
    read: ["cut -d: -f1 /etc/passwd"]
    credential: ["cut -c1- /proc/self/environ"]

"tr seq expr yes numfmt factor":
  is: read
  any_flags: true
  operands: text...
  examples:
    read: ["tr -d '\\r' < a.txt", "seq 1 10", 'expr "$n" + 1']
    confirm: ["seq 3 > a.txt"]

strings:
  is: read
  flags: -a --all -f -w -NUM -n= --bytes= -t= --radix= -e= --encoding= --print-file-name --data -d --help --version
  operands: read...
  cases:
    - {operand: '^@', is: unknown, effect: take the arguments of strings from a file}
  examples:
    read: ["strings -n 8 a.out"]
    unknown: ["strings --plugin x.so a.out", "strings @options"]

"base64 base32":
  is: read
  # On macOS, `-i` takes the file to read, and `-o` one to write.
  flags: -d -D --decode -i --ignore-garbage -w= --wrap= -o=write --output=write --help --version
  operands: read
  examples:
    read: ["base64 -w0 a.png", "base64 -d"]
    confirm: ["base64 -i a -o b"]

sort:
  is: read
  # `--compress-program` runs a program.
  flags: >-
    -b -c -C -d -f -g -h -i -M -m -n -R -r -s -u -V -z -k= -t= -S= --check[=] --dictionary-order --field-separator=
    --general-numeric-sort --human-numeric-sort --ignore-case --ignore-leading-blanks --key= --merge --month-sort
    --numeric-sort --parallel= --random-sort --reverse --stable --unique --version-sort --zero-terminated
    -o=write --output=write -T=write --temporary-directory=write --debug --ignore-nonprinting --buffer-size= --sort=
    --help --version
  operands: read...
  examples:
    read: ["sort -t: -k2,2nr a.txt", "sort -u", "sort --help"]
    confirm: ["sort -uo a.txt a.txt"]
    unknown: ["sort --compress-program=sh a", "sort --out=/etc/hosts a", "sort *"]

uniq:
  is: read
  flags: >-
    -c -d -D -i -u -z -f= -s= -w= --count --repeated --ignore-case --unique --skip-fields= --skip-chars= --check-chars=
    --all-repeated[=] --group[=] --zero-terminated --help --version
  # To BSD's, a word after the file to read names the file to write, even if it looks like a flag.
  flags_first: true
  operands: read write
  examples:
    read: ["uniq -c a.txt"]
    confirm: ["uniq a.txt b.txt"]
    unknown: ["uniq src/*.txt"]

xxd:
  is: read
  single_dash: true
  flags: -a -b -e -i -p -ps -r -u -c= -g= -l= -s= -c8 -c16 -c32 -g1 -g2 -g4
  flags_first: true
  operands: read write
  examples:
    read: ["xxd -l 64 a.bin"]
    confirm: ["xxd a.bin a.hex", "xxd a.bin -p", "xxd a.bin -l"]

"grep egrep fgrep":
  is: read
  any_flags: true
  # The abbreviations of `--regexp` are here since they make the first operand a file.
  flags: >-
    -e=pattern --regexp=pattern --regex=pattern --rege=pattern --reg=pattern -f=pattern_file --file=pattern_file
    -A= -B= -C= -m= -d= -D= --after-context= --before-context= --context[=] --max-count= --directories= --include=
    --exclude= --exclude-dir= --exclude-from=read --color[=] --colour[=]
  operands: pattern search...
  cases:
    - {flags: -r -R -d --recursive --dereference-recursive --directories, reads_cwd: true}
    # Only `--include` with an ordinary extension keeps it from files such as `.env`.
    - {flags: -r -R -d --recursive --dereference-recursive --directories, unless: --include, operands: pattern search_all...}
    - {flags: --include, value_unless: '^\*\.[\w{},]+$', operands: pattern search_all...}
    - {flags: --include, value: 'env|local|pem|key', operands: pattern search_all...}
  examples:
    read: ["grep -rn 'rm -rf' . --include=*.py", 'grep -A 5 "$name" *.py', "xargs grep -l x"]
    credential: ["grep -a KEY /proc/1/environ", "grep -e KEY /proc/1/env*", "grep --reg=KEY /proc/1/environ"]

rg:
  is: read
  # `--pre`, `--hostname-bin` and `-z` run programs.
  flags: >-
    -0 -a -b -c -F -H -h -I -i -L -l -N -n -o -P -p -q -S -s -U -u -V -v -w -x -. -A= -B= -C= -d= -E= -g= -j= -M= -m=
    -r= -T= -t= -e=pattern --regexp=pattern -f=pattern_file --file=pattern_file --after-context= --before-context=
    --case-sensitive --color= --column --context= --count --count-matches --files-with-matches --files-without-match
    --fixed-strings --follow --glob= --heading --help --hidden --iglob= --ignore-case --invert-match --json
    --line-number --line-regexp --max-columns= --max-count= --max-depth= --max-filesize= --multiline --multiline-dotall
    --no-config --no-filename --no-heading --no-ignore --no-ignore-vcs --no-line-number --no-messages --null
    --only-matching --pcre2 --pretty --quiet --replace= --smart-case --sort= --sortr= --stats --text --trim --type=
    --type-list --type-not= --unrestricted --version --vimgrep --with-filename --word-regexp --passthru --passthrough
    --binary --block-buffered --byte-offset --colors= --context-separator= --crlf --debug --encoding= --engine=
    --field-context-separator= --field-match-separator= --glob-case-insensitive --ignore-file=read --include-zero
    --line-buffered --max-columns-preview --no-column --no-context-separator --no-follow --no-hidden --no-ignore-dot
    --no-ignore-exclude --no-ignore-global --no-ignore-parent --no-require-git --no-unicode --null-data
    --one-file-system --path-separator= --sort-files --stop-on-nonmatch --threads= --type-add=
  operands: pattern search...
  reads_cwd: true
  cases:
    - {flags: --files, operands: read...}
    - {flags: -u --unrestricted -. --hidden -L --follow, operands: pattern search_all...}
    - {flags: -g --glob --iglob, value_unless: '^!|\.[\w{},]+$', operands: pattern search_all...}
    - {flags: -g --glob --iglob, value: 'env|local|[{,]\.', operands: pattern search_all...}
  examples:
    read: ["rg -n -t py 'def main' src", "rg --files -g '*.rs'", "rg --passthru a a.txt"]
    unknown: ["rg --pre ./x a", "rg -z a", "rg --hostname-bin=./x a", 'rg "$x"']

ag:
  is: read
  # `--pager` runs a program. The context flags take the next word only if it is a number.
  flags: >-
    -a -c -f -i -L -l -Q -S -s -U -u -v -w -A[=] -B[=] -C[=] -G= -m= --count --depth= --hidden --ignore= --ignore-case
    --literal --nocolor --nogroup --python --files-with-matches --only-matching --word-regexp --help --version
  operands: pattern search...
  reads_cwd: true
  examples:
    read: ["ag -i todo src"]
    unknown: ["ag --pager ./x todo"]

"sed gsed":
  is: read
  # `-f` takes the script from a file, `--follow-symlinks` writes elsewhere, and `-l` takes a value only in GNU's.
  flags: >-
    -E -n -r -s -u -z --null-data --quiet --regexp-extended --sandbox --separate --silent --unbuffered --version
    -e=script --expression=script -i[=] --in-place[=] --posix --help
  operands: script read...
  cases:
    - {flags: -i --in-place, operands: script write_or_script...}
    # It would replace the device with a file.
    - {flags: -i --in-place, operand: '(^|/)(std(out|err)|null|fd/[12])$', is: unknown}
    # The backup's suffix can name another folder.
    - {flags: -i --in-place, value_unless: '^[\w.~-]*$', is: unknown, effect: keep a backup in another folder}
    # It can also complete the name `HEAD` or `.git`.
    - {flags: -i --in-place, value: '(?i)^(d|ad|ead|t|it|git)$', is: unknown}
  # The commands `e`, `r`, `R`, `w` and `W` are left out, and so are the flags `e` and `w` of `s`. Versions of sed
  # disagree on where a label ends, and on a delimiter between brackets, so neither passes.
  script: |-
    (?x) \A (?: [\ \t\n;}] |
      # Up to two addresses.
      (?: ,? \ * (?: [+~]?[0-9]+ (?:~[0-9]+)? | \$ |
        / (?: [^/\\\[\n] | \\. | \[ \^? (?: [^/\\\[\]^\n] | \\[^/\[\]\n] | \[:[a-z]+:\] )+ \] )* / I? ) \ * ){0,2}
      !? \ *
      (?: \{
        # The text to add reaches to the end of the line.
        | [aic] (?: [^\\\n] | \\. | \\\n )* (?: \n | \z )
        | (?: [=bdDgGhHlnNpPxz] | [qQ] [0-9]* | y / [^/\\\[\n]* / [^/\\\[\n]* /
            | s (?: / (?: [^/\\\[\n] | \\. | \[ \^? (?: [^/\\\[\]^\n] | \\[^/\[\]\n] | \[:[a-z]+:\] )+ \] )*
                    / (?: [^/\\\n] | \\. | \\\n )* /
                | \| (?: [^|\\\[\n] | \\. | \[ \^? (?: [^|\\\[\]^\n] | \\[^|\[\]\n] | \[:[a-z]+:\] )+ \] )*
                  \| (?: [^|\\\n] | \\. | \\\n )* \|
                | \# (?: [^\#\\\[\n] | \\. | \[ \^? (?: [^\#\\\[\]^\n] | \\[^\#\[\]\n] | \[:[a-z]+:\] )+ \] )*
                  \# (?: [^\#\\\n] | \\. | \\\n )* \#
                | , (?: [^,\\\[\n] | \\. )* , (?: [^,\\\n] | \\. )* ,
                | : (?: [^:\\\[\n] | \\. )* : (?: [^:\\\n] | \\. )* :
                | @ (?: [^@\\\[\n] | \\. )* @ (?: [^@\\\n] | \\. )* @
              ) [gpiImM0-9]*
          ) \ * (?: [;\n}] | \z )
      )
    )* \z
  # Versions count backslashes at a line's end differently, and in some locales one is part of the character before it.
  script_unless: '\\\\\n|\\\z|[^\x00-\x7f][\\\[\]|@]'
  examples:
    read:
      - sed -n '10,20p;30p' a.py
      - sed -n '/^def a/,/^def b/p' a.py
      - sed -n -e '5,+3{=;p}' -e '$p' a.py
      - sed -E 's/^[[:space:]]*([^ ]+)/\1/g; s|a/b|c|; s#a#w b#' a.py
    confirm:
      - sed -i 's/a/b/g' a.py
      - sed -i.bak '3a\    return x; w y' a.py
      - sed -ni 1p a.py
    unknown:
      - sed -n 'w out' a
      - sed '1e reboot' a
      - sed 'r /etc/shadow' a
      - sed 's/a/b/e' a
      - sed 's/a/b/w out' a
      - sed 's/a/b/i;w out' a
      - sed 's/[/]/a/w p' a
      - sed 's/[]/]/;s/w a/p' a
      - sed 's/[^]/]/;s/w a/p' a
      - sed 's/a\/b/c/w p' a
      - sed 's/a\\/b/w /p' a
      - "sed 'a x\nw out' a"
      - sed -e p -e 'w out' a
      - sed -f script.sed a
      - sed "$script" a
      - sed -i 's/a/b/' /etc/hosts
      - sed -i'/etc/*' p hosts
      - sed -iAD p s/HE
      - sed -i '' 'w /etc/hosts' a
      - sed --in 's/a/b/' a

"awk gawk mawk nawk":
  is: read
  flags_first: true
  # Other flags load code, edit in place, or write profiles.
  flags: -F= --field-separator= -v= --assign= -f=code_file --help --version
  operands: script read...
  cases:
    - {operand: '^/inet[46]?/', as_written: true, is: unknown, effect: open a network connection}
    - {operand: '\bENVIRON\b', as_written: true, is: credential, effect: show the environment}
  # Awk reaches outside only through these words, which are refused even within a string, and through a `>` or `|` in
  # a print statement. A `/` or `#` there may begin text that hides the statement's end, so then all the rest counts.
  script_unless: |-
    (?xs) system | getline | extension | ENVIRON | ARGV | SYMTAB | PROCINFO | @ | \\ \s* \n | [^\x00-\x7f] \\
    | print (?: [^";}/\#] | " (?: [^"\\] | \\. )* " )* (?: [>|] | [/\#] .* [>|] )
  examples:
    read:
      - awk '{print $1}' a.txt
      - "awk -F: 'NR>=10 && NR<=20 {print NR\": \"$0}' a.py"
      - awk '/a|b/ {print $1 " -> " $2} $3 > 1 {n++} END {print n/2}'
      - awk 'length > 88' a.py
    unknown:
      - awk 'BEGIN {system("reboot")}'
      - awk 'BEGIN {"reboot" | getline}'
      - awk '{print > "out"}'
      - awk '{printf("%s;}", $0) >> "out"}'
      - awk '{print "\";" | "sh"}'
      - awk '{print /;"/ > "out"}'
      - "awk '{print 1, # ;\n 2 > \"out\"}'"
      - awk 'BEGIN {f = "sys" "tem"; @f("reboot")}'
      - awk '@load "filefuncs"'
      - awk 'BEGIN {ARGV[1] = "/etc/shadow"; ARGC = 2} 1'
      - awk 1 /inet/tcp/0/example.com/80
      - awk -i inplace 1 a
      - awk -f script.awk a
    credential:
      - awk 'BEGIN {print ENVIRON["TOKEN"]}'

jq:
  is: read
  # `-f` and `-L` load filters that are not seen.
  flags: >-
    -a -C -c -e -j -M -n -R -r -S -s --arg=, --argjson=, --ascii-output --color-output --compact-output --exit-status
    --indent= --join-output --monochrome-output --null-input --raw-input --raw-output --rawfile=,read --slurp
    --slurpfile=,read --sort-keys --stream --tab --version -V -h --args --jsonargs --raw-output0 --seq --unbuffered
    --help
  operands: script read...
  cases:
    - operand: '\$ENV|(^|[\s|(\[,:])env($|[\s|)\[\],}]|\.[A-Z])'
      as_written: true
      is: credential
      effect: show the environment
  script_unless: '(^|[^.\w])(env|import|include|modulemeta)\b|(^|[^.\w"])ENV\b'
  examples:
    read: ["jq -r '.items[] | .spec.env' a.json", "jq --arg a b '.[$a]' env.json"]
    unknown: ["jq -f filter.jq", "jq 'include \"a\"; b'", "jq -n '$ ENV'", "jq -n env.token"]
    credential: ["jq -n env", "jq -n '$ENV.TOKEN'"]

# Two programs have this name. Only paths and a few functions are known to be harmless in both.
yq:
  is: read
  flags: -r -P -C -M -e -o= --output-format= --version -N --no-colors --no-doc --prettyPrint --raw-output --help
  operands: script read...
  script: '^(\.[\w.\[\]"-]*|keys|length)( *\| *(\.[\w.\[\]"-]*|keys|length))*$'
  script_unless: '[\]"]-*[a-zA-Z_]+[^\w"]|[\]"]-*[a-zA-Z_]+$|[\[-](env|ENV|load|eval)'
  examples:
    read: ["yq '.spec.containers[0].env | keys' pod.yaml"]
    unknown: ["yq -i .a a.yaml", "yq '.a | env'", "yq '.[env.TOKEN]'", "yq 'load(\"a\")'", "yq -s .a a.yaml"]

# A pager runs the commands that are typed into it, and a preprocessor that the environment names.
"less more":
  any_flags: true
  operands: read...
  examples:
    unknown: ["less a.txt"]
    credential: ["more /proc/1/environ"]
