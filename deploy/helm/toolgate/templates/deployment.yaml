{{- include "toolgate.validate" . -}}
{{- $name := include "toolgate.name" . -}}
{{- $git := .Values.manifests.git -}}
{{- $hasPolicy := or .Values.policy.text .Values.policy.configMap -}}
{{- $scheme := .Values.tls.secret | empty | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "toolgate.metadata" (list . "" dict) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "toolgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolgate.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        kubectl.kubernetes.io/default-container: toolgate
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.longestTimeoutSeconds 20 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "toolgate.selector" . | nindent 14 }}
      {{- if $git.url }}
      initContainers: {{- include "toolgate.gitSync" (list . "git-clone" "--one-time") | nindent 8 }}
      {{- end }}
      containers:
        - name: toolgate
          {{- with .Values.image }}
          {{- $repository := required "set image.repository to the image that you built or mirrored" .repository }}
          {{- if .digest }}
          image: {{ print $repository "@" .digest | quote }}
          {{- else }}
          image: {{ print $repository ":" (.tag | default $.Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            {{- if $git.url }}
            {{- include "toolgate.arg" (print "--manifests=/etc/toolgate/manifests/current/" $git.path) | nindent 12 }}
            {{- else }}
            {{- /* The kubelet swaps this link in one step, but adds and removes the links beside it one by one. */}}
            - --manifests=/etc/toolgate/manifests/..data
            {{- end }}
            - {{ print "--listen=" .Values.listenHost ":8400" | quote }}
            - {{ print "--admin-listen=" (.Values.metrics.enabled | ternary .Values.listenHost "127.0.0.1") ":8401" | quote }}
            {{- if $hasPolicy }}
            - {{ print "--policy=/etc/toolgate/policy/" .Values.policy.key | quote }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert=/etc/toolgate/tls/tls.crt
            - --tls-key=/etc/toolgate/tls/tls.key
            {{- end }}
            {{- with .Values.publicUrl }}
            {{- include "toolgate.arg" (print "--public-url=" .) | nindent 12 }}
            {{- end }}
            {{- range .Values.allowSensitive }}
            {{- include "toolgate.arg" (print "--allow-sensitive=" .) | nindent 12 }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if or .Values.redis.secret .Values.env }}
          env:
            {{- with .Values.redis.secret }}
            - name: TOOLGATE_REDIS_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.redis.key }}}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- end }}
          {{- $envFrom := .Values.envFrom }}
          {{- if include "toolgate.createsCursorKey" . }}
          {{- /* It comes first, so that a key of your own wins. */}}
          {{- $envFrom = prepend $envFrom (dict "secretRef" (dict "name" (print $name "-cursor"))) }}
          {{- end }}
          {{- with $envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: calls, containerPort: 8400}
            {{- if .Values.metrics.enabled }}
            - {name: admin, containerPort: 8401}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: calls, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: calls, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- /* A restart would add to an overload, so this waits for two minutes of failures. */}}
          livenessProbe:
            httpGet: {path: /healthz, port: calls, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 12
          {{- with .Values.shutdown.delaySeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- /* Each is a whole folder, because the kubelet never updates a subPath mount. */}}
          volumeMounts:
            - {name: manifests, mountPath: /etc/toolgate/manifests, readOnly: true}
            {{- if $hasPolicy }}
            - {name: policy, mountPath: /etc/toolgate/policy, readOnly: true}
            {{- end }}
            {{- if .Values.secret }}
            - {name: secrets, mountPath: /etc/toolgate/secrets, readOnly: true}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/toolgate/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
        {{- if $git.url }}
        {{- /* If it exited while the repository is unreachable, the pod would stop getting calls. */}}
        {{- include "toolgate.gitSync" (list . "git-sync" "--max-failures=-1") | nindent 8 }}
        {{- end }}
      volumes:
        {{- if $git.url }}
        - {name: manifests, emptyDir: {}}
        - {name: git-home, emptyDir: {}}
        {{- else }}
        - name: manifests
          configMap: {name: {{ .Values.manifests.configMap | default (print $name "-manifests") | quote }}}
        {{- end }}
        {{- if $hasPolicy }}
        - name: policy
          configMap: {name: {{ .Values.policy.configMap | default (print $name "-policy") | quote }}}
        {{- end }}
        {{- $secrets := dict "secrets" .Values.secret "tls" .Values.tls.secret "git-secret" (and $git.url $git.secret) }}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440, for fsGroup
        {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
