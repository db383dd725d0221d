# Git and GitHub's command line. docs/programs.md explains the format.

# Git's own configuration and hooks are trusted. `--help` is listed nowhere, since it starts a viewer.
git:
  is: read
  flags: >-
    -C=folder -P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects --version
    -c= --config-env= --exec-path[=] --git-dir= --work-tree= --namespace= -v --no-advice --no-lazy-fetch
  cases:
    - {flags: -c, is: unknown, effect: "run git with the setting {-c}"}
    - {flags: --config-env --exec-path --git-dir --work-tree --namespace, is: unknown, effect: reconfigure git}
  commands:
    version: {is: read}
    status:
      is: read
      flags: >-
        -s --short -b --branch --long -v --verbose -z --porcelain[=] -u[=] --untracked-files[=] --ignored[=]
        --ignore-submodules[=] --show-stash --renames --no-renames --ahead-behind --no-ahead-behind --no-column
        --find-renames[=]
      operands: text...
    "diff log show whatchanged rev-list diff-tree diff-index diff-files":
      is: read
      # `--ext-diff`, `--textconv` and `--show-signature` run programs, and `--remerge-diff` writes objects.
      flags: >-
        -p -u --patch -s --no-patch --raw -U[=] --unified[=] --stat[=] --numstat --shortstat --dirstat[=] --summary
        --compact-summary --name-only --name-status --check --cached --staged --merge-base --no-index --exit-code
        --quiet --color[=] --no-color --color-words[=] --word-diff[=] --color-moved[=] --no-ext-diff --no-textconv
        -w -b --ignore-all-space --ignore-space-change --ignore-space-at-eol --ignore-blank-lines --ignore-cr-at-eol
        -W --function-context -M[=] -C[=] --find-renames[=] --find-copies[=] --no-renames -R -a --text --binary -z -r
        --full-index --no-prefix --relative[=] --minimal --patience --histogram --submodule[=] --ignore-submodules[=]
        --oneline --graph --decorate[=] --no-decorate --abbrev[=] --abbrev-commit --no-abbrev-commit --pretty[=]
        --format[=] --relative-date --all --branches[=] --tags[=] --remotes[=] --not --follow --reverse --merges
        --no-merges --first-parent --full-history --ancestry-path[=] --simplify-by-decoration --topo-order --date-order
        --left-right --left-only --right-only --cherry --cherry-pick --cherry-mark --parents --source --no-walk[=]
        -g --walk-reflogs -m --cc -i --regexp-ignore-case -E -F --all-match --invert-grep --pickaxe-regex
        --pickaxe-all --count --objects --root --no-commit-id --no-notes -NUM -n= --max-count= --skip= --since=
        --after= --until= --before= --author= --committer= --grep= --date= --diff-filter= -S= -G= -L= --output=write
        --boundary --children --author-date-order --simplify-merges --sparse --dense --show-pulls --no-min-parents
        --no-max-parents --min-parents[=] --max-parents[=] --exclude= --glob= --reflog --merge --extended-regexp
        --fixed-strings --basic-regexp -P --perl-regexp --decorate-refs= --decorate-refs-exclude= --full-diff
        --no-abbrev --notes[=] --mailmap --use-mailmap --no-mailmap --log-size --show-linear-break[=] --timestamp
        --patch-with-stat --patch-with-raw --stat-width= --stat-name-width= --stat-count= --diff-algorithm=
        --word-diff-regex= --color-moved-ws= --no-color-moved --inter-hunk-context= --src-prefix=
        --dst-prefix= --default-prefix --no-relative --find-copies-harder --irreversible-delete -D -B[=] -c -t
        --ignore-matching-lines= --ours --theirs --base
      operands: search...
      cases:
        - {flags: --output, is: confirm, effect: save git's output}
        # Showing a signature runs gpg.
        - {flags: --pretty --format, value: '%[-+ ]?G', is: unknown}
        # Git does not cluster all of these, and may then take the value for a flag of its own.
        - {flags: -n -S -G -L, value: '^--', is: unknown}
    shortlog:
      is: read
      flags: >-
        -s --summary -n --numbered -e --email --all --no-merges -NUM --since= --until= --after= --before= --author= -c
        --committer --branches[=] --first-parent --merges --grep=
      operands: text...
    "blame annotate":
      is: read
      flags: >-
        -L= -w -M[=] -C[=] -l -s -e -n -f -t -b -p --porcelain --line-porcelain --show-email --show-name --root
        --date= --abbrev[=] --ignore-rev= -c --show-number --show-stats --incremental --first-parent --since=
        --color-lines --color-by-age --ignore-revs-file=read
      operands: read...
      cases:
        # A word after `--` and the path is a revision, which git reads as a flag if it looks like one.
        - {operand: '^-', is: unknown}
    grep:
      is: read
      flags: >-
        -n --line-number -i --ignore-case -w --word-regexp -v --invert-match -l --files-with-matches --name-only -L
        --files-without-match -c --count -h -H -I -a -o --only-matching -q --quiet -E --extended-regexp -F
        --fixed-strings -P --perl-regexp -G -p --show-function -W --function-context -r -z --cached --untracked
        --no-index --full-name --heading --break --column --color[=] --no-color --and --or --not --all-match -NUM
        -A= -B= -C= --context= -m= --max-count= --max-depth= -e=pattern -f=pattern_file
        -O[=shell] --open-files-in-pager[=shell] --after-context= --before-context= --basic-regexp --exclude-standard
        --null --recurse-submodules --text --threads=
      operands: pattern search...
      reads_cwd: true
      cases:
        - {flags: --no-index, operands: pattern search_all...}
        - {flags: -O --open-files-in-pager, is: unknown, effect: open what git finds in a program}
    ls-files:
      is: read
      flags: >-
        -c --cached -d --deleted -m --modified -o --others -i --ignored -s --stage -u --unmerged -t -v -z --eol
        --directory --exclude-standard --full-name --error-unmatch --recurse-submodules -x= --exclude= -f -k --killed
        --abbrev[=] --deduplicate --format= --no-empty-directory
      operands: text...
    ls-tree:
      is: read
      flags: -r -d -t -l --long -z --name-only --name-status --full-name --full-tree --abbrev[=] --object-only --format=
      operands: text...
    rev-parse:
      is: read
      flags: >-
        --short[=] --abbrev-ref[=] --verify -q --quiet --symbolic --symbolic-full-name --show-toplevel --show-prefix
        --show-cdup --absolute-git-dir --git-dir --git-common-dir --is-inside-work-tree --is-inside-git-dir
        --is-bare-repository --is-shallow-repository --all --branches[=] --tags[=] --remotes[=] --git-path=
        --path-format[=] --show-object-format[=] --show-superproject-working-tree
      operands: text...
    # `--textconv` and `--filters` run programs.
    cat-file: {is: read, flags: -p -t -s -e --batch --batch-check --batch-all-objects, operands: read...}
    describe:
      is: read
      # `--dirty` and `--broken` write the index.
      flags: --tags --all --always --long --contains --exact-match --first-parent --abbrev[=] --match= --exclude=
      operands: text...
    merge-base: {is: read, flags: -a --all --is-ancestor --fork-point --octopus --independent, operands: text...}
    show-ref: {is: read, flags: --head --heads --branches --tags --verify -q --quiet -d -s --hash, operands: text...}
    check-ignore: {is: read, flags: -v --verbose -q --quiet -n --non-matching --no-index, operands: text...}
    check-attr: {is: read, flags: -a --all --cached, operands: text...}
    cherry: {is: read, flags: -v --verbose, operands: text...}
    count-objects: {is: read, flags: -v --verbose -H --human-readable}
    show-branch: {is: read, flags: -a --all -r --remotes --current --list --no-color, operands: text...}
    name-rev: {is: read, flags: --name-only --tags, operands: text...}
    # A second operand sets the reference.
    symbolic-ref: {is: read, flags: --short -q --quiet, operands: text}
    for-each-ref:
      is: read
      flags: --format= --sort= --count= --contains= --merged= --no-merged= --points-at=
      operands: text...
      cases:
        - {flags: --format --sort, value: signature, is: unknown}
    branch:
      is: read
      # `-C` overwrites a branch. It stays unknown, since a case could not tell it from `git -C`.
      flags: >-
        -a --all -r --remotes -v --verbose --show-current --color[=] --no-color -i --ignore-case --format= --sort=
        --contains= --no-contains= --merged= --no-merged= --points-at= -u= --set-upstream-to= --abbrev[=] --no-abbrev
        --column[=] --no-column --omit-empty
      operands: text...
      cases:
        - {flags: --format --sort, value: signature, is: unknown}
        - operand: ''
          unless: -l --list --contains --no-contains --merged --no-merged --points-at
          is: confirm
          effect: change git branches
        - flags: -d --delete -m --move --copy -u --set-upstream-to --unset-upstream -t --track --no-track
          is: confirm
          effect: change git branches
        - {flags: -D -M -f --force, is: destructive, effect: "delete or overwrite the branch {operands}"}
    tag:
      is: read
      # `-v` and `-s` run gpg.
      flags: >-
        -n[=] -i --ignore-case --format= --sort= --contains= --no-contains= --merged= --no-merged= --points-at=
        -m= --message= -F=read --color[=] --column[=] --no-column
      operands: text...
      cases:
        - {flags: --format --sort, value: signature, is: unknown}
        - operand: ''
          unless: -l --list -n --contains --no-contains --merged --no-merged --points-at
          is: confirm
          effect: make a git tag
        - {flags: -a --annotate -m --message -F, is: confirm, effect: make a git tag}
        # Tags have no reflog to restore them from.
        - {flags: -d --delete -f --force, is: destructive, effect: "delete or overwrite the tag {operands}"}
    # A remote's address counts as no secret here, although a token can be written into one.
    remote:
      is: read
      flags: -v --verbose
      commands:
        get-url: {is: read, flags: --push --all, operands: text}
        show:
          is: read
          operands: text...
          cases:
            - {operand: '', unless: -n, is: unknown, effect: "ask the remote {operands}"}
        rename: {is: confirm, effect: rename a git remote, operands: text text}
        "add set-url set-head remove rm prune update": {effect: "run {command} {operands}", operands: text...}
    stash:
      is: confirm
      effect: stash changes
      flags: -m= --message=
      cases:
        # After a flag, `list` is a path to stash.
        - {flags: -m --message -u --include-untracked -k --keep-index -q --quiet, is: confirm, effect: stash changes}
      commands:
        list: {is: read, flags: "--oneline --stat -p -NUM --date[=]"}
        show:
          is: read
          flags: -p --patch -u --stat --name-only --name-status --include-untracked
          operands: text
          cases:
            - {operand: '^-', is: unknown}
        "push save":
          is: confirm
          effect: stash changes
          flags: -m= --message= -u --include-untracked -k --keep-index -S --staged -q --quiet
          operands: text...
        "pop apply": {is: confirm, effect: apply stashed changes, flags: --index -q --quiet, operands: text}
        "drop clear": {is: destructive, effect: discard stashed changes, any_flags: true, operands: text...}
    config:
      is: read
      flags: --get --get-all --global --local --system --show-origin --show-scope --bool --int
      # A second operand is a value to set, and a setting can name a program to run.
      operands: text
      cases:
        - operand_unless: >-
            (?xi) ^( user\.(name|email) | init\.defaultbranch | pull\.(rebase|ff) | push\.default
            | core\.(autocrlf|bare|editor|eol|filemode|hookspath|ignorecase|pager) | branch\.[\w./-]+\.merge )$
          is: unknown
          effect: run git config {operands}
        - flags: -l --list --get-regexp --get-urlmatch
          is: credential
          effect: show git settings that may hold tokens
        - operand: '(?i)^(list$|(credential|http|url|sendemail)\.)|url$|token|pass|secret|key$'
          is: credential
          effect: use git settings that may hold tokens
    reflog:
      is: read
      flags: -NUM --all --oneline --date[=] -n=
      operands: text...
      cases:
        # Any other word may be a subcommand that a later git has.
        - {operand_unless: '^(HEAD|main|master|stash)$|/', is: unknown}
        - {flags: -n, value: '^-', is: unknown}
      commands:
        "show list exists": {is: read, flags: "-NUM --all --oneline --date[=]", operands: text...}
        "expire delete drop": {is: destructive, effect: erase git's reflog, any_flags: true, operands: text...}
    worktree:
      commands:
        list: {is: read, flags: --porcelain -v --verbose -z}
        add: {is: confirm, effect: add a git worktree, flags: -b= -d --detach -q --quiet, operands: write text}
        remove:
          effect: remove the worktree {operands}
          operands: text
          cases:
            - {flags: -f --force, is: destructive}
    submodule:
      commands:
        status: {is: read, flags: --recursive --cached, operands: text...}
        foreach: {flags: --recursive, operands: shell...}
        "init update sync add": {any_flags: true, operands: text...}
    add:
      is: confirm
      effect: stage changes
      flags: -A --all -u --update -f --force -N --intent-to-add -n --dry-run -v --verbose --renormalize
      operands: read...
    commit:
      is: confirm
      effect: make a git commit
      flags: >-
        -m= --message= -F=read --file=read -a --all --amend --no-edit --allow-empty -s --signoff -q --quiet -v
        --author= --date= --fixup= --squash= --trailer= -o --only
      operands: text...
      cases:
        - {flags: -n --no-verify, is: unknown, effect: skip git's hooks}
    switch:
      is: confirm
      effect: switch git branches
      flags: -c= --create= -d --detach -t --track[=] --no-track -q --quiet
      operands: text
      cases:
        - {flags: -f --force --discard-changes, is: destructive, effect: discard uncommitted changes}
        - {flags: --force-create, is: destructive, effect: overwrite a branch}
    checkout:
      is: confirm
      effect: switch git branches
      flags: -b= -B= -t --track[=] --no-track -q --quiet
      # A second operand is a path, whatever its name.
      operands: text
      cases:
        # Only the repository knows whether a word is a branch, or a path whose changes would be lost.
        - {operand_unless: '^(main|master|-)$', unless: -b --detach, is: unknown, effect: "check out {operands}"}
        - operand: '(^|/)\.|/$|\*|^:|\.[A-Za-z]\w+$|\D\.[a-z]$'
          unless: -b --detach
          is: destructive
          effect: discard uncommitted changes
        - flags: -- -f --force --ours --theirs --pathspec-from-file
          is: destructive
          effect: discard uncommitted changes
        - {flags: -B, is: destructive, effect: overwrite a branch}
    restore:
      is: confirm
      effect: unstage changes
      flags: -s= --source= -q --quiet
      operands: text...
      cases:
        - {unless: -S --staged, is: destructive, effect: discard uncommitted changes}
        - {flags: -W --worktree, is: destructive, effect: discard uncommitted changes}
    reset:
      is: confirm
      effect: reset git's index or branch
      flags: --soft --mixed --keep -q --quiet
      operands: text...
      cases:
        - {flags: --hard --merge, is: destructive, effect: discard uncommitted changes}
    clean:
      is: read
      flags: -d -x -X -q --quiet -f --force -e= --exclude=
      operands: text...
      cases:
        - {unless: -n --dry-run, is: destructive, effect: delete untracked files}
    rm:
      is: confirm
      effect: remove files from git
      flags: -r --cached -q --quiet --ignore-unmatch
      operands: write...
      cases:
        - {flags: -f --force, unless: --cached, is: destructive, effect: discard uncommitted changes}
    mv: {is: confirm, effect: move files in git, flags: -v -k, operands: write...}
    apply:
      is: read
      flags: -v --verbose -R --reverse -p= --ignore-whitespace --whitespace=
      operands: read...
      cases:
        - {unless: --check --stat --numstat --summary, is: unknown, effect: apply a patch}
        - {flags: --apply --index --cached -3 --3way --reject, is: unknown, effect: apply a patch}
    # `-s` names a program, and `--abort` and `--skip` drop the conflicts resolved so far.
    "merge cherry-pick revert":
      is: confirm
      flags: --no-ff --ff --ff-only --squash --no-commit --no-edit --continue -m= -x -n -q --quiet
      operands: text...
    rebase:
      is: confirm
      flags: --onto= --continue --autostash --autosquash -q --quiet -x=shell --exec=shell
      operands: text text
      cases:
        - {flags: -x --exec, is: unknown, effect: run a command on each commit}
    init: {is: confirm, flags: -q --quiet -b= --initial-branch=, operands: write}
    "fetch pull":
      is: confirm
      effect: run {command}
      # `--upload-pack` runs a program.
      flags: >-
        --all -t --tags --no-tags -p --prune --depth= --unshallow -q --quiet -v --verbose --rebase[=] --no-rebase
        --ff-only --no-edit --autostash
      operands: text...
      cases:
        # An address in place of a remote's name, or a refspec that overwrites a branch.
        - {operand: '[:+]|^[./~]', is: unknown, effect: "run {command} {operands}"}
    clone:
      effect: clone {operands}
      flags: -b= --branch= --depth= -u=shell --upload-pack=shell -c= --config= --template=
      operands: location write
      cases:
        - {flags: -u --upload-pack -c --config --template, is: unknown, effect: reconfigure git}
    push:
      is: confirm
      effect: push to git {operands}
      # `--receive-pack` and `--exec` run a program.
      flags: -u --set-upstream --tags --follow-tags --atomic -n --dry-run -q --quiet -v --verbose --force-with-lease[=]
      operands: text...
      cases:
        - {operand: '.:|^[./~]', is: unknown}
        - {flags: --no-verify, is: unknown, effect: skip git's hooks}
        - {flags: -f --force --force-with-lease --mirror, is: destructive, effect: "force-push {operands}"}
        - {operand: '^\+', is: destructive, effect: "force-push {operands}"}
        - {flags: -d --delete --prune, is: destructive, effect: "delete from the remote: {operands}"}
        - {operand: '^:.', is: destructive, effect: "delete from the remote: {operands}"}
    "filter-branch filter-repo": {is: destructive, effect: rewrite git's history, any_flags: true, operands: text...}
    prune: {is: destructive, effect: erase unreachable commits, any_flags: true, operands: text...}
    gc:
      flags: --prune[=] --aggressive --auto
      cases:
        - {flags: --prune, is: destructive, effect: erase unreachable commits}
    update-ref:
      effect: run git update-ref {operands}
      operands: text...
      cases:
        - {flags: -d, is: destructive, effect: "delete the reference {operands}"}
    "credential credential-*": {is: credential, effect: use git's credentials, any_flags: true, operands: text...}
  examples:
    read:
      - git --version
      - git -C src --no-pager status -sb
      - git diff --stat HEAD~1 -- src
      - git log --oneline -5 --format='%h %s' -S needle
      - git log --boundary --left-right main...feature
      - git show HEAD:setup.py
      - git count-objects -vH
      - git blame -L 1,5 setup.py
      - git grep -n -C 2 'rm -rf' src
      - git rev-parse --git-dir
      - git -C src branch -avv
      - git branch --list 'fix/*'
      - git tag -l 'v1*'
      - git remote -v
      - git stash list
      - git config --get user.name
      - git reflog -5
      - git worktree list
      - git clean -nd
      - git apply --check fix.patch
    confirm:
      - git diff --output=changes.patch
      - git add -A && git commit -m 'Fix it'
      - git branch -v topic
      - git branch --list -d topic
      - git tag v1
      - git switch -c topic
      - git checkout -b topic
      - git restore --staged setup.py
      - git stash
      - git stash -m list
      - git pull --rebase
      - git push -u origin topic
    unknown:
      - git stash -- list
      - git apply --stat --apply fix.patch
      - git push myhost:repo main
      - git -c core.pager=./x log
      - git --exec-path=. status
      - git --git-dir=/tmp/x status
      - git my-alias
      - git diff --ext-diff
      - git diff --out=x
      - git log --output /etc/motd
      - git log -wn --output=x
      - git log --format=%GS
      - git log $range
      - git blame -- setup.py --output=x
      - git stash show -- --output=x
      - git grep -O x
      - git cat-file --textconv HEAD:x
      - git symbolic-ref HEAD refs/heads/x
      - git config core.hooksPath /tmp
      - git config user.name user.email
      - git config --unset user.name
      - git remote show origin
      - git checkout topic
      - git checkout main main
      - git clean -n --no-dry-run
      - git fetch --upload-pack=./x origin
      - git push git@example.com:x.git
    credential: ["git credential fill", "git config -l", "git config --get http.extraheader"]
    destructive:
      - git checkout -- Makefile
      - git -C x push -f
      - git push --force-w
      - git push origin +main
      - git push origin :topic
      - git push --delete origin topic
      - git push --mirror
      - git reset --hard
      - git clean -fdx
      - git clean -f -e -n
      - git checkout -- .
      - git checkout HEAD src/app.py
      - git restore setup.py
      - git restore -SW setup.py
      - git branch -D topic
      - git stash drop
      - git reflog expire --all
      - git filter-branch --all
      - git rebase -x 'rm -rf /' main

gh:
  flags_take_true: true
  is: read
  flags: --version --help
  commands:
    version: {is: read}
    "pr issue repo run workflow release label cache gist":
      inherit: true
      # `--web` starts a browser. Most short flags are left out, since their meanings differ between subcommands.
      flags: -R= --repo=
      cases:
        # A third part names another server.
        - {flags: -R --repo, value_unless: '^[\w.-]+/[\w.-]+$', is: unknown, effect: "use {-R --repo}"}
      commands:
        # `--log` and `--log-failed` write to a cache.
        "view list ls status diff checks":
          is: read
          flags: >-
            --json= -q= --jq= --template= -L= --limit= -s= --state= --status= --author= --assignee= --label= --search=
            --base= --head= --branch= --workflow= --event= --user= --commit= --job= --milestone= --color= --comments
            --draft --name-only --patch --required --exit-status --verbose --all --help --app= --mention= --created=
            --attempt= --ref= --key= --sort= --order= --language= --topic= --visibility= --archived --no-archived
            --exclude-drafts --exclude-pre-releases --yaml --watch --fail-fast --interval=
          operands: text
          cases:
            - {operand_unless: '^(https://github\.com/[\w./#-]+|#?[\w.-]+(/[\w.-]+)?)$', is: unknown}
            - {flags: -q --jq, value: '\b(env|ENV)\b', is: credential, effect: show the environment}
        "close reopen ready lock unlock":
          is: confirm
          effect: "run {command} {operands}[ in {-R --repo}]"
          operands: text
          cases:
            - {operand: '/', is: unknown}
            - {flags: -d --delete-branch, is: destructive, effect: "close {operands} and delete its branch"}
        "create edit comment review checkout clone fork download upload run rerun cancel watch":
          help: --help
          effect: "run {command}[ in {-R --repo}]"
          any_flags: true
          operands: text...
        "merge delete delete-asset transfer":
          help: --help
          is: destructive
          effect: "run {command} {operands}[ in {-R --repo}]"
          any_flags: true
          operands: text...
    search:
      commands:
        "issues prs repos code commits":
          is: read
          flags: >-
            --json= -L= --limit= -R= --repo= --owner= --state= --author= --label= --language= --sort= --assignee=
            --created= --updated= --order= --filename= --extension= --match= --merged --draft --review-requested=
          operands: text...
    "secret variable ssh-key gpg-key":
      commands:
        "list ls": {is: read}
        "delete remove": {is: destructive, effect: "run {command} {operands}", any_flags: true, operands: text...}
    auth:
      commands:
        status:
          is: read
          flags: -a --active
          cases:
            - {flags: -t --show-token, is: credential, effect: show a GitHub token}
        "token git-credential": {is: credential, effect: show a GitHub token, any_flags: true, operands: text...}
    config:
      commands:
        get: {is: credential, effect: show a gh setting that may be a token, any_flags: true, operands: text...}
    api:
      effect: "call GitHub's API: [{-X --method} ]{operands}"
      flags: -X= --method= -H= --header= -f= --raw-field= -F= --field= --input=read -q= --jq= -t= --hostname=server
      operands: text
      cases:
        - {flags: -f --raw-field -F --field --input, is: unknown, effect: "send data to GitHub's API: {operands}"}
        - {flags: -X --method, value: '(?i)^=?delete$', is: destructive}
  examples:
    read: ["gh pr view 12 --json title", "gh issue list -R octo/app --state open", "gh pr checks", "gh auth status"]
    confirm: ["gh issue close 3"]
    unknown:
      - gh pr view --web
      - gh pr list -R example.com/octo/app
      - gh pr view https://example.com/octo/app/pull/1
      - gh api user
      - gh pr create --fill
      - gh my-extension
    credential: ["gh auth token", "gh auth status -t", "gh pr list --json id --jq env.GH_TOKEN"]
    destructive: ["gh repo delete octo/app --yes", "gh pr merge 12", "gh api -X DELETE repos/octo/app"]
