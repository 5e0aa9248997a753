# For the dask-kubernetes operator. Push the image where the cluster can pull it, and set `image`.
#   ./make-certificates.sh tls
#   kubectl create secret generic graphscore-tls --from-file=tls
#   kubectl create secret generic graphscore-s3 --from-env-file=s3.env    # the AWS_* variables
#   kubectl apply -f kubernetes.yaml
#   kubectl port-forward service/graphscore-scheduler 8786
#   DASK_CONFIG=dask.yaml graphscore run study.toml --store s3://bucket/out --scheduler tls://127.0.0.1:8786
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: graphscore
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      securityContext: &user {runAsNonRoot: true, fsGroup: 1000}
      volumes: &volumes
        - name: tls
          secret: {secretName: graphscore-tls, defaultMode: 288} # 0440
      containers:
        - name: scheduler
          image: &image graphscore:0.1.0
          args:
            [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, ":8787",
             --no-dashboard]
          env:
            # To scale down, the operator sends an HTTP request to the port `http-dashboard`, and
            # fails unless it gets a response. That port has no TLS, so it serves only /health.
            - {name: DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES, value: "['distributed.http.health']"}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            tcpSocket: {port: tcp-comm}
          volumeMounts: &mounts
            - {name: tls, mountPath: /cluster/tls, readOnly: true}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: graphscore
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 8
    spec:
      automountServiceAccountToken: false
      securityContext: *user
      volumes: *volumes
      containers:
        - name: worker
          image: *image
          args:
            [dask, worker, "tls://graphscore-scheduler:8786", --name, $(DASK_WORKER_NAME),
             --nthreads, "1", --memory-limit, "0", --dashboard-address, "127.0.0.1:0"]
          envFrom:
            - secretRef: {name: graphscore-s3}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts: *mounts
