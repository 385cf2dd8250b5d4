{{- if not .Values.nodeComponentOnly }}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: {{ .Values.driverName }}
  labels: {{- include "ebs-csi.labels" (list . "ebs-csi") | nindent 4 }}
spec:
  attachRequired: true
  podInfoOnMount: false
  {{- if not .Values.useOldCSIDriver }}
  fsGroupPolicy: File
  {{- end }}
  {{- if .Values.node.selinux }}
  seLinuxMount: true
  {{- end }}
  {{- $period := int .Values.nodeAllocatableUpdatePeriodSeconds }}
  {{- if eq $period -1 }}
  {{- $period = contains "metadata-labeler" (.Values.node.metadataSources | default "") | ternary 300 10 }}
  {{- end }}
  {{- if and $period (semverCompare ">=1.33.0-0" .Capabilities.KubeVersion.Version) }}
  nodeAllocatableUpdatePeriodSeconds: {{ $period }}
  {{- end }}
{{- end }}
