# Generated from src/tools/inject by `npm run generate`.
apiVersion: v1
kind: any
metadata:
  name: any
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers:
            - name: kubereach-wait
              image: kubereach:0.3.0
              args:
                - wait
              env:
                - name: ANNOTATION_REQUIRE
                  valueFrom:
                    fieldRef:
                      fieldPath: "metadata.annotations['kubereach/require']"
                - name: KUBEREACH_REQUIRE
                  value: "$(ANNOTATION_REQUIRE)"
                - name: ANNOTATION_TRY
                  valueFrom:
                    fieldRef:
                      fieldPath: "metadata.annotations['kubereach/try']"
                - name: KUBEREACH_TRY
                  value: "$(ANNOTATION_TRY)"
                - name: ANNOTATION_CLIENT
                  valueFrom:
                    fieldRef:
                      fieldPath: "metadata.annotations['kubereach/client']"
                - name: KUBEREACH_CLIENT
                  value: "$(ANNOTATION_CLIENT)"
                - name: ANNOTATION_FAIL_OPEN
                  valueFrom:
                    fieldRef:
                      fieldPath: "metadata.annotations['kubereach/fail-open']"
                - name: KUBEREACH_FAIL_OPEN
                  value: "$(ANNOTATION_FAIL_OPEN)"
                - name: KUBEREACH_RESTART_POLICY
                  value: Never
              resources:
                requests:
                  cpu: 5m
                  memory: 32Mi
                limits:
                  cpu: 250m
                  memory: 96Mi
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop:
                    - ALL
                seccompProfile:
                  type: RuntimeDefault
              terminationMessagePolicy: FallbackToLogsOnError
