# A store of responses that the replicas of kubernetes.yaml share. Create its password, apply this, and tell the proxy:
#   password=$(openssl rand -hex 24)
#   kubectl create secret generic streamkit-store --from-literal=password=$password \
#       --from-literal=STREAMKIT_STORE=valkey://:$password@streamkit-store:6379
#   kubectl apply -f deploy/valkey.yaml
#   kubectl set env deployment/streamkit --from=secret/streamkit-store --keys=STREAMKIT_STORE
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamkit-store
spec:
  serviceName: streamkit-store
  replicas: 1
  selector:
    matchLabels: {app: streamkit-store}
  template:
    metadata:
      labels: {app: streamkit-store}
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: valkey
          image: valkey/valkey:9
          command: [valkey-server]
          # When it is full it drops what would expire first, which is what was used longest ago.
          args: [--requirepass, $(PASSWORD), --maxmemory, 512mb, --maxmemory-policy, volatile-ttl, --appendonly, "yes", --dir, /data]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: streamkit-store, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
          resources:
            requests: {cpu: 100m, memory: 640Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: streamkit-store
spec:
  selector: {app: streamkit-store}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
