# The clouds' own command lines, and Vault. docs/programs.md explains the format.
#
# A read here asks the cloud as the user that the program is set up with. Only the services named here have reads.
# `&name` marks a part that `*name` repeats further down, and the subcommand "*" stands for any other.

aws:
  is: read
  inherit: true
  # Left out: `--debug`, which logs signed requests, and `--cli-input-json`, which can set any parameter.
  flags: >-
    --version --region= --output= --query= --color= --no-paginate --no-cli-pager --cli-read-timeout=
    --cli-connect-timeout= --profile= --endpoint-url=server --ca-bundle=read
  cases:
    - {flags: --profile, is: unknown, effect: 'run {command} with another profile[ {--profile}]'}
    - {flags: --endpoint-url --ca-bundle --no-verify-ssl, is: unknown, effect: 'run {command} on another server'}
    # The region becomes part of the server's name.
    - {flags: --region, value_unless: '^[a-z]{2,4}(-[a-z]+)+-[0-9]+$', is: unknown}
  commands:
    ec2:
      commands:
        describe-*: &read
          is: read
          # These only pick what is shown. A value is refused where it could be a flag after an empty list, or where
          # `file://` or `https://` would have the program fetch it and send it on.
          flags: >-
            --max-items=script --max-results=script --page-size=script --starting-token=script --next-token=script
            --limit=script --filter=script --filters=script --name=script --names=script --id=script --owners=script
            --owner-ids=script --instance-id=script --instance-ids=script --instance-types=script --image-ids=script
            --group-ids=script --group-names=script --vpc-ids=script --subnet-ids=script --volume-ids=script
            --snapshot-ids=script --bucket=script --prefix=script --delimiter=script --key=script --user-name=script
            --role-name=script --group-name=script --policy-name=script --policy-arn=script --version-id=script
            --scope=script --path-prefix=script --cluster=script --clusters=script --cluster-name=script
            --nodegroup-name=script --services=script --service-name=script --tasks=script --desired-status=script
            --repository-name=script --repository-names=script --function-name=script --stack-name=script
            --stack-status-filter=script --db-instance-identifier=script --db-cluster-identifier=script
            --table-name=script --log-group-name=script --log-group-name-prefix=script --log-stream-name=script
            --log-stream-names=script --filter-pattern=script --order-by=script --start-time=script --end-time=script
            --since=script --format=script --namespace=script --metric-name=script --dimensions=script --period=script
            --statistics=script --alarm-names=script --state-value=script --hosted-zone-id=script --queue-url=script
            --load-balancer-arn=script --target-group-arn=script --auto-scaling-group-names=script --secret-id=script
            --key-id=script --topic-arn=script --resource-arn=script --certificate-arn=script
            --all-regions --only-attached --descending --follow --key-names=script --zone-names=script
            --region-names=script --route-table-ids=script --network-interface-ids=script --nat-gateway-ids=script
            --internet-gateway-ids=script --allocation-ids=script --launch-template-ids=script
            --security-group-rule-ids=script --load-balancer-arns=script --target-group-arns=script
            --listener-arn=script --db-snapshot-identifier=script --cache-cluster-id=script --alarm-name-prefix=script
            --log-stream-name-prefix=script --addon-name=script --family=script --launch-type=script --max-keys=script
            --include-all-instances --start-from-head
          operands: script...
          script_unless: '^-|://'
        # User data, which often holds passwords, and the keys of VPNs and identity providers.
        ? >-
          describe-instance-attribute describe-launch-template-versions describe-spot-instance-requests
          describe-spot-fleet-requests describe-vpn-connections describe-verified-access-trust-providers
          get-launch-template-data get-password-data
        : &credential
          {is: credential, effect: 'run {command}, which can show secrets', any_flags: true, operands: text...}
        # Their answers hold signed addresses.
        "describe-bundle-tasks describe-conversion-tasks describe-import-*": *credential
        "create-key-pair": *credential
        "start-instances reboot-instances":
          is: confirm
          effect: run {command}[ {--instance-ids}][ {operands}]
          flags: --instance-ids=script
          operands: script...
          script: '^i-[0-9a-f]+$'
        "delete-* terminate-* deregister-* release-*": &delete
          {is: destructive, effect: 'run {command} {operands}', any_flags: true, operands: text...}
        "*": {}
    s3:
      commands:
        ls: {is: read, flags: --recursive --human-readable --summarize, operands: script, script_unless: '^(file|http)'}
        "rm rb": {is: destructive, effect: 'delete {operands}', any_flags: true, operands: text...}
        presign: *credential
        "cp mv sync":
          effect: run {command} {operands}
          any_flags: true
          flags: --exclude= --include= --acl= --storage-class=
          operands: text...
          cases:
            - {flags: --delete, is: destructive, effect: 'sync {operands}, and delete what the source lacks'}
    s3api:
      commands:
        # Left out: `get-object` and `get-object-torrent`, whose last word is a file to write.
        "list-* head-bucket head-object get-bucket-* get-public-access-block get-object-acl get-object-tagging": *read
        create-session: *credential
        delete-*: *delete
        "*": {}
    sts:
      commands:
        get-caller-identity: *read
        "assume-* get-session-token get-federation-token": *credential
        "*": {}
    iam:
      commands:
        ? >-
          list-* get-user get-role get-group get-policy get-policy-version get-user-policy get-role-policy
          get-group-policy get-instance-profile get-account-summary get-account-password-policy
        : *read
        "create-access-key create-service-specific-credential reset-service-specific-credential": *credential
        delete-*: *delete
        "*": {}
    eks:
      commands: {"describe-* list-*": *read, get-token: *credential, delete-*: *delete, "*": {}}
    ecs:
      commands:
        "list-* describe-clusters describe-services describe-container-instances": *read
        # These show environments.
        "describe-task-definition describe-tasks": *credential
        "delete-* deregister-*": *delete
        "*": {}
    "ecr ecr-public":
      commands:
        "describe-* list-*": *read
        "get-login get-login-password get-authorization-token get-download-url-for-layer": *credential
        "delete-* batch-delete-*": *delete
        "*": {}
    lambda:
      commands:
        "list-aliases list-layers list-tags list-event-source-mappings get-policy get-account-settings": *read
        # These show environments.
        "get-function* list-functions list-versions-by-function": *credential
        delete-*: *delete
        "*": {}
    logs:
      commands: {"describe-* get-log-events filter-log-events tail": *read, delete-*: *delete, "*": {}}
    cloudwatch:
      commands: {"describe-* list-* get-metric-statistics": *read, delete-*: *delete, "*": {}}
    cloudformation:
      commands:
        # A parameter that is marked NoEcho is masked. Left out: `get-template` and events, which show properties.
        "list-* describe-stacks describe-stack-resource describe-stack-resources": *read
        delete-*: *delete
        "*": {}
    autoscaling:
      commands:
        describe-*: *read
        describe-launch-configurations: *credential
        "delete-* terminate-*": *delete
        "*": {}
    # Left out: `receive-message`, which hides the messages that it shows.
    "rds dynamodb elb elbv2 elasticache efs route53 sqs sns acm":
      commands:
        "describe-* list-* get-hosted-zone": *read
        "generate-db-auth-token export-certificate": *credential
        "delete-* purge-*": *delete
        "*": {}
    secretsmanager:
      commands:
        "list-* describe-secret": *read
        "get-secret-value batch-get-secret-value": *credential
        delete-*: *delete
        "*": {}
    ssm:
      commands:
        "describe-parameters describe-instance-information": *read
        "get-parameter* get-access-token": *credential
        "delete-* deregister-*": *delete
        "*": {}
    kms:
      commands:
        "list-keys list-aliases describe-key": *read
        "decrypt generate-data-key*": *credential
        "delete-* schedule-key-deletion": *delete
        "*": {}
    configure:
      commands:
        "list list-profiles": {is: read}
        "get export-credentials": *credential
        "*": {}
    "*":
      commands:
        ? >-
          get-authorization-token get-role-credentials get-credentials* get-cluster-credentials* get-open-id-token*
          get-api-key* list-api-keys describe-user-pool-client create-token initiate-auth admin-initiate-auth
          get-instance-access-details download-default-key-pair
        : *credential
        "delete-* batch-delete-* admin-delete-* terminate-* purge-* close-account": *delete
        "*": {}
  examples:
    read:
      - aws sts get-caller-identity
      - aws --region eu-west-1 ec2 describe-instances --instance-ids i-1 i-2 --output json
      - aws s3 ls s3://logs/2026/ --recursive
      - aws logs tail /app/web --since 1h
      - aws iam list-roles --query 'Roles[].RoleName'
    confirm: ["aws ec2 reboot-instances --instance-ids i-0abc"]
    unknown:
      - aws s3 ls --profile prod
      - aws s3 ls --endpoint-url https://example.com
      - aws s3 ls --endpoint https://example.com
      - aws s3 ls --region example.com/
      - aws ec2 describe-instances --instance-ids --profile=prod
      - aws ec2 describe-instances --filters file:///etc/shadow
      - aws ec2 describe-instances --instance-ids i-1 fileb://key
      - aws ec2 describe-instances --cli-input-json '{}'
      - aws s3api get-object --bucket b --key k out.txt
      - aws sqs receive-message
      - aws glue get-connections
      - aws s3 cp a.txt s3://b/
    credential:
      - aws secretsmanager get-secret-value --secret-id db
      - aws ssm get-parameters-by-path --path /
      - aws ecr get-login-password
      - aws codeartifact get-authorization-token --domain d
      - aws sts get-session-token
      - aws eks get-token --cluster-name prod
      - aws cognito-idp describe-user-pool-client
      - aws lambda get-function-configuration --function-name f
      - aws lambda list-functions
      - aws ec2 describe-instance-attribute --attribute userData
      - aws ec2 describe-vpn-connections
      - aws configure get aws_secret_access_key
    destructive:
      - aws ec2 terminate-instances --instance-ids i-1
      - aws --profile prod rds delete-db-instance --db-instance-identifier db
      - aws glue delete-table --name t
      - aws s3 rm s3://b --recursive
      - aws s3 rb s3://b
      - aws s3 sync . s3://b --delete

