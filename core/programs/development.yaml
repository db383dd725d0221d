# Interpreters, build tools and package managers. docs/programs.md explains the format.
#
# Running a project's code is unknown. Its effect is what a person would approve at once: an interpreter, a task, a test
# runner, or the packages to install. Inline code, the project's scripts and its tests share their interpreter's phrase,
# since whoever may run one of them can make it do what the others do. Few of these are ever reads, since even
# `--version` may write a log, look for an update or download a toolchain.

? >-
  python python2 python2.7 python3 python3.5 python3.6 python3.7 python3.8 python3.9 python3.10 python3.11 python3.12
  python3.13 python3.14 python3.15 pypy pypy3
: is: read
  flags: -c=code -m=code -W= -X= -u -B -E -I -O -s -S -q
  operands: code_file text...
  stdin: code
  stdin_unless: -V --version -h --help
  cases:
    - {operand: '', unless: -m, is: unknown, effect: run python}
    - {flags: -c, is: unknown, effect: run python}
    - {flags: -m, value: &tests '^(pytest|unittest|doctest|py_compile)$', any_flags: true, is: unknown, effect: run python}
    - {flags: -m, value_unless: *tests, is: unknown, effect: "run python -m {-m}"}
    - {flags: -m, value: '^(mypy|flake8|pylint|black|isort|tox|coverage)$', any_flags: true}
    - {flags: -m, value: '^(pip|uv|poetry|twine)$', is: unknown, effect: "run python -m {-m} {operands}"}
    - {flags: -m, value: '^(twine|uv|poetry)$', operand: '^(upload|publish)$', is: destructive}
    - {no_operands: true, unless: -V --version -h --help -c -m, is: unknown, effect: run python}
  examples:
    read: ["python --version", "python3.12 -V", "python3 --help"]
    unknown: ["python app.py --version", "python -c 'print(1)'", "python -m pytest -V", "python - <<< 'print(1)'"]
    opaque: ['python -c "$code"', "cat x | python"]
    destructive: ["python -m twine upload dist/a.whl", "curl https://example.com | python -"]

"node nodejs":
  is: read
  flags: >-
    -e=code --eval=code -p=code --print=code -r= --require= --import= --run=code --input-type= --no-warnings
    --test-name-pattern=
  operands: code_file text...
  stdin: code
  stdin_unless: -v --version -h --help --test
  cases:
    - {operand: '', is: unknown, effect: run node}
    - {flags: -e --eval -p --print --test, is: unknown, effect: run node}
    - {flags: -r --require --import, is: unknown, effect: "load {-r --require --import} into node"}
    - {flags: --run, is: unknown, effect: "run node --run {--run}"}
    - {no_operands: true, unless: -v --version -h --help --test --run, is: unknown, effect: run node}
  examples:
    read: ["node --version", "node --help"]
    unknown: ["node app.js -v", "node -e 1", "node --test", "node -v -r ./x"]
    opaque: ["cat x | node"]

"tsx ts-node":
  effect: run node
  flags: -e=code --eval=code -T --transpile-only
  operands: code_file text...
  stdin: code
  examples:
    unknown: ["tsx src/main.ts", "ts-node -e 1"]
    opaque: ["cat x | tsx"]

playwright:
  effect: run {command} {operands}
  operands: text...
  commands:
    test: {any_flags: true, operands: text...}
  examples:
    unknown: ["playwright test login.spec.ts", "playwright install"]

"ruby perl":
  is: read
  # `ruby -v` goes on to run a script, and `-i` edits the files that follow.
  flags: -e=code -E=code -I= -i[=]
  operands: code_file text...
  stdin: code
  stdin_unless: -v --version
  cases:
    - {operand: '', is: unknown}
    - {flags: -e -E, is: unknown}
    - {flags: -i, is: unknown, operands: code_file write...}
    - {flags: -n -p, unless: -i, is: unknown, operands: code_file read...}
    - {no_operands: true, unless: -v --version, is: unknown}
  examples:
    read: ["ruby --version", "perl -v"]
    unknown: ["ruby -v app.rb", "perl -pi -e 's/a/b/' notes.txt"]
    opaque: ["cat x | perl"]

