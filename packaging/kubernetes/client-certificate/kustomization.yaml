# Callers of the API need a certificate as well as a password. This issues the operator's.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificate.yaml
configMapGenerator:
  - name: wrought
    behavior: merge
    literals:
      - WROUGHT_API_CLIENT_CA_FILE=/etc/wrought/tls/ca.crt
patches:
  # The kubelet has no certificate to show.
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: wrought
      spec:
        template:
          spec:
            containers:
              - name: wrought
                startupProbe: {httpGet: null, tcpSocket: {port: api}}
                livenessProbe: {httpGet: null, tcpSocket: {port: api}}
                readinessProbe: {httpGet: null, tcpSocket: {port: api}}