gcloud:
  is: read
  inherit: true
  # Left out: `--log-http`, which logs tokens, and `--flags-file`, which can hold any flag.
  flags: >-
    --version -q --quiet --project= --format= --flatten= --filter= --limit= --page-size= --sort-by= --zone= --zones=
    --region= --regions= --location= --account= --impersonate-service-account= --configuration= --access-token-file=read
  cases:
    - flags: --account --impersonate-service-account --configuration --access-token-file
      is: unknown
      effect: run {command} as another user[ {--account --impersonate-service-account}]
    # `--flags-file` is found even where a value should be.
    - flags: >-
        --project --format --flatten --filter --limit --page-size --sort-by --zone --zones --region --regions --location
      value: '^--'
      is: unknown
    # A region can become part of the server's name.
    - {flags: --region --location, value_unless: '^[a-zA-Z0-9-]+$', is: unknown}
  commands:
    version: {is: read}
    auth:
      commands:
        list: {is: read}
        "print-* describe": *credential
        application-default: {commands: {print-*: *credential}}
    config:
      commands:
        # All the settings include a proxy's password.
        "list get get-value":
          is: read
          operands: script
          script: '^(core/|compute/)?(project|account|region|zone)$'
          cases:
            - {no_operands: true, is: credential, effect: show gcloud settings that may hold a password}
        configurations:
          commands:
            list:
              is: read
              cases:
                - {flags: --format --flatten, is: credential, effect: show gcloud settings that may hold a password}
            delete: *delete
        config-helper: *credential
    "projects organizations services": &resource
      commands:
        "list describe get-iam-policy": &show {is: read, operands: script..., script_unless: '^-|://'}
        delete: *delete
        # Below here the verb can stand at any depth.
        "*": &any_group
          effect: run {command} {operands}
          any_flags: true
          operands: text...
          cases:
            - {operand: '^(delete|destroy|purge|rm|delete-.*)$', is: destructive}
            - operand: '^(print-.*token|get-credentials|get-(key|auth)-string|sign-(url|jwt|blob)|access|decrypt)$'
              is: credential
    compute:
      commands:
        # An instance's metadata is shown too, though people do put passwords in it. Left out: VPN tunnels and routers.
        ? >-
          instances disks snapshots images machine-types zones regions addresses networks firewall-rules routes
          forwarding-rules operations
        : *resource
        reset-windows-password: *credential
        "*": *any_group
    # A table of these is a read. In full they show keys or environments.
    container:
      commands:
        clusters: &holds_secrets
          commands:
            list:
              is: read
              cases:
                - {flags: --format --flatten, is: credential, effect: 'run {command}, which can show secrets'}
            "describe get-credentials": *credential
            delete: *delete
            "*": *any_group
        "node-pools operations": *resource
        "*": *any_group
    run:
      commands: {"services revisions jobs": *holds_secrets, "*": *any_group}
    functions: *holds_secrets
    sql:
      commands: {"instances databases backups operations": *resource, "*": *any_group}
    pubsub:
      commands: {topics: *resource, "*": *any_group}
    iam:
      commands:
        roles: *resource
        service-accounts:
          commands:
            "list describe get-iam-policy": *show
            keys: {commands: {create: *credential, delete: *delete}}
            delete: *delete
            "*": *any_group
        "*": *any_group
    secrets:
      commands:
        "list describe": *show
        versions: {commands: {"list describe": *show, access: *credential, destroy: *delete}}
        delete: *delete
        "*": *any_group
    logging:
      commands:
        read: {is: read, flags: --freshness=script --order=script, operands: script, script_unless: '^--'}
        "*": *any_group
    storage:
      commands:
        ls: {is: read, flags: -l --long -r -R --recursive, operands: script..., script: '^gs://'}
        rm: *delete
        sign-url: *credential
        rsync:
          any_flags: true
          operands: text...
          cases:
            - {flags: --delete-unmatched-destination-objects, is: destructive, effect: 'run {command} {operands}'}
        "*": *any_group
    # `alpha` and `beta` are here too, since they may install a component first.
    "*": *any_group
  examples:
    read:
      - gcloud compute instances list --project shop --format=json
      - gcloud container clusters list
      - gcloud config get-value project
      - gcloud logging read 'severity>=ERROR' --limit 10
    unknown:
      - gcloud projects list --impersonate-service-account admin@example.com
      - gcloud --account other@example.com projects list
      - gcloud projects list --filter --flags-file=flags.yaml
      - gcloud projects list --log-http
      - gcloud compute instances create list
      - gcloud config get proxy/password
    credential:
      - gcloud auth print-access-token
      - gcloud config list
      - gcloud config configurations list --format json
      - gcloud beta auth print-identity-token
      - gcloud secrets versions access latest --secret db
      - gcloud container clusters get-credentials prod
      - gcloud run services list --format json
      - gcloud iam service-accounts keys create key.json
    destructive:
      - gcloud projects delete shop
      - gcloud compute instances delete list
      - gcloud beta compute networks subnets delete web
      - gcloud storage rm -r gs://b

