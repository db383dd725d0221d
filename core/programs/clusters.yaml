# Kubernetes, containers and infrastructure as code. docs/programs.md explains the format.
#
# A read here asks the server that the program is already set up for, as the user that it is set up with. It may refresh
# the program's own cache. `&name` marks a part that `*name` repeats further down.

"kubectl oc":
  is: read
  flags_take_true: true
  inherit: true
  # Left out: `-v`, which logs whole requests and answers. `oc` has verbs of its own, which are marked below.
  flags: >-
    -n= --namespace= --request-timeout= -h --help --match-server-version --warnings-as-errors --disable-compression
    --as= --as-group= --as-uid= --token= --user= --username= --password= --client-certificate=read --client-key=read
    -s=server --server=server --cluster= --context= --kubeconfig=read --kuberc=read --certificate-authority=read
    --tls-server-name= --profile= --profile-output=write --cache-dir=write
  cases:
    - flags: --as --as-group --as-uid --token --user --username --password --client-certificate --client-key
      is: unknown
      effect: run {command} as another user[ {--as --user --username}]
    # A context names a cluster and a user, so `--context` does what `--cluster` and `--user` do together.
    - {flags: --context, is: unknown, effect: 'run {command} in context {--context}'}
    - flags: -s --server --cluster --kubeconfig --certificate-authority --tls-server-name --insecure-skip-tls-verify
      is: unknown
      effect: run {command} on another server[ {--cluster --kubeconfig}]
    # These write files, or bring in aliases and default flags.
    - {flags: --profile --profile-output --cache-dir --kuberc, is: unknown}
  commands:
    # Config maps and pods are reads, though people do put passwords in them.
    "get describe":
      is: read
      flags: >-
        -A --all-namespaces -l= --selector= --field-selector= -L= --label-columns= -o= --output= --template= --sort-by=
        --no-headers --show-kind --show-labels --show-managed-fields --show-events[=] --ignore-not-found[=] -w --watch
        --watch-only --output-watch-events --chunk-size= --subresource= -R --recursive --raw=
        -f=location --filename=location -k=location --kustomize=location --allow-missing-template-keys[=]
        --server-print[=]
      operands: text...
      cases:
        - &secrets
          operand: '(?i)(^|,)\s*(secret|(user)?oauth(access|authorize)token|oauthclient)s?\s*($|[,./])'
          is: credential
          effect: show {operands}[ in {-n --namespace}]
        - {flags: -f --filename -k --kustomize, is: credential, effect: 'show what a file names, which may be secrets'}
        - {flags: --raw, is: unknown, effect: 'call the API at {--raw}'}
        # A path can be percent-encoded.
        - {flags: --raw, value: '(?i)secret|token|%', is: credential, effect: 'call the API at {--raw}'}
        - {flags: --subresource, value_unless: '^(status|scale|resize)$', is: unknown}
        # `-o go-template-file=PATH` and its like print any local file.
        - &template_file {flags: -o --output, value: '(?i)^[^=]*=?[a-z-]*file(=|$)', is: unknown}
    logs:
      is: read
      flags: >-
        -c= --container= -f --follow -p --previous -l= --selector= --since= --since-time= --tail= --timestamps[=]
        --all-containers[=] --all-pods[=] --prefix[=] --ignore-errors --limit-bytes= --max-log-requests=
        --pod-running-timeout=
      operands: text...
    top:
      is: read
      commands:
        "pod pods po node nodes no":
          is: read
          flags: >-
            -A --all-namespaces -l= --selector= --field-selector= --containers --no-headers --sort-by= --sum
            --show-capacity --show-swap
          operands: text...
    events:
      is: read
      flags: -A --all-namespaces --for= --types= -w --watch --no-headers -o= --output=
      cases: [*template_file]
    explain: {is: read, flags: '--api-version= --recursive[=] -o= --output=', operands: text}
    "api-resources api-versions":
      is: read
      flags: --api-group= --categories= --namespaced[=] --verbs= --sort-by= --no-headers --cached -o= --output=
      cases: [*template_file]
    version: {is: read, flags: '--client[=] --short -o= --output='}
    wait:
      is: read
      flags: --for= --timeout= --all -A --all-namespaces -l= --selector= --field-selector=
      operands: text...
      cases: [*secrets]
    cluster-info:
      is: read
      commands:
        # It prints every pod's definition and logs, or writes them to a folder.
        dump: {flags: -A --all-namespaces --namespaces= -o= --output= --output-directory=write}
    auth:
      is: read
      commands:
        can-i: {is: read, flags: -A --all-namespaces --list --no-headers -q --quiet --subresource=, operands: text...}
        whoami: {is: read}
        reconcile: {any_flags: true, operands: text..., effect: change roles and their bindings}
    config:
      is: read
      commands:
        "current-context get-clusters get-users": {is: read}
        get-contexts: {is: read, flags: -o= --output= --no-headers, operands: text...}
        # It masks tokens and keys, but not the settings of an `exec` or `auth-provider` plugin.
        view:
          is: read
          flags: --minify -o= --output= --raw[=] --flatten[=]
          cases:
            - {flags: --raw --flatten, is: credential, effect: show the credentials in the kubeconfig}
            - *template_file
        # These decide whom later reads act as, and which plugin they run.
        "use-context use set set-* unset rename-context":
          {any_flags: true, operands: text..., effect: change the kubeconfig}
        "delete-*": {is: destructive, operands: text..., effect: 'delete {operands} from the kubeconfig'}
    rollout:
      is: read
      commands:
        "status history":
          is: read
          flags: --revision= -l= --selector= --timeout= -w --watch[=] -o= --output=
          operands: text...
          cases: [*template_file, *secrets]
        "restart pause resume undo":
          help: -h --help
          is: confirm
          effect: run {command} {operands}[ in {-n --namespace}]
          flags: -l= --selector= --to-revision=
          operands: text...
    scale:
      help: -h --help
      is: confirm
      effect: scale {operands}[ in {-n --namespace}]
      flags: --replicas= --current-replicas= --resource-version= --timeout= -l= --selector= --dry-run[=]
      operands: text...
    # With `-o`, each of these prints the object, and an annotation can hold a copy of it.
    "label annotate":
      help: -h --help
      is: confirm
      effect: run {command} {operands}[ in {-n --namespace}]
      flags: --overwrite[=] -l= --selector= --field-selector= --resource-version= --dry-run[=]
      operands: text...
      cases: [*secrets]
    "cordon uncordon":
      {is: confirm, effect: 'run {command} {operands}', flags: '-l= --selector= --dry-run[=]', operands: text...}
    # What these do depends on the objects, which can run any image or grant any role.
    "patch edit expose autoscale taint run":
      help: -h --help
      effect: run {command} {operands}[ in {-n --namespace}]
      any_flags: true
      flags: -p= --patch= --type= -o= --output= --image=
      operands: text...
      cases: [*secrets]
    set:
      commands:
        "*":
          effect: run {command} {operands}[ in {-n --namespace}]
          any_flags: true
          operands: text...
          cases:
            - {flags: --resolve, is: credential, effect: 'show the environment of {operands}'}
    create:
      help: -h --help
      any_flags: true
      flags: &manifests -f=location --filename=location -k=location --kustomize=location -o= --output=
      commands:
        token: {is: credential, effect: 'create a token for {operands}', any_flags: true, operands: text...}
        "*": {effect: 'run {command} {operands}[ in {-n --namespace}]', any_flags: true, operands: text...}
    # `diff` sends the objects for a dry run, and starts another program.
    "apply replace diff":
      help: -h --help
      effect: run {command}[ {-f --filename -k --kustomize}][ in {-n --namespace}]
      any_flags: true
      flags: *manifests
      operands: text...
      cases:
        - {flags: --prune, is: destructive, effect: 'delete objects that are not in the files[ in {-n --namespace}]'}
        - {flags: --force, is: destructive, effect: 'delete objects and create them again[ in {-n --namespace}]'}
        - *secrets
    # One of these cases always applies. They differ only in their words.
    delete:
      help: -h --help
      any_flags: true
      flags: >-
        -f=location --filename=location -k=location --kustomize=location -l= --selector= --field-selector= -o= --output=
        --grace-period= --timeout= --raw=
      operands: text...
      cases:
        - unless: --all -f --filename -k --kustomize --raw
          is: destructive
          effect: delete {operands}[ matching {-l --selector}][ in {-n --namespace}]
        - flags: -f --filename -k --kustomize --raw
          is: destructive
          effect: delete what {-f --filename -k --kustomize --raw} names[ in {-n --namespace}]
        - {flags: --all, is: destructive, effect: 'delete all {operands}[ in {-n --namespace}]'}
        - {flags: -A --all-namespaces, is: destructive, effect: 'delete {operands} in every namespace'}
    drain:
      help: -h --help
      is: destructive
      effect: drain {operands}[ matching {-l --selector}]
      any_flags: true
      flags: -l= --selector= --pod-selector= --grace-period= --timeout=
      operands: text...
    # A container's `ls` is whatever its image holds, so the command can only make this worse. `rsh` is oc's.
    "exec rsh":
      effect: run a command in a pod[ in {-n --namespace}]
      flags: -c= --container= -i --stdin[=] -t --tty[=] -q --quiet --pod-running-timeout=
      operands: text remote_command
    # The rest are oc's. To kubectl they would be plugins, so none of them is a read.
    whoami:
      cases:
        - {flags: -t --show-token, is: credential, effect: show the user's token}
    extract: {is: credential, effect: 'copy out {operands}', any_flags: true, operands: text...}
    "sa serviceaccounts":
      commands:
        "get-token new-token create-kubeconfig": {is: credential, any_flags: true, operands: text...}
    adm:
      commands:
        "drain prune": {is: destructive, effect: 'run {command} {operands}', any_flags: true, operands: text...}
  examples:
    read:
      - kubectl get pods -A -o wide
      - kubectl -n web get deploy/api -o 'jsonpath={.spec.replicas}'
      - kubectl get secretproviderclasses
      - kubectl describe pod secret-rotator
      - kubectl logs -f api -c app --tail=100
      - kubectl top pods --sort-by cpu
      - kubectl auth can-i delete secrets
      - kubectl rollout status deploy/api
      - kubectl config view --minify
      - oc get routes
    confirm:
      - kubectl scale deploy/api --replicas 3
      - kubectl rollout restart deploy/api -n web
      - kubectl label pod api tier=web
      - kubectl cordon node-1
    unknown:
      - kubectl get pods --as admin
      - kubectl --context prod get pods
      - kubectl get pods -shttps://example.com
      - kubectl get pods --token=x
      - kubectl --kubeconfig other get pods
      - kubectl get pods --profile cpu
      - kubectl get pods --cache-dir cache
      - kubectl get pods -v 9
      - kubectl get --raw /healthz
      - kubectl get pods --subresource proxy
      - kubectl get pods -o go-template-file=/etc/shadow
      - kubectl get pods -o=templatefile --template /etc/shadow
      - kubectl get "$kind"
      - kubectl auth reconcile -f roles.yaml
      - kubectl cluster-info dump --output-directory out
      - kubectl config use-context prod
      - kubectl apply -f app.yaml
      - kubectl exec api -- ls
      - kubectl some-plugin get pods
    credential:
      - kubectl get secret db
      - kubectl get Secrets
      - kubectl get secret/db
      - kubectl get secrets.v1. db
      - kubectl get pods,secrets
      - kubectl -o yaml get secret db
      - kubectl describe secret db
      - kubectl get -f app.yaml
      - kubectl get -k overlays/prod
      - kubectl get --raw /api/v1/%73ecrets
      - kubectl label secret db a=b --dry-run=client -o yaml
      - kubectl config view --raw
      - kubectl config view --flatten=true
      - kubectl create token default
      - oc whoami -t
    destructive:
      - kubectl delete namespace web
      - kubectl -n get delete pod api
      - kubectl delete pods --all
      - kubectl delete --raw /api/v1/namespaces/web
      - kubectl --context prod delete -f app.yaml
      - kubectl drain node-1 --ignore-daemonsets
      - kubectl replace --force -f app.yaml
      - kubectl apply --prune -l app=web -f app.yaml
      - kubectl exec -it api -c app -- rm -rf /data

helm:
  is: read
  flags_take_true: true
  inherit: true
  # Left out: `--debug`, with which several commands print a release's values.
  flags: >-
    -n= --namespace= -h --help --kube-context= --kubeconfig=read --kube-apiserver=server --kube-token= --kube-as-user=
    --kube-as-group=
  cases:
    - {flags: --kube-context, is: unknown, effect: 'run {command} in context {--kube-context}'}
    - flags: --kubeconfig --kube-apiserver --kube-token --kube-as-user --kube-as-group
      is: unknown
      effect: run {command} as another user or on another server
  commands:
    version: {is: read, flags: --short --template=}
    "list ls":
      is: read
      flags: >-
        -A --all-namespaces -a --all -q --short -d --date -r --reverse --deployed --failed --pending --superseded
        --uninstalled --uninstalling -f= --filter= -l= --selector= -m= --max= --offset= --no-headers -o= --output=
        --time-format=
    "history hist": {is: read, flags: --max= -o= --output=, operands: text}
    status:
      is: read
      flags: --revision= --show-desc --show-resources -o= --output=
      operands: text
      cases:
        # As JSON or YAML it holds the values and the manifest.
        - {flags: -o --output, value_unless: '^table$', is: credential, effect: 'show the values of {operands}'}
        - {flags: --debug, is: credential, effect: 'show the values of {operands}'}
    get:
      is: read
      commands:
        metadata: {is: read, flags: --revision= -o= --output=, operands: text}
        "values manifest all hooks notes":
          is: credential
          effect: show what release {operands} holds, which may be secrets
          any_flags: true
          flags: --revision= -o= --output=
          operands: text...
    env: {is: credential, effect: "show helm's settings, which may hold a token", operands: text}
    "repo plugin":
      commands:
        "list ls": {is: read, flags: -o= --output=}
    # Left out: `search hub`, `show` and `pull`, which talk to other servers.
    search:
      commands:
        repo: {is: read, flags: -l --versions -r --regexp --devel --version= -o= --output=, operands: text...}
    # A chart can come from any server, and its hooks run any image. `--post-renderer` runs a local program.
    "install upgrade rollback template lint test":
      help: -h --help
      effect: run {command} {operands}[ in {-n --namespace}]
      any_flags: true
      flags: >-
        -f=location --values=location --set= --set-string= --set-json= --set-file= --version= --timeout= --repo=server
        --output-dir=write --post-renderer=command
      operands: text...
      cases:
        - {flags: --force --force-replace, is: destructive, effect: 'replace the objects of {operands}'}
    "uninstall un delete del":
      help: -h --help
      is: destructive
      effect: uninstall release {operands}[ in {-n --namespace}]
      any_flags: true
      flags: --timeout= --cascade= --description=
      operands: text...
  examples:
    read: ["helm list -A", "helm -n web status api", "helm history api", "helm search repo nginx"]
    unknown:
      - helm list --kube-context prod
      - helm upgrade --install api ./chart
      - helm template ./chart --post-renderer ./patch.sh
      - helm search hub nginx
    credential: ["helm get values api", "helm get manifest api", "helm get all api", "helm status api -o json"]
    destructive: ["helm uninstall api", "helm -n list del api", "helm upgrade api ./chart --force"]

"docker podman":
  is: read
  flags_take_true: true
  flags: >-
    -v --version --help -H= --host= -c= --context= --config=read --url= --connection= -l= --log-level= --tlscacert=read
    --tlscert=read --tlskey=read
  cases:
    - flags: -H --host -c --context --config --url --connection -r --remote --tlscacert --tlscert --tlskey
      is: unknown
      effect: run {command} on another server[ {-H --host -c --context --url --connection}]
  commands:
    "version info": &format_only {is: read, flags: -f= --format= --help}
    ps: &list
      is: read
      flags: -a --all -q --quiet -f= --filter= --format= --no-trunc -n= --last= -l --latest -s --size --help
    images: &images
      is: read
      flags: -a --all -q --quiet -f= --filter= --format= --no-trunc --digests --tree --help
      operands: text
    logs: &logs
      is: read
      flags: -f --follow -n= --tail= --since= --until= -t --timestamps --help
      operands: text...
      # To podman `-n` takes no value, so the next word could be a flag.
      cases: &tail [{flags: -n, value_unless: '^([0-9]+|all)$', is: unknown}]
    stats: &stats {is: read, flags: -a --all --no-stream --no-trunc --format= --help, operands: text...}
    events: {is: read, flags: -f= --filter= --format= --since= --until=}
    # Later words of `top` go to `ps` on the host, which can show environments.
    top: &top {is: read, operands: text}
    "port diff": &plain {is: read, operands: text...}
    "inspect history": &inspect
      is: credential
      effect: show the environment or build arguments of {operands}
      any_flags: true
      flags: -f= --format= --type=
      operands: text...
    "start stop restart pause unpause": &stop
      help: --help
      is: confirm
      effect: run {command} {operands}
      flags: -t= --time= --timeout=
      operands: text...
    tag: &tag {is: confirm, effect: 'tag image {operands}', operands: text text}
    # A container can mount the host, and its `ls` is whatever its image holds. The command can only make this worse.
    "run create": &run
      help: --help
      effect: start a container
      any_flags: true
      flags: >-
        -e= --env= --env-file=read -v= --volume= --volumes-from= --mount= --tmpfs= -p= --publish= --expose= --name= -w=
        --workdir= -u= --user= --network= --net= --entrypoint= --platform= --pull= --restart= -m= --memory= --cpus=
        --gpus= -l= --label= -h= --hostname= --add-host= --dns= --cap-add= --cap-drop= --device= --security-opt= --pid=
        --ipc= --userns= --shm-size= --ulimit= --log-driver= --log-opt= --link= --runtime= --group-add=
        --sysctl= --stop-signal= --stop-timeout= --health-cmd= --cidfile=write --cgroupns= --ip= --pod=
      operands: text remote_command
    exec: &exec
      help: --help
      effect: run a command in a container
      any_flags: true
      flags: -e= --env= --env-file=read -u= --user= -w= --workdir= --detach-keys= --index=
      operands: text remote_command
    rm: &remove
      {help: --help, is: destructive, effect: 'delete container {operands}', any_flags: true, operands: text...}
    rmi: &remove_image
      {help: --help, is: destructive, effect: 'delete image {operands}', any_flags: true, operands: text...}
    # Others may have pulled it before it can be taken back.
    push: &push {help: --help, is: destructive, effect: 'publish image {operands}', any_flags: true, operands: text...}
    build: &build
      any_flags: true
      operands: text...
      cases:
        - {flags: --push, is: destructive, effect: build and publish an image}
    container:
      commands:
        "ls list ps": *list
        logs: *logs
        stats: *stats
        top: *top
        "port diff": *plain
        inspect: *inspect
        "start stop restart pause unpause": *stop
        "run create": *run
        exec: *exec
        "rm remove": *remove
        prune: &prune {help: --help, is: destructive, effect: 'delete what {command} finds unused', any_flags: true}
    image:
      commands:
        "ls list": *images
        "inspect history": *inspect
        tag: *tag
        build: *build
        push: *push
        "rm remove": *remove_image
        prune: *prune
    volume:
      commands:
        "ls list": &names {is: read, flags: -q --quiet -f= --filter= --format= --no-trunc}
        # A volume's options can hold the password of a network share.
        inspect: {is: credential, effect: 'show the options of volume {operands}', any_flags: true, operands: text...}
        "rm remove":
          {help: --help, is: destructive, effect: 'delete volume {operands}', any_flags: true, operands: text...}
        prune: *prune
    network:
      commands:
        "ls list": *names
        inspect: {is: read, flags: -f= --format= -v --verbose, operands: text...}
        "rm remove": &remove_any
          {is: destructive, effect: 'run {command} {operands}', any_flags: true, operands: text...}
        prune: *prune
    system:
      commands:
        df: {is: read, flags: -v --verbose --format=}
        info: *format_only
        prune: *prune
        reset: *remove_any
    context:
      commands:
        "ls list show": {is: read, flags: -q --quiet --format=}
    "builder buildx":
      commands: {build: *build, prune: *prune, rm: *remove_any}
    "service stack secret config node pod":
      commands: {"rm remove down": *remove_any, prune: *prune, inspect: *inspect}
    swarm:
      commands:
        "join-token unlock-key": {is: credential, any_flags: true, operands: text...}
        leave: *remove_any
    compose:
      flags: -f=read --file=read -p= --project-name= --profile= --env-file=read --project-directory= --ansi=
      cases:
        # A file can also be named by the address of a registry or a git repository.
        - {flags: -f --file, value: '[:@#]|^github\.com/|^-$', is: unknown}
        - {flags: --env-file --project-directory, is: unknown}
      commands: &compose_commands
        version: {is: read, flags: --short}
        "ps ls images top":
          is: read
          flags: -a --all -q --quiet --services --status= --filter= --format= --no-trunc
          operands: text...
        logs:
          is: read
          flags: -f --follow -n= --tail= --since= --until= -t --timestamps --no-color --no-log-prefix
          operands: text...
          cases: *tail
        "config convert":
          is: credential
          effect: show the services with their environments
          any_flags: true
          flags: -o=write --output=write
          operands: text...
        # Left out: `start`, `stop` and `restart`, which run the file's hooks.
        "pause unpause": *stop
        run: *run
        exec: *exec
        build: *build
        push: *push
        rm: *remove
        up:
          help: --help
          any_flags: true
          operands: text...
          cases:
            - {flags: -V --renew-anon-volumes, is: destructive, effect: start the services with empty volumes}
        down:
          help: --help
          is: destructive
          effect: delete the services' containers
          any_flags: true
          operands: text...
          cases:
            - {flags: -v --volumes, is: destructive, effect: delete the services' volumes}
  examples:
    read:
      - docker ps -a --format '{{.Names}}'
      - docker image ls
      - docker logs --tail 50 web
      - podman images
      - docker compose -f dev.yaml logs -f web
    confirm: ["docker restart web", "docker compose pause"]
    unknown:
      - docker -H tcp://example.com ps
      - docker --context prod container ls
      - podman --remote ps
      - podman logs -n --url=tcp://example.com web
      - docker top web axe
      - docker run --rm alpine ls
      - docker exec web ls
      - docker build .
      - docker compose up -d
      - docker compose -f oci://example.com/app ps
    credential: ["docker inspect web", "docker image history app", "docker compose config"]
    destructive:
      - docker rm -f web
      - docker -H ps rm web
      - docker system prune -af
      - docker volume rm data
      - docker push example.com/app
      - docker buildx build --push .
      - docker run --rm -v /:/host alpine rm -rf /host
      - docker exec -u root web sh -c 'rm -rf /data'
      - docker compose down -v

docker-compose:
  flags: -f=read --file=read -p= --project-name= --profile= --env-file=read --project-directory= --ansi=
  cases:
    - {flags: -f --file, value: '[:@#]|^github\.com/|^-$', is: unknown}
    - {flags: --env-file --project-directory, is: unknown}
  commands: *compose_commands
  examples:
    read: ["docker-compose ps"]
    unknown: ["docker-compose -H tcp://example.com ps"]
    destructive: ["docker-compose down"]

"terraform tofu":
  is: read
  single_dash: true
  flags: -chdir=folder -version -v -help -h
  commands:
    version: {is: read, flags: -json}
    fmt:
      is: read
      flags: -recursive -no-color -list[=]
      # So `fmt main.tf -check` rewrites the file.
      flags_first: true
      operands: write...
      reads_cwd: true
      cases:
        # It then rewrites the working folder, wherever that is.
        - {unless: -check, no_operands: true, is: unknown}
        - {flags: -check, operands: read...}
    # Each of these downloads or starts providers, which are programs, and a plan runs `external` data sources.
    "init validate plan refresh import providers graph test get taint untaint":
      {any_flags: true, flags: -out=write, operands: text...}
    # The state holds every password that a resource was given or made.
    "output show console": &state
      {is: credential, effect: 'show the state, which may hold secrets', any_flags: true, operands: text...}
    state:
      commands:
        list: {is: read, flags: -id=, operands: text...}
        "pull show": *state
        "rm push": &overwrite
          {is: destructive, effect: 'run {command} {operands}', any_flags: true, operands: text...}
    workspace:
      commands:
        "list show": {is: read}
        delete: *overwrite
    force-unlock: *overwrite
    # Any plan may replace or delete a resource.
    apply: {is: destructive, effect: apply changes to infrastructure, any_flags: true, operands: text...}
    destroy: {is: destructive, effect: destroy infrastructure, any_flags: true, operands: text...}
  examples:
    read: ["terraform version", "terraform fmt -check -recursive infra", "tofu -chdir=infra state list"]
    confirm: ["terraform fmt main.tf", "terraform fmt main.tf -check"]
    unknown: ["terraform plan", "terraform validate", "terraform init", "terraform fmt -check=false", "terraform fmt"]
    credential: ["terraform output -raw password", "terraform show -json", "tofu state pull", "tofu state show a.b"]
    destructive: ["terraform apply -auto-approve", "terraform -chdir=infra destroy", "terraform state rm a.b"]
