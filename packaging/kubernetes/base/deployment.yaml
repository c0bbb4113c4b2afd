apiVersion: apps/v1
kind: Deployment
metadata:
  name: wrought
spec:
  # One process owns the SQLite file and the host's ports.
  replicas: 1
  strategy: { type: Recreate }
  template:
    spec:
      # Machines and BMCs call the node's address on the provisioning network.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector: { wrought/provisioning: "true" }
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
      automountServiceAccountToken: false
      # Variables for a Service named wrought-api would be read as settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # The ramdisk holds the agent, so it is replaced with the image. This fails if the image was built without one.
        - name: ramdisk
          image: wrought
          command: [install, -D, --mode=600, --target-directory=/var/lib/wrought/ramdisk]
          args:
            - /opt/wrought/ramdisk/agent.iso
            - /opt/wrought/ramdisk/agent.kernel
            - /opt/wrought/ramdisk/agent.initramfs
          volumeMounts:
            - { name: data, mountPath: /var/lib/wrought }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: wrought
          image: wrought
          # The brackets suit both IPv4 and IPv6.
          args: [serve, --listen, "[$(POD_IP)]:6385"]
          envFrom:
            - configMapRef: { name: wrought }
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: PROVISIONING_IP
              valueFrom: { configMapKeyRef: { name: wrought, key: PROVISIONING_IP } }
            - name: WROUGHT_MACHINES_LISTEN
              value: "[$(PROVISIONING_IP)]:7385"
          ports:
            - { name: api, containerPort: 6385 }
            - { name: machines, containerPort: 7385 }
          # The first start of a release may migrate the database.
          startupProbe:
            httpGet: { path: /healthz, port: api, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: api, scheme: HTTPS }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: api, scheme: HTTPS }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 100m, memory: 256Mi }
          # No subPath: Kubernetes would not pass on a renewed Secret.
          volumeMounts:
            - { name: data, mountPath: /var/lib/wrought }
            - { name: tmp, mountPath: /tmp }
            - { name: tls, mountPath: /etc/wrought/tls, readOnly: true }
            - { name: auth, mountPath: /etc/wrought/auth, readOnly: true }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: wrought }
        - name: tmp
          emptyDir: {}
        - name: tls
          secret: { secretName: wrought-cert, defaultMode: 0440 }
        - name: auth
          secret: { secretName: ironic-htpasswd, defaultMode: 0440 }
