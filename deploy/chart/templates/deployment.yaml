{{- $files := include "ejob.files" . | fromYaml -}}
{{- $triggers := include "ejob.triggers" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ejob.metadata" . | nindent 2 }}
spec:
  {{- if $files.hasVolume }}
  {{- /* One pod at a time can have the volume. */}}
  replicas: {{ min .Values.replicaCount 1 }}
  strategy:
    rollingUpdate:
      maxUnavailable: 1
      maxSurge: 0
  {{- else }}
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "ejob.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ejob.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "ejob.serviceAccountName" . | quote }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "ejob.selectorLabels" . | nindent 20 }}
      {{- end }}
      {{- $context := deepCopy .Values.podSecurityContext }}
      {{- if $files.hasVolume }}
      {{- /* OpenShift gives each namespace its own groups, and refuses any other. */}}
      {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
      {{- $_ := merge $context (dict "fsGroup" 65532 "fsGroupChangePolicy" "OnRootMismatch") }}
      {{- end }}
      {{- end }}
      {{- if or $files.hasVolume $triggers.tokenSecret }}
      volumes:
        {{- if $files.hasVolume }}
        - name: files
          {{- $files.volume | default (dict "persistentVolumeClaim" (dict "claimName" $files.name)) | toYaml | nindent 10 }}
        {{- end }}
        {{- with $triggers.tokenSecret }}
        - name: alerts
          secret:
            secretName: {{ quote . }}
            items: [{key: token, path: token}]
        {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml $context | nindent 8 }}
      containers:
        - name: operator
          {{- with .Values.image }}
          {{- /* A tag of digits in a values file arrives as a float. */}}
          {{- $tag := default $.Chart.AppVersion (ternary .tag (int64 .tag) (kindIs "string" .tag)) | toString }}
          image: {{ print .repository (ternary (print ":" $tag) (print "@" .digest) (empty .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - --leader-elect
            - --lease-name={{ include "ejob.fullname" . }}
            - --listen=:{{ .Values.metrics.port }}
            - --api-group={{ .Values.apiGroup }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- /* The role for recipes may be bound before the first recipe is there. */}}
            {{- if or (.Values.recipes).builtIn (.Values.recipes).own }}
            - --require-policy
            {{- end }}
            {{- if $files.enabled }}
            - {{ print "--files-store=" ($files.store | default "file:///files") | quote }}
            - --files-service={{ .Release.Namespace }}/{{ $files.name }}
            - --files-listen=:{{ $files.port }}
            {{- /* A number in a values file arrives as a float. */}}
            - --files-max-bytes-per-job={{ ternary $files.maxBytesPerJob (int64 $files.maxBytesPerJob) (kindIs "string" $files.maxBytesPerJob) }}
            {{- end }}
            {{- if $triggers.enabled }}
            - --trigger-min-cooldown={{ int $triggers.minCooldownSeconds }}
            - --trigger-max-per-pod={{ int $triggers.maxPerPod }}
            - --trigger-max-per-hour={{ int $triggers.maxPerHour }}
            {{- else }}
            - --no-triggers
            {{- end }}
            {{- if $triggers.tokenSecret }}
            - --alerts-token-file=/alerts/token
            - --alerts-listen=:{{ int $triggers.port }}
            {{- end }}
            {{- with .Values.stopImage }}
            - {{ print "--stop-image=" . | quote }}
            {{- end }}
            {{- with int .Values.qps }}
            - --qps={{ . }}
            {{- end }}
            {{- with int .Values.burst }}
            {{- if not (int $.Values.qps) }}{{ fail "burst needs qps" }}{{ end }}
            - --burst={{ . }}
            {{- end }}
            {{- range .Values.ttl.kinds }}
            - {{ print "--ttl-kind=" . | quote }}
            {{- end }}
            {{- if .Values.ttl.dryRun }}
            - --ttl-dry-run
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if and $files.enabled $files.credentialsSecret }}
          envFrom:
            - secretRef:
                name: {{ quote $files.credentialsSecret }}
          {{- end }}
          {{- if or $files.hasVolume $triggers.tokenSecret }}
          volumeMounts:
            {{- if $files.hasVolume }}
            - name: files
              mountPath: /files
            {{- end }}
            {{- if $triggers.tokenSecret }}
            - name: alerts
              mountPath: /alerts
              readOnly: true
            {{- end }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- if $files.enabled }}
            - name: files
              containerPort: {{ $files.port }}
            {{- end }}
            {{- if $triggers.tokenSecret }}
            - name: alerts
              containerPort: {{ int $triggers.port }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
