{{/* The longest suffix that is added to this name has ten characters. */}}
{{- define "toolgate.name" -}}
{{- $name := contains "toolgate" .Release.Name | ternary .Release.Name (printf "%s-toolgate" .Release.Name) -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "toolgate.selector" -}}
app.kubernetes.io/name: toolgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The metadata of an object. It takes the root, a suffix for the name, and further labels. */}}
{{- define "toolgate.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "toolgate.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "toolgate.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  {{- with index . 2 }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* One argument of a container. The kubelet would expand $(NAME), and reads $$ as $. */}}
{{- define "toolgate.arg" -}}
- {{ . | replace "$" "$$" | toJson }}
{{- end -}}

{{/* It is empty if the chart creates no Secret for cursors. */}}
{{- define "toolgate.createsCursorKey" -}}
{{- if and .Values.createCursorKey (gt (int .Values.replicas) 1) }}true{{ end -}}
{{- end -}}

{{- define "toolgate.validate" -}}
{{- $manifests := .Values.manifests -}}
{{- if ne 1 (list $manifests.files $manifests.configMap $manifests.git.url | compact | len) -}}
  {{- fail "set exactly one of manifests.files, manifests.configMap and manifests.git.url" -}}
{{- end -}}
{{- if and .Values.policy.text .Values.policy.configMap -}}
  {{- fail "set policy.text or policy.configMap, but not both" -}}
{{- end -}}
{{- if and (gt (int .Values.replicas) 1) .Values.redis.required (not .Values.redis.secret) -}}
  {{- fail "replicas share rate limits and logouts through Redis: set redis.secret, or redis.required=false" -}}
{{- end -}}
{{- range $name := list "serviceMonitor" "prometheusRule" "dashboard" -}}
  {{- if and (index $.Values.metrics $name).enabled (not $.Values.metrics.enabled) -}}
    {{- fail (printf "metrics.%s needs metrics.enabled=true, which opens the admin port to the cluster" $name) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A git-sync container. It takes the root, the container's name, and one further flag. */}}
{{- define "toolgate.gitSync" -}}
{{- $root := index . 0 -}}
{{- $git := $root.Values.manifests.git -}}
{{- $hasPassword := and $git.secret (regexMatch "^https?://" $git.url) -}}
- name: {{ index . 1 }}
  image: {{ required "set manifests.git.image to an image of kubernetes/git-sync, version 4" $git.image | quote }}
  args:
    {{- include "toolgate.arg" (print "--repo=" $git.url) | nindent 4 }}
    {{- include "toolgate.arg" (print "--ref=" $git.ref) | nindent 4 }}
    {{- include "toolgate.arg" (print "--period=" $git.period) | nindent 4 }}
    - --root=/git
    - --link=current
    {{- /* The old checkout stays whole while toolgate may still be reading it. */}}
    - --stale-worktree-timeout=5m
    - {{ index . 2 }}
    {{- if $hasPassword }}
    - --password-file=/etc/git-secret/password
  env:
    - name: GITSYNC_USERNAME
      valueFrom:
        secretKeyRef: {name: {{ $git.secret | quote }}, key: username}
    {{- end }}
  {{- /* SSH needs a user in /etc/passwd, and this is the one that the image has. */}}
  securityContext: {{- mergeOverwrite (dict "runAsUser" 65533) $root.Values.securityContext | toYaml | nindent 4 }}
  resources: {{- toYaml $git.resources | nindent 4 }}
  volumeMounts:
    - {name: manifests, mountPath: /git}
    - {name: git-home, mountPath: /tmp}
    {{- if $git.secret }}
    - {name: git-secret, mountPath: /etc/git-secret, readOnly: true}
    {{- end }}
{{- end -}}
