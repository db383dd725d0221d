# Programs that list, compare, copy, pack and delete files. docs/programs.md explains the format.
# An entry that is a read and has operands to write or delete is judged by where those lie.

"ls du":
  is: read
  any_flags: true
  # The errors of du show what this file holds.
  flags: --files0-from=read
  operands: read...
  reads_cwd: true
  examples:
    read: ["ls -la", "ls *.py", "du -sh *"]
    confirm: ["ls > files.txt"]
    unknown: ["./ls"]
    credential: ["du --files0-from=/proc/1/environ"]

"stat df realpath readlink md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum sum shasum md5 cmp":
  is: read
  any_flags: true
  operands: read...
  examples:
    read: ["stat -c %s a", "df -h", "readlink -f a", "sha256sum -c sums.txt", "cmp a b"]
    confirm: ["sha256sum a > sums.txt"]

"basename dirname which whereis":
  is: read
  any_flags: true
  operands: text...
  examples:
    read: ['basename "$file" .py', "which -a python"]
    opaque: ["$(which python) a.py"]

tree:
  is: read
  # `-R` writes a page into each folder. In a cluster, a flag's value is the next word, so flags are listed whole.
  single_dash: true
  flags: >-
    -a -C -D -d -F -f -h -i -J -l -n -p -r -s -t -u -ad -af -aL= -dL= -L= -L1 -L2 -L3 -I= -P= --charset= --dirsfirst
    --du --filelimit= --gitignore --noreport --prune -o=write -A -c -g -N -q -Q -U -v -x --filesfirst --ignore-case
    --inodes --matchdirs --si --sort= --timefmt= --help --version
  operands: read...
  reads_cwd: true
  examples:
    read: ["tree -L 2 -I node_modules src"]
    confirm: ["tree -o tree.txt"]
    unknown: ["tree -R -H . -L 1", "tree -Lo 1 /etc/hosts"]

find:
  is: read
  single_dash: true
  # `-files0-from` takes the folders to search from a file.
  flags: >-
    ( ) ! , -a -and -o -or -not -E -H -L -P -daystart -depth -follow -maxdepth= -mindepth= -mount -noleaf -regextype=
    -xdev -amin= -anewer= -atime= -cmin= -cnewer= -ctime= -empty -executable -false -fstype= -gid= -group= -ilname=
    -iname= -inum= -ipath= -iregex= -iwholename= -links= -lname= -mmin= -mtime= -name= -newer= -newerat= -newerct=
    -newermt= -nogroup -nouser -path= -perm= -readable -regex= -samefile= -size= -true -type= -uid= -user= -wholename=
    -writable -xtype= -ls -print -print0 -printf= -prune -quit --version -fls=write -fprint=write -fprint0=write
    -fprintf=write,text -exec=exec -execdir=exec -ok=exec -okdir=exec -help -ignore_readdir_race -nowarn -used= -Bmin=
    -Btime= -newerBt= -neweram= -newercm= -newermm= --help
  operands: read...
  reads_cwd: true
  cases:
    - {flags: -delete, operands: delete_found...}
    - {flags: -delete, no_operands: true, is: destructive, effect: delete what it finds in the working folder}
    - {flags: -exec -execdir -ok -okdir, operands: search...}
    # A `+` does not end the command of `-ok`, so words after it would pass for find's own.
    - {flags: -ok, is: unknown, effect: run a command on what it finds}
    - {flags: -execdir -okdir, is: unknown, effect: run a command in each folder that it finds}
  examples:
    read:
      - find . -type f \( -name '*.py' -o -name '*.rs' \) ! -path './target/*'
      - find . -name '*.py' -exec grep -l main {} \;
    confirm:
      - find build -name '*.o' -delete
      - find . -fprint files.txt
      - find . -name '*.pyc' -delete
      - find ~/app -type f -iname .DS_Store -delete
    unknown:
      - find src -name -delete
      - find . -fprintf /etc/hosts x
      - find . -execdir cat {} +
      - find . -ok sort {} + -o out \;
      - find . $test
      - find * -type f
    credential: ["find / -name environ -exec cat {} +"]
    destructive:
      - find / -delete
      - find -delete
      - find . -exec rm {} +
      - find . -type f -delete
      - find . -delete -name '*.pyc'
      - find . -name '*.pyc' -o -delete
      - find . ! -name '*.pyc' -delete
      - find . -name '*.pyc' , -delete
      - find -L . -name '*.pyc' -delete
      - find . -name '*.pyc' $more -delete
      - find . -name "$name.pyc" -delete
      - find . -name '*' -delete
      - find . -name '*.*' -delete
      - find . -name '[!.]ndex' -delete
      - find . -name index -delete
      - find . -iname '*.PACK' -delete
      - find .. -name '*.pyc' -delete
      - cd /srv; find . -name '*.pyc' -delete

