# The proxy in front of a Service named `model-server`. Clients use http://streamkit:8100/v1.
# Do not name that Service `vllm`: Kubernetes would set VLLM_PORT to its address, and vLLM would refuse to start.
# Replicas need one store between them for the Responses API's previous_response_id. valkey.yaml sets that up.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamkit
spec:
  replicas: 2
  selector:
    matchLabels: {app: streamkit}
  template:
    metadata:
      labels: {app: streamkit}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8100"}
    spec:
      # Otherwise Kubernetes sets STREAMKIT_PORT to the Service's address, which is no port number.
      enableServiceLinks: false
      # The preStop pause, and the 120 s that open streams get.
      terminationGracePeriodSeconds: 130
      containers:
        - name: streamkit
          image: streamkit # the one built from the Dockerfile, under your registry's name
          imagePullPolicy: IfNotPresent
          env:
            - {name: STREAMKIT_UPSTREAM, value: "http://model-server:8000/v1"}
            - {name: STREAMKIT_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 8100}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          lifecycle:
            # New requests keep coming until the Service has dropped the pod.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            # The root is read-only, and several workers share their metrics through a temporary folder.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
---
apiVersion: v1
kind: Service
metadata:
  name: streamkit
spec:
  selector: {app: streamkit}
  ports:
    - {name: http, port: 8100, targetPort: http}