gsutil:
  # Left out: `-o`, which sets any option, and `-i`, which acts as another user.
  flags: -m -q
  commands:
    "ls du stat": {is: read, flags: -l -L -r -R -d -b -a -h -s, operands: script..., script: '^gs://'}
    "rm rb": {is: destructive, effect: 'delete {operands}', any_flags: true, operands: text...}
    signurl: *credential
    rsync:
      any_flags: true
      operands: text...
      cases:
        - {flags: -d, is: destructive, effect: 'sync {operands}, and delete what the source lacks'}
  examples:
    read: ["gsutil ls -l gs://b"]
    unknown: ["gsutil -i admin@example.com ls", "gsutil cp a.txt gs://b"]
    destructive: ["gsutil -m rm -r gs://b", "gsutil rsync -rd . gs://b"]

az:
  is: read
  inherit: true
  # Left out: `--debug`, and `--subscription`, which also picks the account that it acts as.
  flags: --version --only-show-errors -o= --output= --query= -g= --resource-group= -n= --name= -l= --location=
  cases:
    # `@PATH` stands for a file's text.
    - {flags: -o --output --query -g --resource-group -n --name -l --location, value: '^[-@]|^=@|^[^=]*=@', is: unknown}
    # A name can become part of a server's name or of a path.
    - {flags: -g --resource-group -n --name -l --location, value_unless: '^[\w(). -]+$', is: unknown}
  commands:
    version: {is: read}
    account:
      commands:
        "list show list-locations": {is: read}
        get-access-token: *credential
    # Only groups that come with az are here, since it installs an extension for any other.
    "group vm vmss disk snapshot aks acr": &azure_resource
      commands:
        "list show": {is: read, flags: -d --show-details}
        "delete purge": &azure_delete
          is: destructive
          effect: run {command}[ on {-n --name}][ in {-g --resource-group}]
          any_flags: true
          operands: text...
        "get-credentials show-connection-string generate-sas grant-access": *credential
        "keys credential": &azure_secrets
          is: credential
          effect: run {command} {operands}, which can show secrets
          any_flags: true
          operands: text...
          cases:
            - {operand: '^(delete|purge|renew)$', is: destructive, effect: 'run {command} {operands}'}
        "*": &any_azure_group
          effect: run {command} {operands}
          any_flags: true
          operands: text...
          cases:
            - {operand: '^(delete|purge|delete-.*)$', is: destructive}
            - operand: >-
                (?x) ^( keys? | list-keys | credentials? | secrets? | appsettings | (show-)?connection-string
                | generate-sas | get-credentials | list-publishing-.* | create-for-rbac )$
              is: credential
            - {flags: --expose-token, is: credential}
    keyvault:
      commands:
        "list show": {is: read}
        "delete purge": *azure_delete
        "secret key certificate": *azure_secrets
        "*": *any_azure_group
    storage:
      commands: {account: *azure_resource, remove: *delete, "*": *any_azure_group}
    network:
      commands: {"vnet nsg nic lb public-ip": *azure_resource, "*": *any_azure_group}
    rest:
      effect: call the API[ at {-u --url --uri}]
      any_flags: true
      flags: -m= --method= -u= --url= --uri= -b= --body=
      operands: text...
      cases:
        - {flags: -m --method, value: '(?i)delete', is: destructive, effect: 'delete[ {-u --url --uri}]'}
    "*": *any_azure_group
  examples:
    read: ["az account show", "az vm list -g shop -o table", "az storage account list --query 'length(@)'"]
    unknown:
      - az rest --url /subscriptions
      - az vm show -g shop -n @/etc/shadow
      - az vm list --subscription other
      - az vm run-command invoke
    credential:
      - az account get-access-token
      - az storage account keys list -n logs
      - az storage account show-connection-string -n logs
      - az keyvault secret show --vault-name v -n db
      - az aks get-credentials -g shop -n prod
      - az acr credential show -n images
      - az webapp config appsettings list
    destructive: ["az group delete -n shop --yes", "az sql db delete -n orders", "az rest -m DELETE -u /x"]

vault:
  single_dash: true
  # Left out: `-address`, and `-output-curl-string`, which prints the token.
  commands:
    "status version": &vault_read {is: read, flags: -format=}
    # Left out: `list`, which takes any path of the API.
    "read unwrap login print": &vault_secret
      {is: credential, effect: 'run {command} {operands}', any_flags: true, operands: text...}
    kv:
      commands:
        list: {is: read, flags: -format= -mount=, operands: text}
        get: *vault_secret
        "destroy delete": *delete
        metadata: {commands: {delete: *delete}}
    "secrets auth audit policy":
      commands: {list: *vault_read, "disable delete": *delete}
    "token lease":
      commands: {"create lookup": *vault_secret, revoke: *delete}
    delete: *delete
  examples:
    read: ["vault status", "vault kv list secret/", "vault secrets list -format=json"]
    unknown: ["vault status -address=https://example.com", "vault kv put secret/db a=b"]
    credential: ["vault kv get secret/db", "vault read database/creds/app", "vault print token"]
    destructive: ["vault kv destroy -versions=1 secret/db", "vault secrets disable kv"]