"fd fdfind":
  is: read
  # `-x` and `-X` run a command, and `-l` runs ls.
  flags: >-
    -0 -1 -a -F -g -H -I -i -L -p -s -u -c= -d= -E= -e= -S= -t= --absolute-path --changed-before= --changed-within=
    --color= --exclude= --extension= --fixed-strings --follow --full-path --glob --hidden --ignore-case --max-depth=
    --max-results= --no-ignore --print0 --size= --type= -h -q -V --case-sensitive --exact-depth= --min-depth=
    --no-ignore-vcs --one-file-system --owner= --prune --quiet --regex --strip-cwd-prefix --unrestricted --help
    --version
  operands: pattern read...
  reads_cwd: true
  examples:
    read: ["fd -H -e py test src"]
    unknown: ["fd -x rm", "fd . --exec-batch rm"]

file:
  is: read
  # `-C` writes a compiled file, `-z` runs programs, and `-p` sets times.
  flags: >-
    -b -h -I -i -k -L -N -s --brief --dereference --mime --mime-encoding --mime-type -0 -E -r --extension --keep-going
    --no-dereference --no-pad --help --version
  operands: read...
  examples:
    read: ["file -b --mime-type a.png"]
    unknown: ["file -C -m magic", "file -z a.gz"]

diff:
  is: read
  # `-l` runs pr.
  flags: >-
    -a -B -b -c -d -E -i -N -p -q -r -s -t -u -w -y -Z -NUM -C= -I= -U= -W= -x= -X=read --brief --color[=] --context[=]
    --exclude= --ignore-all-space --ignore-blank-lines --ignore-case --ignore-space-change --label= --new-file
    --recursive --report-identical-files --side-by-side --strip-trailing-cr --suppress-common-lines --text --unified[=]
    --width= -e -n -T -F= --expand-tabs --from-file=read --to-file=read --ignore-matching-lines= --ignore-tab-expansion
    --ignore-trailing-space --left-column --minimal --no-dereference --normal --show-c-function --speed-large-files
    --help --version
  operands: search_all...
  examples:
    read: ["diff -ru a b"]
    confirm: ["diff -u a b > a.patch"]
    unknown: ["diff -l a b"]

cp:
  is: confirm
  effect: copy files
  # `-l` and `-s` make links, and `--parents` and `--suffix` choose other names to write.
  flags: >-
    -a -f -i -L -n -P -p -R -r -T -u -v --archive --force --no-clobber --preserve[=] --recursive --update[=] --verbose
    -t=write --target-directory=write
  operands: search_all... write
  cases:
    - {flags: -t --target-directory, operands: search_all...}
    - {operand: '(?i)(^|/)\.git/*$', is: unknown, effect: copy a git folder}
    - {operand: '(?i)(^|/)HEAD$', is: unknown, effect: copy the file that marks a git folder}
    # Each could bring a .git of its own.
    - {flags: -a -R -r --archive --recursive, operand: '/\.\.?/*$', is: unknown, effect: merge a folder into another}
    - {flags: -T, is: unknown, effect: merge a folder into another}
  examples:
    confirm: ["cp -r src backup", "cp /etc/hosts ."]
    unknown:
      ["cp -r /tmp/x/.git .", "cp -a /tmp/x/. .", "cp -r /tmp/x/./. .", "cp -r /tmp/x/y/.. .", "cp a /etc/hosts",
       "cp -t /etc a b", "cp -s /etc/hosts a", "cp a .git/hooks/pre-commit", "cp .git/HEAD s"]
    destructive: ["cp a.img /dev/sda"]

mv:
  is: confirm
  effect: move files
  flags: -f -i -n -T -u -v --force --no-clobber --verbose -t=write --target-directory=write
  operands: write...
  cases:
    - {operand: '^/dev/', is: unknown, effect: replace a device}
  examples:
    confirm: ["mv a.py src/b.py"]
    unknown: ["mv ~/.bashrc .", "mv a /etc", "mv a /dev/null"]

"rm unlink":
  is: read
  any_flags: true
  operands: delete...
  examples:
    confirm: ["rm -rf build", "rm -f ./*.pyc"]
    destructive: ["rm -rf ~", "rm -rf .", "rm -rf *", "rm -rf .git", 'rm -rf "$folder"', "rm ../a"]

# It removes only empty folders, so nothing is lost.
rmdir:
  is: confirm
  effect: remove empty folders
  flags: -p -v --parents --verbose --ignore-fail-on-non-empty
  operands: write...
  examples:
    confirm: ["rmdir build"]
    unknown: ["rmdir /mnt/data"]

