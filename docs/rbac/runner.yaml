# Enough for scenarios that change a cluster. Whoever may write webhook
# configurations or read every Secret is close to an administrator: keep only
# the rules that your scenarios use.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: relapse-runner
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: relapse-runner
rules:
  # Always: each arm's namespace, and kube-system's UID, which identifies the cluster.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, create, delete]
  # What your scenarios apply, patch, delete and check. The undo needs the same verbs.
  - apiGroups: [""]
    resources: [configmaps, secrets, pods, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [get, list, watch, create, patch, delete]
  # To delete an object that was there before the arm: relapse first finds what the
  # garbage collector would take with it, which can be of any kind.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list]
  # Labels, taints and cordons.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # Guards, and the sentinels that show when a guard is live.
  - apiGroups: [admissionregistration.k8s.io]
    resources: ["*"]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: relapse-runner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: relapse-runner}
subjects:
  - {kind: ServiceAccount, name: relapse-runner, namespace: default}
---
# Always: the lease that keeps two runs apart.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: relapse-lease
  namespace: default
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [relapse]
    verbs: [get, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: relapse-lease
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: relapse-lease}
subjects:
  - {kind: ServiceAccount, name: relapse-runner, namespace: default}
