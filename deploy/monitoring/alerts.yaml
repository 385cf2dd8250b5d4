# For the Prometheus operator. Without it, save what is under `spec` as a rule file.
# Needs the chart's controller.enableMetrics and node.enableMetrics.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ebs-csi
spec:
  groups:
    - name: ebs-csi
      rules:
        - alert: EbsCsiControllerDown
          expr: absent(up{job="ebs-csi-controller"} == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No EBS CSI controller answers, so no volume can be created, attached or detached.
            description: Run `kubectl describe deployment ebs-csi-controller` in the driver's namespace.
        - alert: EbsCsiNodePluginDown
          expr: up{job=~"ebs-csi-node.*"} == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.pod }} does not answer, so its node cannot mount or unmount volumes."
            description: Volumes that are already mounted keep working. Read the pod's log.
        - alert: EbsCsiCallsFailing
          # ABORTED only tells a sidecar that its earlier call is still under way.
          expr: sum by (method, code) (rate(aws_ebs_csi_rpc_duration_seconds_count{code!~"OK|ABORTED"}[10m])) > 0
          for: 20m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.method }} keeps failing with {{ $labels.code }}."
            description: The driver's log names the volume. `ebs-csi explain NAMESPACE/PVC` gives the cause.
        - alert: EbsCsiPermissionDenied
          # The check of a KMS key is optional, so its denial is no fault.
          expr: |
            sum by (request) (rate(aws_ebs_csi_api_request_errors_total{
              code=~"UnauthorizedOperation|AuthFailure|AccessDenied.*", request!="DescribeKey"}[10m])) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: AWS denies {{ $labels.request }} to the driver.
            description: Run `ebs-csi doctor` in the controller's pod.
        - alert: EbsCsiThrottled
          expr: sum by (operation_name) (rate(aws_ebs_csi_api_request_throttles_total[5m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: EC2 keeps throttling {{ $labels.operation_name }}.
            description: Find the account's other callers in CloudTrail, or ask AWS for higher rate limits.
        - alert: EbsVolumeDetachStuck
          expr: max by (volume_id, instance_id) (rate(aws_ebs_csi_ec2_detach_pending_seconds_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.volume_id }} does not detach from {{ $labels.instance_id }}."
            description: It is probably still mounted there. The driver never forces a detach.
        - alert: EbsVolumeUnhealthy
          expr: max by (volume_id, reason) (aws_ebs_csi_volume_unhealthy) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.volume_id }} is unhealthy: {{ $labels.reason }}."
            description: Find its claim with `ebs-csi volumes`.
        - alert: EbsVolumeAtItsLimit
          expr: |
            rate(aws_ebs_csi_exceeded_iops_seconds_total[10m]) > 0.25
              or rate(aws_ebs_csi_exceeded_tp_seconds_total[10m]) > 0.25
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.volume_id }} is at its IOPS or throughput limit for over a quarter of the time."
            description: Raise the limit with a VolumeAttributesClass.