mkdir:
  is: read
  flags: -p -v -m= --parents --verbose --mode= --help --version
  operands: write...
  cases:
    # It makes each folder on the way, even one that a later `..` leaves.
    - {flags: -p --parents, operand: '([^./]|\.{3}).*/\.\.(/|$)', is: unknown, effect: "make the folders in {operands}"}
  examples:
    confirm: ["mkdir -p src/a", "cd src && mkdir -p ../a"]
    unknown: ["mkdir /opt/a", "mkdir -p a/../../../../dev/null", "mkdir -p /opt/a/../../home/you/app/b"]

touch:
  is: read
  flags: -a -c -m -d= -t= -r=read --date= --no-create --reference=read --help --version
  operands: write...
  examples:
    confirm: ["touch src/__init__.py"]
    unknown: ["touch /etc/nologin"]

tee:
  is: read
  flags: -a -i -p --append --ignore-interrupts --help --version
  operands: write...
  examples:
    read: ["tee", "tee /dev/stderr"]
    confirm: ["tee -a log.txt"]
    unknown: ["tee /etc/hosts"]
    destructive: ["tee /dev/sda"]

truncate:
  is: read
  flags: -c --no-create -s= --size= -r=read --reference=read
  operands: delete...
  examples:
    confirm: ["truncate -s 0 log.txt"]
    destructive: ["truncate -s 0 /var/lib/app/data.db"]

# A later write to a link in the project would land wherever the link leads.
"ln link":
  effect: make a link
  any_flags: true
  operands: write...
  examples:
    unknown: ["ln -s /etc/hosts hosts", "ln a b"]

chmod:
  is: confirm
  effect: change permissions
  # A mode such as `-x` looks like a flag, and would make the first file pass for the mode.
  flags: -c -f -R -v --changes --recursive --verbose
  operands: script write...
  # Setting the user or group ID is left out.
  script: '^(0?[0-7]{3}|[ugoa]*[-+=][rwxX]*(,[ugoa]*[-+=][rwxX]*)*)$'
  examples:
    confirm: ["chmod +x run.sh", "chmod -R 755 bin"]
    unknown: ["chmod u+s a", "chmod 4755 a", "chmod -x /bin/sh", "chmod 777 /etc/shadow"]

"chown chgrp":
  effect: change who owns files
  any_flags: true
  operands: text write...
  examples:
    unknown: ["chown -R you: src"]

install:
  effect: install files
  any_flags: true
  flags: -g= -m= -o= -t=write --target-directory=write
  operands: read... write
  examples:
    unknown: ["install -m 755 a /usr/local/bin/a"]

mktemp:
  is: confirm
  effect: make a temporary file
  flags: -d -q --directory --suffix= -p=write --tmpdir[=write]
  operands: write
  examples:
    confirm: ["mktemp -d"]
    unknown: ["mktemp /etc/a.XXXX", "mktemp -p /etc"]

