# The agent reads and the executor writes, in the namespaces that policy.yaml allows and in no other.
apiVersion: v1
kind: Namespace
metadata: {name: sayso}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent, namespace: sayso}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: executor, namespace: sayso}
---
# A ClusterRole that only RoleBindings name grants nothing outside their namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sayso-agent}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sayso-executor}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sayso-agent, namespace: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sayso-agent}
subjects: [{kind: ServiceAccount, name: agent, namespace: sayso}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sayso-executor, namespace: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sayso-executor}
subjects: [{kind: ServiceAccount, name: executor, namespace: sayso}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sayso-agent, namespace: checkout}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sayso-agent}
subjects: [{kind: ServiceAccount, name: agent, namespace: sayso}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sayso-executor, namespace: checkout}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sayso-executor}
subjects: [{kind: ServiceAccount, name: executor, namespace: sayso}]
