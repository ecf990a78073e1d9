# hookproxy as a sidecar of PHP-FPM, for Kubernetes 1.29 or later. It starts before PHP and stops after it.
# Replace the two images and the upstreams.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hookproxy
data:
  config.toml: |
    state_dir      = "/run/hookproxy/state"
    log_format     = "json"
    metrics_listen = ["0.0.0.0:9470"]
    metrics_allow  = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"]   # the kubelet and Prometheus
    drain_timeout  = "20s"

    [[mysql]]
    listen      = ["unix:/run/hookproxy/mysql.sock", "127.0.0.1:3307"]
    upstream    = "${MYSQL_UPSTREAM}"
    socket_mode = "0666"   # only this pod has the volume

    [[redis]]
    listen      = ["unix:/run/hookproxy/redis.sock", "127.0.0.1:6380"]
    upstream    = "${REDIS_UPSTREAM}"
    socket_mode = "0666"

    [[http]]
    listen = ["127.0.0.1:3128"]
  # What `hookproxy php-config` prints for the file above.
  zz-hookproxy.conf: |
    [www]
    php_admin_value[auto_prepend_file] = "/run/hookproxy/state/php/prepend.php"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  selector:
    matchLabels: {app: site}
  template:
    metadata:
      labels: {app: site}
    spec:
      # Lets the proxy see which PHP worker a connection comes from, for trace and overlap.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: hookproxy
          image: hookproxy:latest
          restartPolicy: Always
          env:
            - {name: MYSQL_UPSTREAM, value: "mysql:3306"}
            - {name: REDIS_UPSTREAM, value: "redis:6379"}
          ports:
            - {name: metrics, containerPort: 9470}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/hookproxy, readOnly: true}
            - {name: run, mountPath: /run/hookproxy}
            - {name: run, mountPath: /tmp, subPath: tmp}
      containers:
        - name: php
          image: php:8.3-fpm
          volumeMounts:
            - {name: run, mountPath: /run/hookproxy, readOnly: true}
            - {name: config, mountPath: /usr/local/etc/php-fpm.d/zz-hookproxy.conf, subPath: zz-hookproxy.conf}
      volumes:
        - name: config
          configMap: {name: hookproxy}
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