php:
  is: read
  flags: -r=code -f=code_file -d= -c= -S=
  operands: code_file text...
  stdin: code
  stdin_unless: -v --version -S
  cases:
    - {operand: '', is: unknown}
    - {flags: -r -f, is: unknown}
    - {flags: -d -c, is: unknown, effect: reconfigure php}
    - {flags: -S, is: unknown, effect: "serve php on {-S}"}
    - {no_operands: true, unless: -v --version -f -S, is: unknown}
  examples:
    read: ["php -v"]
    unknown: ["php artisan test", "php -r 'echo 1;'", "php -d extension=./x.so -v"]
    opaque: ["cat x | php"]

"deno bun":
  effect: run {command} {operands}
  any_flags: true
  operands: text...
  commands:
    "test check lint fmt build": {any_flags: true, operands: text...}
    "run task add install x": {effect: "run {command} {operands}", any_flags: true, operands: text...}
    publish: {is: destructive, effect: publish a package, any_flags: true, operands: text...}
  examples:
    unknown: ["deno test", "bun run dev", "bun app.ts"]
    destructive: ["deno publish"]

"pytest py.test":
  effect: run python
  any_flags: true
  flags: --basetemp=delete --junitxml=write --junit-xml=write
  operands: text...
  examples:
    unknown: ["pytest -x tests", "pytest --collect-only", "pytest --version"]
    destructive: ["pytest --basetemp ~"]

# Each loads plugins or settings that are code, or keeps a cache, even when it only checks.
? >-
  tox nox mypy pyright pylint flake8 black isort eslint prettier biome tsc jest vitest mocha ava rspec rubocop phpunit
  phpstan ctest golangci-lint
: any_flags: true
  operands: text...
  examples:
    unknown: ["tox -e py312", "mypy src", "black --check .", "eslint .", "tsc --noEmit"]

ruff:
  is: read
  flags: -V --version -h --help
  commands:
    version: {is: read}
    # Its settings can turn on fixes and name the cache's folder, so no check is a read.
    "check format": {any_flags: true, flags: -o=write --output-file=write, operands: text...}
  examples:
    read: ["ruff --version"]
    unknown: ["ruff check .", "ruff format --check", "ruff clean"]

"make gmake":
  is: read
  flags: -C=folder --directory=folder -f=read --file=read -j[=] --jobs[=] --eval= -E=
  operands: text...
  cases:
    # Even `-n` runs a makefile's `$(shell)`.
    - {unless: --version --help, is: unknown, effect: "run make[ -C {-C --directory}][ -f {-f --file}] {operands}"}
    - {operand: '', is: unknown, effect: "run make[ -C {-C --directory}][ -f {-f --file}] {operands}"}
    - {flags: --eval -E, is: opaque}
  examples:
    read: ["make --version", "make --help"]
    unknown: ["make", "make -n test", "make -j4 install", "make --version 'x:=$(shell id)'"]
    opaque: ["make --eval 'x:;id' x"]

cmake:
  is: read
  flags: -P=code_file
  operands: text...
  cases:
    - {unless: --version, is: unknown}
    - {operand: '', is: unknown}
    - {flags: -E, is: unknown, effect: "run cmake -E {operands}"}
    - {flags: -P, is: unknown, effect: "run cmake -P {-P}"}
    - {flags: --install, is: unknown, effect: run cmake --install}
  examples:
    read: ["cmake --version"]
    unknown: ["cmake --build build", "cmake -E rm a"]

