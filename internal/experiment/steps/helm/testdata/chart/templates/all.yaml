# But for the first, these are what `helm uninstall` would leave behind.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {tier: {{ .Values.tier | quote }}, size: {{ .Values.size | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop-kept
  annotations: {helm.sh/resource-policy: keep}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop-hook
  annotations: {helm.sh/hook: pre-install}
