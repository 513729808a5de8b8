# Push the Containerfile's image to your registry, name it below, and then:
#   kubectl create namespace gctrace
#   kubectl label namespace gctrace pod-security.kubernetes.io/enforce=privileged
#   kubectl -n gctrace create secret generic gctrace --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f daemonset.yaml
# Every path but /healthz then takes that token, so give it to Prometheus and to Parca or Alloy.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gctrace
  namespace: gctrace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gctrace
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gctrace
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/gctrace:latest
          args: [agent, --listen, ":9464", --token-file, /etc/gctrace/token]
          ports:
            - name: http
              containerPort: 9464
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 30
          # No CPU limit: a throttled agent would leave a burst's probes on for longer.
          resources:
            requests:
              cpu: 50m
              memory: 150Mi
            limits:
              memory: 512Mi
          securityContext:
            # The default seccomp and AppArmor profiles forbid what it does, and only a privileged
            # container shares the node's cgroup namespace, in which pods have their names.
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: token
              mountPath: /etc/gctrace
              readOnly: true
            - name: container-names
              mountPath: /run/containerd/io.containerd.runtime.v2.task
              readOnly: true
      volumes:
        - name: token
          secret:
            secretName: gctrace
        # For CRI-O, use /run/containers/storage/overlay-containers here and above.
        - name: container-names
          hostPath:
            path: /run/containerd/io.containerd.runtime.v2.task