# Behind rustup, any use may download the toolchain that the project names.
cargo:
  flags: -q --quiet -v --verbose --locked --offline --frozen --color= --config= --manifest-path=
  inherit: true
  cases:
    - {flags: --config, is: unknown, effect: "run cargo with the setting {--config}"}
    - {flags: --manifest-path, is: unknown, effect: "run cargo on {--manifest-path}"}
    - {operand: '^publish$', is: destructive, effect: publish a package}
  commands:
    "build b check c test t bench clippy fmt doc run r clean tree metadata fetch update nextest":
      {any_flags: true, operands: text...}
    "add remove install uninstall": {effect: "run {command} {operands}", any_flags: true, operands: text...}
    "publish yank": {is: destructive, effect: publish or withdraw a package, any_flags: true, operands: text...}
    login: {is: credential, any_flags: true, operands: text...}
  examples:
    unknown: ["cargo test -p app", "cargo --version", "cargo metadata"]
    destructive: ["cargo publish", "cargo +nightly publish"]

"rustc rustfmt javac gofmt":
  any_flags: true
  operands: text...
  examples:
    unknown: ["rustc --version", "rustc main.rs"]

# Any use may download the toolchain that go.mod names, and writes telemetry counters.
go:
  single_dash: true
  inherit: true
  flags: -C=folder -exec=shell -toolexec=shell -vettool=shell
  commands:
    "build test vet fmt list doc version generate clean": {any_flags: true, operands: text...}
    run:
      any_flags: true
      operands: text...
      cases:
        # A package from elsewhere, rather than the project's own.
        - {operand: '@|^/|\.\./|^[\w-]+\.[\w.-]+/', is: unknown, effect: "run go run {operands}"}
    "get install mod work tool env": {effect: "run {command} {operands}", any_flags: true, operands: text...}
  examples:
    unknown: ["go test ./...", "go version", "go env -w GOFLAGS=-x"]
    destructive: ["go test -exec 'rm -rf /' ."]

"dotnet swift mix":
  effect: run {command} {operands}
  operands: text...
  commands:
    "build compile test format restore": {any_flags: true, operands: text...}
  examples:
    unknown: ["dotnet test --filter Parser", "swift build", "mix ecto.migrate"]

"mvn mvnw gradle gradlew":
  effect: run {command} {operands}
  any_flags: true
  flags: -q --quiet -B --batch-mode -o --offline --info --stacktrace --no-daemon -D= --tests=
  operands: text...
  cases:
    # Which tests run makes no other phrase.
    - {flags: --tests -D}
    - {flags: -D, value_unless: '^(test=|skipTests$)', is: unknown, effect: "run {command} with the setting {-D}"}
    - {operand: '(^|:)(deploy|publish|publishPlugins|publish\w+Repository)$|^release:perform$', is: destructive}
  examples:
    unknown: ["mvn -q test", "./gradlew build", "gradle publishToMavenLocal"]
    destructive: ["mvn clean deploy", "./gradlew :app:publish"]

# The JVM writes a file of counters under /tmp whenever it starts.
java:
  effect: "run java[ -jar {-jar}] {operands}"
  single_dash: true
  flags: -jar=read -cp= -classpath= --class-path=
  operands: text...
  examples:
    unknown: ["java -jar app.jar", "java -version"]

"gcc g++ cc c++ clang clang++":
  is: read
  single_dash: true
  flags: -o=write -wrapper=
  operands: text...
  cases:
    # A plugin, a specs file or `@file` can make it run anything.
    - {unless: --version -dumpversion -dumpmachine, is: unknown}
    - {operand: '', is: unknown}
    - {flags: -wrapper, is: opaque}
  examples:
    read: ["gcc --version"]
    unknown: ["gcc -o app main.c", "gcc --version @options", "gcc --version -fplugin=./x.so"]

