apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: wrought-self-signed
spec:
  selfSigned: {}
---
# The names are Metal³'s own, so an authority that the operator trusts already keeps its key.
# The operator reads it only when it starts. So it lasts ten years, and is renewed a year early.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: ironic-cacert
spec:
  secretName: ironic-cacert
  commonName: ironic-ca
  isCA: true
  duration: 87600h
  renewBefore: 8760h
  privateKey: { rotationPolicy: Never }
  issuerRef: { kind: Issuer, name: wrought-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: wrought
spec:
  ca: { secretName: ironic-cacert }
---
# cert-manager renews it every 60 days, and Wrought takes it up while it runs.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: wrought-cert
spec:
  secretName: wrought-cert
  commonName: wrought
  dnsNames: [wrought.baremetal-operator-system.svc]
  usages: [digital signature, server auth]
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef: { kind: Issuer, name: wrought }
