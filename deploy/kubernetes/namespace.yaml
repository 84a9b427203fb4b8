apiVersion: v1
kind: Namespace
metadata:
  name: sensfarm
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# Only sensfarm's own pods may connect to them. A user comes in by `kubectl port-forward`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed, namespace: sensfarm}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: sensfarm}