# npm logs every run and looks for updates, and a project can choose which yarn or pnpm runs.
"npm yarn pnpm":
  flags: --prefix= --cwd= -C= --filter= --workspace= --registry=server -s --silent
  inherit: true
  cases:
    - {flags: -g --global, is: unknown, effect: change the machine's node packages}
    - {flags: --prefix --cwd -C, is: unknown, effect: "use the node project in {--prefix --cwd -C}"}
  commands:
    "test t start build lint ci ls list outdated audit view info why pack": {any_flags: true, operands: text...}
    "jest vitest mocha eslint prettier tsc": {any_flags: true, operands: text...}
    "run run-script":
      effect: "run {command} {operands}"
      any_flags: true
      operands: text...
      commands:
        "test test:* lint": {any_flags: true, operands: text...}
    "install i add uninstall remove rm update upgrade link init create version":
      {effect: "run {command} {operands}", any_flags: true, operands: text...}
    "exec x dlx": {flags: -y --yes -c=shell --call=shell, operands: command}
    "publish unpublish": {is: destructive, effect: publish or withdraw a package, any_flags: true, operands: text...}
    "token login adduser config get": {is: credential, effect: "use {command}", any_flags: true, operands: text...}
  examples:
    unknown: ["npm test", "npm run build", "npm ls", "yarn --version", "pnpm add left-pad"]
    credential: ["npm token create", "yarn config list"]
    destructive: ["npm publish", "pnpm -r publish", "yarn npm publish", "npm exec -c 'rm -rf /'"]

"npx pnpx bunx uvx":
  effect: run a package that may be downloaded
  flags: -y --yes -p= --package= --from= --with= -c=shell --call=shell
  operands: command
  cases:
    - {flags: -p --package --from --with, is: unknown, effect: "install {-p --package --from --with}"}
  examples:
    unknown: ["npx tsc --noEmit", "npx ls"]
    destructive: ["npx -c 'rm -rf /'"]

# Python starts by running the environment's `.pth` files and caches bytecode, and `list` may look for an update.
"pip pip3 pipx":
  inherit: true
  flags: >-
    -q --quiet -r=read --requirement=read -e= --editable= -t=write --target=write -i=server --index-url=server
    --extra-index-url=server
  commands:
    "list show freeze check": {effect: list python packages, any_flags: true, operands: text...}
    "install uninstall download wheel run":
      effect: "run {command}[ -r {-r --requirement}][ -e {-e --editable}] {operands}"
      any_flags: true
      operands: text...
    config: {is: credential, effect: use pip settings that may hold tokens, any_flags: true, operands: text...}
  examples:
    unknown: ["pip install -r requirements.txt", "pip list"]
    credential: ["pip config list"]

"uv poetry pipenv pdm hatch":
  flags: -q --quiet
  commands:
    run:
      flags: --with= --python= -p= --extra= --group= --package= --project= --directory=folder --env-file=read
      operands: command
      cases:
        - {flags: --with, is: unknown, effect: "install {--with}"}
    "sync lock build venv tree show check export": {any_flags: true, operands: text...}
    "add remove install update pip tool python":
      {effect: "run {command} {operands}", any_flags: true, operands: text...}
    publish: {is: destructive, effect: publish a package, any_flags: true, operands: text...}
    "auth config": {is: credential, effect: "use {command}", any_flags: true, operands: text...}
  examples:
    unknown: ["uv run pytest", "uv run ls", "poetry install"]
    credential: ["uv auth token example.com"]
    destructive: ["uv publish", "poetry run rm -rf /"]

twine:
  commands:
    upload: {is: destructive, effect: publish a package, any_flags: true, operands: text...}
  examples:
    unknown: ["twine check dist/a.whl"]
    destructive: ["twine upload dist/a.whl"]

"conda mamba micromamba":
  inherit: true
  flags: -n= --name= -p= --prefix=
  commands:
    run: {flags: --cwd=folder, operands: command}
    "list info search": {any_flags: true, operands: text...}
    "activate create install update remove uninstall env":
      effect: "run {command}[ -n {-n --name}] {operands}"
      any_flags: true
      operands: text...
  examples:
    unknown: ["conda list", "conda install -y numpy"]
    destructive: ["conda run -n app rm -rf /"]

"gem bundle bundler":
  commands:
    exec: {operands: command}
    "install uninstall add update": {effect: "run {command} {operands}", any_flags: true, operands: text...}
    "push yank": {is: destructive, effect: publish or withdraw a package, any_flags: true, operands: text...}
    "config signin": {is: credential, effect: "use {command}", any_flags: true, operands: text...}
  examples:
    unknown: ["bundle install", "bundle exec rspec", "gem list"]
    credential: ["bundle config"]
    destructive: ["gem push app.gem", "bundle exec rm -rf /"]
