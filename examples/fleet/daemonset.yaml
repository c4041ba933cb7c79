# GC metrics of every process named "node", on each machine of a cluster. Build the image from the
# project's Dockerfile, and give node_exporter the same directory for its textfile collector.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: probekit-gclat
spec:
  selector:
    matchLabels:
      app: probekit-gclat
  template:
    metadata:
      labels:
        app: probekit-gclat
    spec:
      hostPID: true
      containers:
        - name: gclat
          image: probekit
          command: [gclat, -n, node, --metrics, /textfile/gclat.prom, --output, /dev/null]
          securityContext:
            capabilities:
              # SYS_ADMIN is for kernels without uprobe_multi; see docs/kernels.md.
              add: [BPF, PERFMON, SYS_PTRACE, CHECKPOINT_RESTORE, SYS_NICE, SYS_ADMIN]
            appArmorProfile:
              type: Unconfined
          resources:
            limits:
              memory: 256Mi
          volumeMounts:
            - name: textfile
              mountPath: /textfile
      volumes:
        - name: textfile
          hostPath:
            path: /var/lib/prometheus/node-exporter
            type: DirectoryOrCreate
