{{- if include "toolgate.createsCursorKey" . }}
{{- /* An upgrade keeps the key, so that old and new pods read each other's cursors. */}}
{{- $old := lookup "v1" "Secret" .Release.Namespace (print (include "toolgate.name" .) "-cursor") }}
apiVersion: v1
kind: Secret
metadata: {{- include "toolgate.metadata" (list . "-cursor" dict) | nindent 2 }}
data:
  TOOLGATE_CURSOR_KEY: {{ dig "data" "TOOLGATE_CURSOR_KEY" (randAlphaNum 48 | b64enc) $old | quote }}
{{- end }}