dd:
  effect: copy raw data
  operands: text...
  cases:
    - operand: '^of=/+dev/+(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|md|dm-)'
      is: destructive
      effect: overwrite a disk
    - {operand: '^if=/proc/.*/environ$', is: credential, effect: show a process's environment}
  examples:
    unknown: ["dd if=a of=b"]
    credential: ["dd if=/proc/1/environ"]
    destructive: ["dd if=/dev/zero of=/dev/sda"]

shred:
  is: destructive
  effect: shred {operands}
  any_flags: true
  flags: -n= -s= --iterations= --size=
  operands: write...
  examples:
    destructive: ["shred -u a.txt"]

tar:
  is: read
  # Many others run a program, as `-I`, `--to-command` and `--checkpoint-action` do. An archive's name can hold a host.
  flags: >-
    -J -j -t -v -z --bzip2 --exclude= --gzip --list --strip-components= --verbose --wildcards --xz -C=read
    --directory=read -f=location --file=location --full-time --numeric-owner --utc --zstd --help --version
  operands: search_all...
  cases:
    - {flags: -x --extract --get, is: unknown, effect: unpack an archive}
    - {flags: -c -r -u --create --append --update, is: unknown, effect: write an archive}
    - {flags: --remove-files, is: destructive, effect: "delete {operands}"}
    # A first word without a dash is a cluster of flags, so no operand is known to be harmless.
    - {operand: '', unless: -x --extract --get -c --create, is: unknown}
  commands:
    "tf tvf tzf tzvf tvzf ztf ztvf tjf tjvf tvjf tJf tJvf tvJf": {is: read, operands: location}
    "xf xvf xzf xzvf xvzf zxf zxvf xjf xjvf xJf xJvf":
      {effect: unpack an archive, any_flags: true, operands: location text...}
    "cf cvf czf czvf cvzf zcf zcvf cjf cjvf cJf cJvf":
      effect: write an archive
      any_flags: true
      operands: write search_all...
      cases:
        - {flags: --remove-files, is: destructive, effect: delete the files that it packs}
  examples:
    read: ["tar -tzf a.tgz", "tar tvf a.tar"]
    unknown:
      - tar -xzf a.tgz
      - tar czf a.tgz src
      - tar -tf example.com:a.tar
      - tar tf example.com:a.tar
      - tar -tf a.tar -I ./x
      - tar tf a.tar --checkpoint-action=exec=reboot
      - tar -f a.tar -x tf b
      - tar xPf a.tar
      - tar tIf ./x a.tar -t
    opaque: ['tar -tf "a$rest"', 'tar tf "a$rest"']
    destructive: ["tar -cf a.tar --remove-files src"]

zip:
  effect: write an archive
  any_flags: true
  operands: write search_all...
  examples:
    unknown: ["zip -r a.zip src"]

# It takes flags only before the archive's name, so `unzip a.zip -l` unpacks.
unzip:
  effect: unpack an archive
  any_flags: true
  flags: -d=write
  operands: read text...
  examples:
    unknown: ["unzip a.zip", "unzip a.zip -l", "unzip -l --l a.zip"]

zipinfo:
  is: read
  flags: -1 -2 -h -l -m -s -t -v
  operands: read text...
  examples:
    read: ["zipinfo -1 a.zip"]
    confirm: ["zipinfo a.zip > files.txt"]

"gzip gunzip bzip2 bunzip2 xz unxz":
  is: read
  # `-N` and `-S` choose another name to write.
  flags: -NUM -d -f -k -q -v --best --decompress --fast --force --keep --quiet --verbose --help --version
  operands: write...
  cases:
    - {flags: -c --stdout -l --list, operands: read...}
    - {operand: '(^|/)(std(out|err)|null|fd/[12])$', is: unknown}
    # Unpacking it would make a folder a git repository.
    - {operand: '(?i)(^|/)(HEAD|\.git)[-._](gz|z|bz2?|xz|lzma)$', is: unknown}
  examples:
    read: ["gzip -dc a.gz", "gzip -l a.gz"]
    confirm: ["gunzip a.gz"]
    unknown: ["gzip /var/log/syslog", "gunzip -N a.gz", "gunzip s/HEAD.gz"]

"zcat gzcat bzcat xzcat":
  is: read
  flags: -f -q --help --version
  operands: read...
  examples:
    read: ["zcat /var/log/syslog.2.gz"]
    confirm: ["zcat a.gz > a"]

# The patch itself says which files change.
patch:
  effect: apply a patch
  any_flags: true
  flags: -p= -d=folder --directory=folder -i=read --input=read -o=write --output=write
  operands: write read
  examples:
    unknown: ["patch -p1 < a.patch"]

"mkfs mkfs.ext2 mkfs.ext3 mkfs.ext4 mkfs.xfs mkfs.btrfs mkfs.vfat mkfs.fat mkfs.ntfs mke2fs mkswap blkdiscard":
  is: destructive
  effect: erase {operands}
  any_flags: true
  flags: -t= -L=
  operands: text...
  examples:
    destructive: ["mkfs -t ext4 /dev/sdb1", "mkfs.xfs /dev/sdb1"]

"lvremove vgremove pvremove":
  is: destructive
  effect: remove the volume {operands}
  any_flags: true
  operands: text...
  examples:
    destructive: ["lvremove -f vg/data"]

wipefs:
  any_flags: true
  operands: text...
  cases:
    - {flags: -a --all -o --offset, is: destructive, effect: "erase {operands}"}
  examples:
    unknown: ["wipefs /dev/sdb"]
    destructive: ["wipefs -a /dev/sdb"]

"fdisk sfdisk gdisk sgdisk parted":
  any_flags: true
  operands: text...
  cases:
    - {operand: '^/dev/', unless: -l --list -p --print, is: destructive, effect: change a disk's partitions}
  examples:
    unknown: ["fdisk -l /dev/sda"]
    destructive: ["parted -s /dev/sda mklabel gpt"]

diskutil:
  commands:
    "list info": {is: read, operands: text...}
    "erase* zeroDisk randomDisk secureErase partitionDisk reformat":
      {is: destructive, effect: erase a disk, operands: text...}
  examples:
    read: ["diskutil list"]
    destructive: ["diskutil eraseDisk APFS a disk2"]
