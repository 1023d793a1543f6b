# Generated from deploy/chart by make generate. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: ejob-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: clusterephemeraljobs.ejob.dev
spec:
  auditAnnotations:
  - key: images
    valueExpression: >-
      variables.new.?template.?ephemeralContainers.orValue([]).map(it,
      string(it.?image.orValue(''))).join(',')
  - key: recipe
    valueExpression: string(variables.recipe)
  failurePolicy: Fail
  matchConditions:
  - expression: >-
      request.operation == 'CREATE' || dyn(object).?spec != dyn(oldObject).?spec ||
      dyn(object).?metadata.?annotations[?'ejob.dev/author'] !=
      dyn(oldObject).?metadata.?annotations[?'ejob.dev/author'] || oldObject != null &&
      dyn(oldObject).?spec.?recipe.hasValue() && 'ejob.dev/stop' in
      dyn(oldObject).?metadata.?finalizers.orValue([]) && !('ejob.dev/stop' in dyn(object).?metadata.?finalizers.orValue([])) ||
      oldObject != null && dyn(object).?metadata.?ownerReferences !=
      dyn(oldObject).?metadata.?ownerReferences
    name: spec-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ejob.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - clusterephemeraljobs
  validations:
  - expression: >-
      variables.onlyHalts || variables.recipe != '' && !('template' in variables.new)
      ||
      authorizer.group('').resource('pods').subresource('ephemeralcontainers').check('patch').allowed()
    messageExpression: "'a job without a recipe runs any container in pods, so you need the right to patch pods/ephemeralcontainers in all namespaces'"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts || !('captureLogs' in variables.new) ||
      authorizer.group('').resource('pods').subresource('log').check('get').allowed()
    messageExpression: "'captureLogs reads logs, so you need the right to get pods/log in all namespaces'"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts || !('files' in variables.new) ||
      authorizer.group('').resource('pods').subresource('log').check('get').allowed()
    messageExpression: "'files brings data out of pods, so you need the right to get pods/log in all namespaces'"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts || variables.recipe == '' ||
      authorizer.group('ejob.dev').resource('ephemeraljobrecipes').name(variables.recipe).check('use').allowed()
    messageExpression: "'you need the right to use recipe ' + variables.recipe + ' in all namespaces'"
    reason: Forbidden
  - expression: "!(oldObject != null && dyn(oldObject).?spec.?recipe.hasValue() && 'ejob.dev/stop' in dyn(oldObject).?metadata.?finalizers.orValue([]) && !('ejob.dev/stop' in dyn(object).?metadata.?finalizers.orValue([]))) || authorizer.group('').resource('pods').subresource('ephemeralcontainers').check('patch').allowed()"
    messageExpression: "'to take the finalizer off a job that has a recipe, you need the right to patch pods/ephemeralcontainers in all namespaces'"
    reason: Forbidden
  - expression: "!(oldObject != null && dyn(object).?metadata.?ownerReferences != dyn(oldObject).?metadata.?ownerReferences) || authorizer.group('ejob.dev').resource('clusterephemeraljobs').subresource('').check('delete').allowed() || authorizer.group('').resource('pods').subresource('ephemeralcontainers').check('patch').allowed()"
    messageExpression: "'an owner can have the job deleted, so to change it you need the right to delete jobs in all namespaces'"
    reason: Forbidden
  - expression: "oldObject == null ? dyn(object).?metadata.?annotations[?'ejob.dev/author'].orValue(request.userInfo.username) == request.userInfo.username || dyn(object).metadata.?labels[?'ejob.dev/trigger'].hasValue() && authorizer.group('ejob.dev').resource('ephemeraljobtriggers').subresource('status').check('patch').allowed() && authorizer.group('').resource('pods').subresource('ephemeralcontainers').check('patch').allowed() : dyn(object).?metadata.?annotations[?'ejob.dev/author'] == dyn(oldObject).?metadata.?annotations[?'ejob.dev/author']"
    message: >-
      the annotation ejob.dev/author can only be the creator's user name, and cannot
      be changed
    reason: Forbidden
  variables:
  - expression: dyn(object).?spec.orValue({})
    name: new
  - expression: "oldObject == null ? {} : dyn(oldObject).?spec.orValue({})"
    name: old
  - expression: >-
      request.operation == 'UPDATE' && variables.old.all(key, key in variables.new)
      && variables.new.all(key, key in ['paused', 'cancel'] && variables.new[key] ==
      true || key in variables.old && variables.new[key] == variables.old[key])
    name: onlyHalts
  - expression: string(variables.new.?recipe.?name.orValue(''))
    name: recipe
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: clusterephemeraljobs.ejob.dev
spec:
  policyName: clusterephemeraljobs.ejob.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: clusterephemeraljobresults.ejob.dev
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: >-
      request.operation == 'CREATE' || dyn(object).?page != dyn(oldObject).?page ||
      dyn(object).?results != dyn(oldObject).?results || dyn(object).?journal !=
      dyn(oldObject).?journal || dyn(object).?metadata.?labels !=
      dyn(oldObject).?metadata.?labels
    name: content-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ejob.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - clusterephemeraljobresults
  validations:
  - expression: >-
      authorizer.group('ejob.dev').resource('clusterephemeraljobs').subresource('status').check('patch').allowed()
    message: >-
      only the operator writes results; it is known by its rights to patch
      clusterephemeraljobs/status and pods/ephemeralcontainers
    reason: Forbidden
  - expression: >-
      authorizer.group('').resource('pods').subresource('ephemeralcontainers').check('patch').allowed()
    message: >-
      only the operator writes results; it is known by its rights to patch
      clusterephemeraljobs/status and pods/ephemeralcontainers
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: clusterephemeraljobresults.ejob.dev
spec:
  policyName: clusterephemeraljobresults.ejob.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobdownloads.ejob.dev
spec:
  auditAnnotations:
  - key: job
    valueExpression: variables.job.place + '/' + variables.job.name
  failurePolicy: Fail
  matchConditions:
  - expression: request.operation == 'CREATE' || dyn(object).?spec != dyn(oldObject).?spec
    name: spec-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ejob.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - ephemeraljobdownloads
  validations:
  - expression: >-
      variables.recipe != '' &&
      authorizer.group('ejob.dev').resource('ephemeraljobrecipes').name(variables.recipe).namespace(variables.job.place).check('use').allowed() || authorizer.group('').resource('pods').subresource('ephemeralcontainers').namespace(variables.job.place).check('patch').allowed()
    messageExpression: "'to download these files, you need ' + (variables.recipe == '' ? '' : 'the right to use recipe ' + variables.recipe + ', or ') + 'the rights to patch pods/ephemeralcontainers and to get pods/log in ' + (variables.job.place == '' ? 'all namespaces' : 'namespace ' + variables.job.place)"
    reason: Forbidden
  - expression: >-
      variables.recipe != '' &&
      authorizer.group('ejob.dev').resource('ephemeraljobrecipes').name(variables.recipe).namespace(variables.job.place).check('use').allowed() || authorizer.group('').resource('pods').subresource('log').namespace(variables.job.place).check('get').allowed()
    messageExpression: "'to download these files, you need ' + (variables.recipe == '' ? '' : 'the right to use recipe ' + variables.recipe + ', or ') + 'the rights to patch pods/ephemeralcontainers and to get pods/log in ' + (variables.job.place == '' ? 'all namespaces' : 'namespace ' + variables.job.place)"
    reason: Forbidden
  - expression: dyn(object).spec.user == request.userInfo.username
    message: spec.user can only be the creator's user name
    reason: Forbidden
  variables:
  - expression: "{'place': string(dyn(object).spec['namespace']), 'name': string(dyn(object).spec.job)}"
    name: job
  - expression: string(dyn(object).spec.recipe)
    name: recipe
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobdownloads.ejob.dev
spec:
  policyName: ephemeraljobdownloads.ejob.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobs.apps.kruise.io
spec:
  auditAnnotations:
  - key: images
    valueExpression: >-
      variables.new.?template.?ephemeralContainers.orValue([]).map(it,
      string(it.?image.orValue(''))).join(',')
  - key: recipe
    valueExpression: string(variables.recipe)
  failurePolicy: Fail
  matchConditions:
  - expression: >-
      request.operation == 'CREATE' || dyn(object).?spec != dyn(oldObject).?spec ||
      dyn(object).?metadata.?annotations[?'ejob.dev/author'] !=
      dyn(oldObject).?metadata.?annotations[?'ejob.dev/author'] || oldObject != null &&
      dyn(oldObject).?spec.?recipe.hasValue() && 'ejob.dev/stop' in
      dyn(oldObject).?metadata.?finalizers.orValue([]) && !('ejob.dev/stop' in dyn(object).?metadata.?finalizers.orValue([])) ||
      oldObject != null && dyn(object).?metadata.?ownerReferences !=
      dyn(oldObject).?metadata.?ownerReferences
    name: spec-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - apps.kruise.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - ephemeraljobs
  validations:
  - expression: >-
      variables.onlyHalts || variables.recipe != '' && !('template' in variables.new)
      ||
      authorizer.group('').resource('pods').subresource('ephemeralcontainers').namespace(request.namespace).check('patch').allowed()
    messageExpression: "'a job without a recipe runs any container in pods, so you need the right to patch pods/ephemeralcontainers in namespace ' + request.namespace"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts || !('captureLogs' in variables.new) ||
      authorizer.group('').resource('pods').subresource('log').namespace(request.namespace).check('get').allowed()
    messageExpression: "'captureLogs reads logs, so you need the right to get pods/log in namespace ' + request.namespace"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts || !('files' in variables.new) ||
      authorizer.group('').resource('pods').subresource('log').namespace(request.namespace).check('get').allowed()
    messageExpression: "'files brings data out of pods, so you need the right to get pods/log in namespace ' + request.namespace"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts || variables.recipe == '' ||
      authorizer.group('ejob.dev').resource('ephemeraljobrecipes').name(variables.recipe).namespace(request.namespace).check('use').allowed()
    messageExpression: "'you need the right to use recipe ' + variables.recipe + ' in namespace ' + request.namespace"
    reason: Forbidden
  - expression: "!(oldObject != null && dyn(oldObject).?spec.?recipe.hasValue() && 'ejob.dev/stop' in dyn(oldObject).?metadata.?finalizers.orValue([]) && !('ejob.dev/stop' in dyn(object).?metadata.?finalizers.orValue([]))) || authorizer.group('').resource('pods').subresource('ephemeralcontainers').namespace(request.namespace).check('patch').allowed()"
    messageExpression: "'to take the finalizer off a job that has a recipe, you need the right to patch pods/ephemeralcontainers in namespace ' + request.namespace"
    reason: Forbidden
  - expression: "!(oldObject != null && dyn(object).?metadata.?ownerReferences != dyn(oldObject).?metadata.?ownerReferences) || authorizer.group('apps.kruise.io').resource('ephemeraljobs').subresource('').namespace(request.namespace).check('delete').allowed() || authorizer.group('').resource('pods').subresource('ephemeralcontainers').namespace(request.namespace).check('patch').allowed()"
    messageExpression: "'an owner can have the job deleted, so to change it you need the right to delete jobs in namespace ' + request.namespace"
    reason: Forbidden
  - expression: "oldObject == null ? dyn(object).?metadata.?annotations[?'ejob.dev/author'].orValue(request.userInfo.username) == request.userInfo.username || dyn(object).metadata.?labels[?'ejob.dev/trigger'].hasValue() && authorizer.group('ejob.dev').resource('ephemeraljobtriggers').subresource('status').namespace(request.namespace).check('patch').allowed() && authorizer.group('').resource('pods').subresource('ephemeralcontainers').namespace(request.namespace).check('patch').allowed() : dyn(object).?metadata.?annotations[?'ejob.dev/author'] == dyn(oldObject).?metadata.?annotations[?'ejob.dev/author']"
    message: >-
      the annotation ejob.dev/author can only be the creator's user name, and cannot
      be changed
    reason: Forbidden
  variables:
  - expression: dyn(object).?spec.orValue({})
    name: new
  - expression: "oldObject == null ? {} : dyn(oldObject).?spec.orValue({})"
    name: old
  - expression: >-
      request.operation == 'UPDATE' && variables.old.all(key, key in variables.new)
      && variables.new.all(key, key in ['paused', 'cancel'] && variables.new[key] ==
      true || key in variables.old && variables.new[key] == variables.old[key])
    name: onlyHalts
  - expression: string(variables.new.?recipe.?name.orValue(''))
    name: recipe
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobs.apps.kruise.io
spec:
  policyName: ephemeraljobs.apps.kruise.io
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobrecipes.ejob.dev
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.operation == 'CREATE' || dyn(object).?spec != dyn(oldObject).?spec
    name: spec-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ejob.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - ephemeraljobrecipes
  validations:
  - expression: >-
      authorizer.group('').resource('pods').subresource('ephemeralcontainers').check('patch').allowed()
    messageExpression: "'a recipe runs containers in pods, so you need the right to patch pods/ephemeralcontainers in all namespaces'"
    reason: Forbidden
  - expression: "!dyn(object).?spec.?job.?captureLogs.hasValue() || authorizer.group('').resource('pods').subresource('log').check('get').allowed()"
    messageExpression: "'captureLogs reads logs, so you need the right to get pods/log in all namespaces'"
    reason: Forbidden
  - expression: "!dyn(object).?spec.?job.?files.hasValue() || authorizer.group('').resource('pods').subresource('log').check('get').allowed()"
    messageExpression: "'files brings data out of pods, so you need the right to get pods/log in all namespaces'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobrecipes.ejob.dev
spec:
  policyName: ephemeraljobrecipes.ejob.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobresults.ejob.dev
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: >-
      request.operation == 'CREATE' || dyn(object).?page != dyn(oldObject).?page ||
      dyn(object).?results != dyn(oldObject).?results || dyn(object).?journal !=
      dyn(oldObject).?journal || dyn(object).?metadata.?labels !=
      dyn(oldObject).?metadata.?labels
    name: content-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ejob.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - ephemeraljobresults
  validations:
  - expression: >-
      authorizer.group('apps.kruise.io').resource('ephemeraljobs').subresource('status').namespace(request.namespace).check('patch').allowed() || authorizer.group('ejob.dev').resource('ephemeraljobs').subresource('status').namespace(request.namespace).check('patch').allowed()
    message: >-
      only the operator writes results; it is known by its rights to patch
      ephemeraljobs/status and pods/ephemeralcontainers
    reason: Forbidden
  - expression: >-
      authorizer.group('').resource('pods').subresource('ephemeralcontainers').namespace(request.namespace).check('patch').allowed()
    message: >-
      only the operator writes results; it is known by its rights to patch
      ephemeraljobs/status and pods/ephemeralcontainers
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobresults.ejob.dev
spec:
  policyName: ephemeraljobresults.ejob.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobtriggers.ejob.dev
spec:
  auditAnnotations:
  - key: recipe
    valueExpression: string(variables.recipe)
  failurePolicy: Fail
  matchConditions:
  - expression: >-
      request.operation == 'CREATE' || dyn(object).?spec != dyn(oldObject).?spec ||
      dyn(object).?metadata.?annotations[?'ejob.dev/author'] !=
      dyn(oldObject).?metadata.?annotations[?'ejob.dev/author']
    name: spec-is-new
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ejob.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - ephemeraljobtriggers
  validations:
  - expression: >-
      variables.onlyHalts ||
      authorizer.group('ejob.dev').resource('ephemeraljobrecipes').name(variables.recipe).namespace(request.namespace).check('use').allowed()
    messageExpression: "'you need the right to use recipe ' + variables.recipe + ' in namespace ' + request.namespace"
    reason: Forbidden
  - expression: >-
      variables.onlyHalts ||
      authorizer.group('apps.kruise.io').resource('ephemeraljobs').subresource('').namespace(request.namespace).check('create').allowed() ||
      authorizer.group('ejob.dev').resource('ephemeraljobs').subresource('').namespace(request.namespace).check('create').allowed()
    messageExpression: "'a trigger creates jobs, so you need the right to create ephemeraljobs in namespace ' + request.namespace"
    reason: Forbidden
  - expression: >-
      dyn(object).?metadata.?annotations[?'ejob.dev/author'].orValue('') ==
      request.userInfo.username || oldObject != null &&
      dyn(object).?metadata.?annotations[?'ejob.dev/author'] == dyn(oldObject).?metadata.?annotations[?'ejob.dev/author'] &&
      variables.new.?recipe == variables.old.?recipe && variables.new.?selector ==
      variables.old.?selector
    messageExpression: "'a trigger\\'s jobs show who chose its recipe and its pods, so it needs the annotation ejob.dev/author: ' + request.userInfo.username"
    reason: Forbidden
  variables:
  - expression: dyn(object).?spec.orValue({})
    name: new
  - expression: "oldObject == null ? {} : dyn(oldObject).?spec.orValue({})"
    name: old
  - expression: >-
      request.operation == 'UPDATE' && variables.old.all(key, key in variables.new)
      && variables.new.all(key, key in ['suspend'] && variables.new[key] == true || key
      in variables.old && variables.new[key] == variables.old[key]) &&
      dyn(object).?metadata.?annotations[?'ejob.dev/author'] ==
      dyn(oldObject).?metadata.?annotations[?'ejob.dev/author']
    name: onlyHalts
  - expression: string(variables.new.?recipe.?name.orValue(''))
    name: recipe
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobtriggers.ejob.dev
spec:
  policyName: ephemeraljobtriggers.ejob.dev
  validationActions:
  - Deny
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "ejob"
  namespace: "ejob-system"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "ejob"
      app.kubernetes.io/instance: "ejob"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "ejob"
  namespace: "ejob-system"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobs.apps.kruise.io
spec:
  group: apps.kruise.io
  names:
    kind: EphemeralJob
    plural: ephemeraljobs
    shortNames:
    - ejob
    - ejobs
    singular: ephemeraljob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: STATUS
      type: string
    - jsonPath: .status.match
      name: MATCH
      type: integer
    - jsonPath: .status.succeeded
      name: SUCCEED
      type: integer
    - jsonPath: .status.failed
      name: FAILED
      type: integer
    - jsonPath: .status.running
      name: RUNNING
      type: integer
    - jsonPath: .status.waiting
      name: WAITING
      type: integer
    - jsonPath: .status.skipped
      name: SKIPPED
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Finished")].reason
      name: REASON
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Finished")].message
      name: MESSAGE
      priority: 1
      type: string
    - jsonPath: .spec.recipe.name
      name: RECIPE
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.ejob\.dev/author
      name: AUTHOR
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Runs a container inside many running pods, a few at a time, without
          restarting them, and keeps each pod's result. An injected container shares
          the pod's memory and can never be removed from the pod.
        properties:
          spec:
            description: What to run, in which pods, and within which limits. The
              fields that choose pods and say what to run cannot be changed; the rest
              can be edited while the job runs.
            properties:
              activeDeadlineSeconds:
                description: Seconds from status.startTime until the job ends as Failed
                  (DeadlineExceeded). The default is no deadline.
                format: int64
                minimum: 1
                type: integer
              allContainers:
                description: A container with no targetContainerName runs once for
                  each running container of the pod, sidecars too, with that one as
                  its target. The pod still has one slot and one result. Cannot be
                  changed.
                type: boolean
              allPods:
                default: false
                description: Allows the empty selector, which picks every pod. Cannot
                  be changed.
                type: boolean
              cancel:
                default: false
                description: Ends the job as Failed (Cancelled), stops its containers
                  and keeps its results. Cannot be taken back.
                type: boolean
                x-kubernetes-validations:
                - message: cannot be taken back
                  rule: self || !oldSelf
              captureLogs:
                description: Keeps the end of each container's log with its result,
                  16 MiB a job at most. {} is enough to turn it on. A log that is
                  cut or cannot be fetched never changes an outcome.
                properties:
                  tailBytes:
                    default: 4096
                    description: 'How much of the end of each log to keep: 1 to 65536
                      bytes. The default is 4096.'
                    format: int32
                    maximum: 65536
                    minimum: 1
                    type: integer
                type: object
              defaultTarget:
                description: 'A container with no targetContainerName targets each
                  pod''s own default container: the one that the annotation kubectl.kubernetes.io/default-container
                  names, or else the first. Cannot be changed.'
                type: boolean
              files:
                description: Keeps what the command leaves in the folder $EJOB_FILES,
                  for as long as the job. {} is enough to turn it on. It needs an
                  operator that has a store, and sh, dd, mkdir, rm, sleep and stat
                  in the image. Cannot be changed.
                properties:
                  maxBytes:
                    description: The most that is kept from one pod, such as 2Gi.
                      The default is 1Gi, and the most is 48Gi.
                    minimum: 1
                    pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                    x-kubernetes-int-or-string: true
                type: object
              inherit:
                description: 'What to take from each pod''s target container: User
                  (runAsUser, runAsGroup, runAsNonRoot), SecurityContext (that user,
                  and its capabilities and profiles, but never privileged), VolumeMounts
                  (but for subPath mounts), Env (env and envFrom) and Process (the
                  variables TARGET_PID and TARGET_ROOT: its first process and its
                  root folder). What the template sets wins. Needs targetContainerName
                  or defaultTarget. Cannot be changed.'
                items:
                  enum:
                  - User
                  - VolumeMounts
                  - Process
                  - Env
                  - SecurityContext
                  type: string
                maxItems: 5
                type: array
                x-kubernetes-list-type: set
              keep:
                default: false
                description: Never delete the job, whatever its TTL. A GitOps tool
                  would create a deleted job again, and so rerun it.
                type: boolean
              maxFailures:
                description: 'How many pods may fail: a number, or a percentage of
                  status.match such as 10%, rounded down. With one more the job starts
                  nothing new, lets those in flight end, and fails (TooManyFailures).
                  Without it, only an app that is killed for memory does that, or
                  three pods in a row that fail to start (CannotStart).'
                maximum: 2147483647
                minimum: 0
                pattern: ^(100|[1-9]?[0-9])%$
                x-kubernetes-int-or-string: true
              maxPerNode:
                description: The most pods in flight on one node. The default is no
                  limit.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              maxUnavailable:
                description: 'A Ready pod is entered only while fewer than this many
                  pods are in flight or not Ready: a number, or a percentage that
                  is rounded down, to at least 1. It counts all the pods of selector
                  and owners, whatever podNames and nodeNames say. The default is
                  no limit.'
                maximum: 2147483647
                minimum: 1
                pattern: ^(100|[1-9][0-9]?)%$
                x-kubernetes-int-or-string: true
              minReadySeconds:
                description: How long a pod must stay Ready. The default is long enough
                  for its readiness and liveness probes to notice a fault. Needs readyTimeoutSeconds.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              nodeNames:
                description: Narrows the selector to the pods on these nodes, 1 to
                  5000 of them. Cannot be changed.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 5000
                minItems: 1
                type: array
              order:
                default: Oldest
                description: 'Which pods go first: Oldest (the default), Newest, Ordinal
                  (web-2 before web-10) or ReverseOrdinal. Ties go by name, and a
                  pod with no ordinal goes last.'
                enum:
                - Oldest
                - Newest
                - Ordinal
                - ReverseOrdinal
                type: string
              owners:
                description: Narrows the selector to the pods that one of these workloads
                  owns, 1 to 16 of them. A Deployment's pods are those of the ReplicaSets
                  that it has made, or makes while the job runs. Cannot be changed.
                items:
                  properties:
                    apiGroup:
                      description: The workload's API group, such as apps or batch.
                      maxLength: 253
                      pattern: ^[-a-z0-9.]*$
                      type: string
                    kind:
                      description: Its kind, such as Deployment, StatefulSet, DaemonSet,
                        ReplicaSet or Job.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    name:
                      description: Its name, in its pods' namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - apiGroup
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              parallelism:
                default: 1
                description: The most pods in flight at once. A pod is in flight from
                  its patch until its result, so also while it pulls the image. 0
                  holds the job. The default is 1.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              paused:
                default: false
                description: Start nothing new. Running containers go on, their results
                  are collected, and the deadline keeps counting.
                type: boolean
              podNames:
                description: Narrows the selector to the pods of these names, 1 to
                  5000 of them. Cannot be changed.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 5000
                minItems: 1
                type: array
              podTimeoutSeconds:
                description: The longest that the command may run in one pod. It is
                  then stopped, and the pod fails (PodTimeout). The default is no
                  limit.
                format: int64
                minimum: 1
                type: integer
              podUids:
                description: Narrows the selector to the pods of these UIDs, 1 to
                  64 of them, and not to later ones of the same names. The first goes
                  first. If none can be entered within 30 s, the job fails (NoTargets).
                  Cannot be changed.
                items:
                  maxLength: 64
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              readyTimeoutSeconds:
                description: After its command has succeeded, a pod keeps its slot
                  until it has stayed Ready. It fails if it has not within this many
                  seconds (NotReady), or if one of its containers restarts (Restarted).
                  The default is not to wait.
                format: int64
                minimum: 1
                type: integer
              recipe:
                description: Runs an EphemeralJobRecipe, as it is when the job starts,
                  within its selector and its limits. The job then has no template,
                  inherit, defaultTarget, volumesOnly, captureLogs or files. Cannot
                  be changed.
                properties:
                  name:
                    description: The name of an EphemeralJobRecipe. The job's author
                      needs the verb use on it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  parameters:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: Values for the recipe's parameters. Each reaches
                      the container as an environment variable, exactly as it is here.
                    maxProperties: 32
                    type: object
                  target:
                    description: The container to target in place of each pod's default
                      one. Only for a recipe that has defaultTarget.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              replicas:
                description: The most pods to run in. A pod that is deleted after
                  it was entered still counts. The default is every match; more than
                  match is fine; 0 succeeds at once.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              requireAll:
                description: Fails the job (PodsSkipped) if it skips a matching pod
                  that has not finished and is not being deleted, or, with allContainers,
                  a container that is down.
                type: boolean
              selector:
                default: {}
                description: Picks pods by label. Pods that come to match while the
                  job is unfinished are taken too. Required, and not empty, unless
                  allPods is true. Cannot be changed.
                properties:
                  matchExpressions:
                    description: Further requirements, all of which must be met.
                    items:
                      properties:
                        key:
                          description: The label's name.
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also
                            matches where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: In and NotIn need values; Exists and DoesNotExist take
                        none
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(it, (it.operator in ['In',
                        'NotIn']) == (has(it.values) && size(it.values) > 0))
                  matchLabels:
                    additionalProperties:
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, each with exactly this
                      value.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key is not a valid label name, so no pod could match
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              slowStart:
                default: false
                description: 'Start with one pod, and allow one more at once for each
                  that succeeds, up to parallelism. With maxFailures: 0, the first
                  pod is a canary.'
                type: boolean
              startTimeoutSeconds:
                default: 300
                description: Seconds that an injected container has to start, image
                  pull included, before its pod counts as failed. The kubelet may
                  still start it later. The default is 300.
                format: int64
                minimum: 1
                type: integer
              stopPolicy:
                default: Stop
                description: What happens to running containers at a deadline, timeout,
                  cancel or deletion. Stop (the default) sends TERM, and KILL after
                  10 s, from a second ephemeral container; that needs targetContainerName
                  or a shared PID namespace, and sh in the image. Leave lets them
                  run.
                enum:
                - Stop
                - Leave
                type: string
              template:
                description: What to run in each pod. A job has either this or recipe.
                  Cannot be changed.
                properties:
                  ephemeralContainers:
                    description: 1 to 16 containers, added to each pod together. A
                      pod has succeeded when all of them have exited with 0.
                    items:
                      properties:
                        args:
                          description: Arguments that follow the command or the image's
                            entrypoint.
                          items:
                            type: string
                          type: array
                        command:
                          description: The program and its first arguments, in place
                            of the image's entrypoint. No shell is involved unless
                            you name one. Exit code 0 is success.
                          items:
                            type: string
                          type: array
                        env:
                          description: Environment variables, as in any pod's container.
                            The operator adds KRUISE_EJOB_ID, the job's UID.
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                              valueFrom:
                                properties:
                                  configMapKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  fileKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      optional:
                                        type: boolean
                                      path:
                                        type: string
                                      volumeName:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    - volumeName
                                    type: object
                                  resourceFieldRef:
                                    properties:
                                      containerName:
                                        type: string
                                      divisor:
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        envFrom:
                          description: ConfigMaps and Secrets whose keys become environment
                            variables.
                          items:
                            properties:
                              configMapRef:
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              prefix:
                                type: string
                              secretRef:
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                            type: object
                          type: array
                        image:
                          description: The image to run. Its pull counts towards startTimeoutSeconds.
                          pattern: ^\S+$
                          type: string
                        imagePullPolicy:
                          description: Always, IfNotPresent or Never. The default
                            is Always for the tag latest or no tag, else IfNotPresent.
                          enum:
                          - Always
                          - IfNotPresent
                          - Never
                          type: string
                        lifecycle:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        livenessProbe:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: The container's name in each pod. An ephemeral
                            container is never removed, so a pod that already has
                            one of this name is skipped (NameTaken).
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        ports:
                          description: Not allowed for an ephemeral container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        readinessProbe:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resizePolicy:
                          description: Not allowed for an ephemeral container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        resources:
                          default: {}
                          description: 'Must be empty: an ephemeral container uses
                            what the pod already has.'
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        securityContext:
                          description: The user, capabilities and other privileges.
                            Pod Security admission judges them for each pod.
                          properties:
                            allowPrivilegeEscalation:
                              type: boolean
                            appArmorProfile:
                              properties:
                                localhostProfile:
                                  type: string
                                type:
                                  type: string
                              required:
                              - type
                              type: object
                            capabilities:
                              properties:
                                add:
                                  items:
                                    type: string
                                  type: array
                                drop:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            privileged:
                              type: boolean
                            procMount:
                              type: string
                            readOnlyRootFilesystem:
                              type: boolean
                            runAsGroup:
                              format: int64
                              type: integer
                            runAsNonRoot:
                              type: boolean
                            runAsUser:
                              format: int64
                              type: integer
                            seLinuxOptions:
                              properties:
                                level:
                                  type: string
                                role:
                                  type: string
                                type:
                                  type: string
                                user:
                                  type: string
                              type: object
                            seccompProfile:
                              properties:
                                localhostProfile:
                                  type: string
                                type:
                                  type: string
                              required:
                              - type
                              type: object
                            windowsOptions:
                              properties:
                                gmsaCredentialSpec:
                                  type: string
                                gmsaCredentialSpecName:
                                  type: string
                                hostProcess:
                                  type: boolean
                                runAsUserName:
                                  type: string
                              type: object
                          type: object
                        startupProbe:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        stdin:
                          description: Keep standard input open, for kubectl attach.
                          type: boolean
                        stdinOnce:
                          description: Close standard input when the first attached
                            client leaves.
                          type: boolean
                        targetContainerName:
                          description: 'A container or init container of the pod whose
                            processes this one sees. With inherit: [Process] its files
                            are under $TARGET_ROOT. The job enters a pod only while
                            that container runs, and skips pods that do not have it.'
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        terminationMessagePath:
                          description: The file whose content is kept with the result,
                            up to 4096 bytes. The default is /dev/termination-log.
                          type: string
                        terminationMessagePolicy:
                          description: File, or FallbackToLogsOnError to keep the
                            end of the log when the command fails and wrote no message.
                          enum:
                          - File
                          - FallbackToLogsOnError
                          type: string
                        tty:
                          description: Give the container a terminal.
                          type: boolean
                        volumeDevices:
                          description: Block volumes of the pod to attach.
                          items:
                            properties:
                              devicePath:
                                type: string
                              name:
                                type: string
                            required:
                            - devicePath
                            - name
                            type: object
                          type: array
                        volumeMounts:
                          description: Volumes of the pod to mount. A pod that lacks
                            one refuses the container. subPath is not allowed.
                          items:
                            properties:
                              bindMountOptions:
                                items:
                                  type: string
                                type: array
                              mountPath:
                                type: string
                              mountPropagation:
                                type: string
                              name:
                                type: string
                              readOnly:
                                type: boolean
                              recursiveReadOnly:
                                type: string
                              subPath:
                                type: string
                              subPathExpr:
                                type: string
                            required:
                            - mountPath
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        workingDir:
                          description: The directory to start in, in place of the
                            image's.
                          type: string
                      required:
                      - image
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .ports
                        message: not allowed for an ephemeral container
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.ports) || size(self.ports)
                          == 0
                      - fieldPath: .resizePolicy
                        message: not allowed for an ephemeral container
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.resizePolicy) || size(self.resizePolicy)
                          == 0
                      - fieldPath: .env
                        message: KRUISE_EJOB_ID is set by the operator
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.env) || self.env.all(it,
                          it.name != 'KRUISE_EJOB_ID')
                      - fieldPath: .volumeMounts
                        message: subPath is not allowed for an ephemeral container
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.volumeMounts) || self.volumeMounts.all(it,
                          (!has(it.subPath) || it.subPath == '') && (!has(it.subPathExpr)
                          || it.subPathExpr == ''))
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - ephemeralContainers
                type: object
              ttlSecondsAfterFailed:
                description: Takes the place of ttlSecondsAfterFinished if the job
                  has failed.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              ttlSecondsAfterFinished:
                default: 1800
                description: Seconds from status.completionTime until the job and
                  its results are deleted. 0 is at once. Can be edited until then.
                  The default is 1800.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              uniqueNames:
                default: false
                description: Adds a suffix from the job's UID to each container's
                  name, so that the same manifest can run again in the same pods.
                  A name that is too long for it is cut. Cannot be changed.
                type: boolean
              volumesOnly:
                description: 'For a target that may be down. The command sees none
                  of its processes: it runs as the target''s user, with the target''s
                  volumes read-only under $TARGET_ROOT. It needs sh and sleep in the
                  image, and ends itself at podTimeoutSeconds, or after 600. The target
                  is each pod''s default container, unless targetContainerName names
                  one. Cannot be changed.'
                type: boolean
            type: object
            x-kubernetes-validations:
            - fieldPath: .selector
              message: 'is missing or empty; to run in every pod of the namespace,
                set allPods: true'
              optionalOldSelf: true
              rule: oldSelf.hasValue() || self.allPods || has(self.selector.matchLabels)
                && size(self.selector.matchLabels) > 0 || has(self.selector.matchExpressions)
                && size(self.selector.matchExpressions) > 0
            - fieldPath: .template
              message: is required, unless the job has a recipe
              optionalOldSelf: true
              rule: oldSelf.hasValue() || has(self.template) || has(self.recipe)
            - fieldPath: .inherit
              message: needs targetContainerName in every container, or defaultTarget
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.inherit) || size(self.inherit)
                == 0 || has(self.defaultTarget) && self.defaultTarget || has(self.allContainers)
                && self.allContainers || has(self.volumesOnly) && self.volumesOnly
                || !has(self.template) || self.template.ephemeralContainers.all(it,
                has(it.targetContainerName))
            - fieldPath: .inherit
              message: Process sets TARGET_PID and TARGET_ROOT, so no container may
                have them in env
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.inherit) || !('Process' in self.inherit)
                || !has(self.template) || self.template.ephemeralContainers.all(it,
                !has(it.env) || it.env.all(variable, variable.name != 'TARGET_PID'
                && variable.name != 'TARGET_ROOT'))
            - fieldPath: .allContainers
              message: needs a container with no targetContainerName
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.allContainers) || !self.allContainers
                || !has(self.template) || self.template.ephemeralContainers.exists(it,
                !has(it.targetContainerName))
            - fieldPath: .volumesOnly
              message: needs a command in every container
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.volumesOnly) || !self.volumesOnly
                || !has(self.template) || self.template.ephemeralContainers.all(it,
                has(it.command) && size(it.command) > 0)
            - fieldPath: .files
              message: needs a command in every container
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.files) || !has(self.template)
                || self.template.ephemeralContainers.all(it, has(it.command) && size(it.command)
                > 0)
            - fieldPath: .minReadySeconds
              message: needs readyTimeoutSeconds
              rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
            - fieldPath: .template
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.template)'
            - fieldPath: .inherit
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.inherit)'
            - fieldPath: .defaultTarget
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.defaultTarget)'
            - fieldPath: .volumesOnly
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.volumesOnly)'
            - fieldPath: .captureLogs
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.captureLogs)'
            - fieldPath: .files
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.files)'
            - fieldPath: .stopPolicy
              message: must be Stop in a job that has a recipe, or the recipe's timeout
                would not hold
              rule: '!has(self.recipe) || self.stopPolicy == ''Stop'''
            - fieldPath: .startTimeoutSeconds
              message: must be at least 300 in a job that has a recipe
              rule: '!has(self.recipe) || self.startTimeoutSeconds >= 300'
          status:
            description: How far the job has come. Counts are of pods. Each pod's
              own result is in the job's EphemeralJobResult objects.
            properties:
              completionTime:
                description: When the job finished, with every result stored. The
                  TTL counts from here.
                format: date-time
                type: string
              conditions:
                description: Finished is true at either end and gives the reason;
                  until then it says what the job is waiting for. Also Initialized,
                  MatchedEmpty, JobSucceeded, JobFailed, Reconciling, and Stalled,
                  which is true while something keeps the job from going on and once
                  it has failed.
                items:
                  properties:
                    lastProbeTime:
                      description: Written by OpenKruise only.
                      format: date-time
                      type: string
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                maxItems: 32
                type: array
              failed:
                description: Ended any other way. failures says why.
                format: int32
                minimum: 0
                type: integer
              failures:
                description: The first ten distinct causes of failure.
                items:
                  properties:
                    count:
                      description: How many pods failed this way.
                      format: int32
                      minimum: 0
                      type: integer
                    message:
                      description: What the kubelet or the API server said about that
                        pod. Never the command's output.
                      type: string
                    pod:
                      description: The first of them.
                      type: string
                    reason:
                      description: The reason in these pods' results.
                      type: string
                  type: object
                type: array
              filesService:
                description: For a job that keeps files, the Service that serves them,
                  as NAMESPACE/NAME.
                type: string
              match:
                description: Targets past, present and to come, capped by replicas.
                  Skipped pods are not among them.
                format: int32
                minimum: 0
                type: integer
              observedGeneration:
                description: The metadata.generation that this status answers to.
                format: int64
                type: integer
              phase:
                description: Waiting (nothing has started), Running, Paused, Succeeded
                  or Failed. Only completionTime means that the job has finished.
                type: string
              recipe:
                description: Which version of spec.recipe the job runs.
                properties:
                  captureLogs:
                    description: The recipe's captureLogs.
                    properties:
                      tailBytes:
                        description: 'How much of the end of each log to keep: 1 to
                          65536 bytes. The default is 4096.'
                        format: int32
                        maximum: 65536
                        minimum: 1
                        type: integer
                    type: object
                  containers:
                    description: The names in the recipe's template.
                    items:
                      type: string
                    type: array
                  digest:
                    description: The SHA-256 of the recipe's spec, without its description.
                    type: string
                  files:
                    description: The recipe's files.
                    properties:
                      maxBytes:
                        description: The most that is kept from one pod, such as 2Gi.
                          The default is 1Gi, and the most is 48Gi.
                        minimum: 1
                        pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                        x-kubernetes-int-or-string: true
                    type: object
                  generation:
                    description: The recipe's metadata.generation when the job started.
                    format: int64
                    type: integer
                  limits:
                    description: The recipe's ceilings. The job runs with the lower
                      of each and its own.
                    properties:
                      maxUnavailable:
                        description: The most pods that may be in flight or not Ready.
                        maximum: 2147483647
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      minReadySeconds:
                        description: The least time that a pod must stay Ready. Needs
                          readyTimeoutSeconds.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      parallelism:
                        description: The most pods that one job may have in flight
                          at once.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      podTimeoutSeconds:
                        description: The longest that the command may run in one pod.
                        format: int64
                        minimum: 1
                        type: integer
                      readyTimeoutSeconds:
                        description: Each pod is waited for until it has stayed Ready.
                          A job may wait longer, but not give up sooner.
                        format: int64
                        minimum: 1
                        type: integer
                      replicas:
                        description: The most pods that one job may run in.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .minReadySeconds
                      message: needs readyTimeoutSeconds
                      rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
                type: object
              running:
                description: Started, and not ended yet.
                format: int32
                minimum: 0
                type: integer
              skipped:
                description: Match the selector but cannot be entered. Final only
                  once the job has finished.
                format: int32
                minimum: 0
                type: integer
              startTime:
                description: When the operator took the job up. The deadline counts
                  from here.
                format: date-time
                type: string
              succeeded:
                description: Every container exited with 0.
                format: int32
                minimum: 0
                type: integer
              waiting:
                description: Injected, and not started yet.
                format: int32
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.selector
          message: cannot be changed; create a new job
          rule: has(self.spec.selector) == has(oldSelf.spec.selector) && (!has(self.spec.selector)
            || self.spec.selector == oldSelf.spec.selector) || has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.allPods
          message: cannot be changed; create a new job
          rule: has(self.spec.allPods) == has(oldSelf.spec.allPods) && (!has(self.spec.allPods)
            || self.spec.allPods == oldSelf.spec.allPods) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.podNames
          message: cannot be changed; create a new job
          rule: has(self.spec.podNames) == has(oldSelf.spec.podNames) && (!has(self.spec.podNames)
            || self.spec.podNames == oldSelf.spec.podNames) || has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.podUids
          message: cannot be changed; create a new job
          rule: has(self.spec.podUids) == has(oldSelf.spec.podUids) && (!has(self.spec.podUids)
            || self.spec.podUids == oldSelf.spec.podUids) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.nodeNames
          message: cannot be changed; create a new job
          rule: has(self.spec.nodeNames) == has(oldSelf.spec.nodeNames) && (!has(self.spec.nodeNames)
            || self.spec.nodeNames == oldSelf.spec.nodeNames) || has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.owners
          message: cannot be changed; create a new job
          rule: has(self.spec.owners) == has(oldSelf.spec.owners) && (!has(self.spec.owners)
            || self.spec.owners == oldSelf.spec.owners) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.template
          message: cannot be changed; create a new job
          rule: has(self.spec.template) == has(oldSelf.spec.template) && (!has(self.spec.template)
            || self.spec.template == oldSelf.spec.template) || has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.recipe
          message: cannot be changed; create a new job
          rule: has(self.spec.recipe) == has(oldSelf.spec.recipe) && (!has(self.spec.recipe)
            || self.spec.recipe == oldSelf.spec.recipe) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.defaultTarget
          message: cannot be changed; create a new job
          rule: has(self.spec.defaultTarget) == has(oldSelf.spec.defaultTarget) &&
            (!has(self.spec.defaultTarget) || self.spec.defaultTarget == oldSelf.spec.defaultTarget)
            || has(self.status) && has(self.status.conditions) && self.status.conditions.exists(it,
            has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.allContainers
          message: cannot be changed; create a new job
          rule: has(self.spec.allContainers) == has(oldSelf.spec.allContainers) &&
            (!has(self.spec.allContainers) || self.spec.allContainers == oldSelf.spec.allContainers)
            || has(self.status) && has(self.status.conditions) && self.status.conditions.exists(it,
            has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.volumesOnly
          message: cannot be changed; create a new job
          rule: has(self.spec.volumesOnly) == has(oldSelf.spec.volumesOnly) && (!has(self.spec.volumesOnly)
            || self.spec.volumesOnly == oldSelf.spec.volumesOnly) || has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.uniqueNames
          message: cannot be changed; create a new job
          rule: has(self.spec.uniqueNames) == has(oldSelf.spec.uniqueNames) && (!has(self.spec.uniqueNames)
            || self.spec.uniqueNames == oldSelf.spec.uniqueNames) || has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.inherit
          message: cannot be changed; create a new job
          rule: has(self.spec.inherit) == has(oldSelf.spec.inherit) && (!has(self.spec.inherit)
            || self.spec.inherit == oldSelf.spec.inherit) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.files
          message: cannot be changed; create a new job
          rule: has(self.spec.files) == has(oldSelf.spec.files) && (!has(self.spec.files)
            || self.spec.files == oldSelf.spec.files) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobresults.ejob.dev
spec:
  group: ejob.dev
  names:
    kind: EphemeralJobResult
    plural: ephemeraljobresults
    shortNames:
    - ejobresult
    - ejobresults
    singular: ephemeraljobresult
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: JOB
      type: string
    - jsonPath: .page
      name: PAGE
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One page of a job's per-pod results. Find a job's pages by the
          label ejob.dev/job-uid. Only the operator writes them, and they are deleted
          with the job.
        properties:
          journal:
            description: The operator's own notes, from which it carries on after
              a restart.
            properties:
              awaitUntil:
                description: When the one wait for pods that are not running yet is
                  over.
                format: date-time
                type: string
              claims:
                description: Pods that the operator may inject, in this order. A claim
                  lasts until a result or a release.
                items:
                  properties:
                    node:
                      description: The pod's node.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    sentAt:
                      description: When the patch was first sent. Noted for slow starters,
                        so that a restart does not reset their timeout.
                      format: date-time
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                  required:
                  - pod
                  - uid
                  type: object
                type: array
              failedStarts:
                description: How many pods in a row have failed to start.
                format: int32
                minimum: 0
                type: integer
              recipe:
                description: Which version of its recipe the job runs.
                properties:
                  captureLogs:
                    description: The recipe's captureLogs.
                    properties:
                      tailBytes:
                        description: 'How much of the end of each log to keep: 1 to
                          65536 bytes. The default is 4096.'
                        format: int32
                        maximum: 65536
                        minimum: 1
                        type: integer
                    type: object
                  containers:
                    description: The names in the recipe's template.
                    items:
                      type: string
                    type: array
                  digest:
                    description: The SHA-256 of the recipe's spec, without its description.
                    type: string
                  files:
                    description: The recipe's files.
                    properties:
                      maxBytes:
                        description: The most that is kept from one pod, such as 2Gi.
                          The default is 1Gi, and the most is 48Gi.
                        minimum: 1
                        pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                        x-kubernetes-int-or-string: true
                    type: object
                  generation:
                    description: The recipe's metadata.generation when the job started.
                    format: int64
                    type: integer
                  limits:
                    description: The recipe's ceilings. The job runs with the lower
                      of each and its own.
                    properties:
                      maxUnavailable:
                        description: The most pods that may be in flight or not Ready.
                        maximum: 2147483647
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      minReadySeconds:
                        description: The least time that a pod must stay Ready. Needs
                          readyTimeoutSeconds.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      parallelism:
                        description: The most pods that one job may have in flight
                          at once.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      podTimeoutSeconds:
                        description: The longest that the command may run in one pod.
                        format: int64
                        minimum: 1
                        type: integer
                      readyTimeoutSeconds:
                        description: Each pod is waited for until it has stayed Ready.
                          A job may wait longer, but not give up sooner.
                        format: int64
                        minimum: 1
                        type: integer
                      replicas:
                        description: The most pods that one job may run in.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .minReadySeconds
                      message: needs readyTimeoutSeconds
                      rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
                type: object
              released:
                description: Claims given up without an injection, by pod UID. They
                  apply before this page's claims.
                items:
                  type: string
                type: array
              state:
                description: 'Open: the page is still being written. Full: the next
                  page continues it. Last: the job has no more to say.'
                enum:
                - Open
                - Full
                - Last
                type: string
              unreached:
                description: How many targets were left when the job ended.
                format: int32
                minimum: 0
                type: integer
              verdict:
                description: Why the job ends. Once there is one, nothing more is
                  injected.
                properties:
                  message:
                    description: The cause, for people.
                    type: string
                  reason:
                    description: The cause, in one word.
                    enum:
                    - Completed
                    - PodsFailed
                    - DeadlineExceeded
                    - TooManyFailures
                    - CannotStart
                    - Cancelled
                    - NoTargets
                    - InvalidSpec
                    - PodsSkipped
                    - ResultsLost
                    - RecipeChanged
                    - PolicyMissing
                    type: string
                required:
                - reason
                type: object
              writer:
                description: The operator process that wrote the page last.
                type: string
              writtenAt:
                description: When it did.
                format: date-time
                type: string
            required:
            - state
            - writer
            type: object
          page:
            description: This page's number, from 0.
            format: int32
            minimum: 0
            type: integer
          results:
            description: One record a pod. A pod is on one page only, and its record
              never changes.
            items:
              properties:
                containers:
                  description: What is known of each injected container. Absent for
                    a pod that was not entered.
                  items:
                    properties:
                      exitCode:
                        description: Absent if the container was not seen to end.
                        format: int32
                        type: integer
                      finishedAt:
                        description: When the container ended, by its node's clock.
                        format: date-time
                        type: string
                      log:
                        description: With captureLogs, the end of the container's
                          log, from the start of a line. Bytes that are not UTF-8
                          are replaced.
                        type: string
                      logError:
                        description: Why the log, or a part of it, could not be fetched.
                        type: string
                      logTruncated:
                        description: True if log is not the whole log.
                        type: boolean
                      name:
                        description: The container's name in the pod. Empty if none
                          was injected, because the target was down.
                        type: string
                      reason:
                        description: The kubelet's word for how the container ended,
                          or for why it had not started.
                        type: string
                      startedAt:
                        description: When the container started, by its node's clock.
                        format: date-time
                        type: string
                      target:
                        description: With allContainers, which of the pod's own containers
                          this is about.
                        type: string
                      terminationMessage:
                        description: What the command wrote to its terminationMessagePath.
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                files:
                  description: With spec.files, the files that the store has whole.
                    kubectl ejob files fetches them.
                  items:
                    properties:
                      bytes:
                        description: Its length.
                        format: int64
                        minimum: 0
                        type: integer
                      name:
                        description: Its path below $EJOB_FILES. Where a pod gets
                          several containers, it begins with a folder for the container.
                        type: string
                      sha256:
                        description: The SHA-256 of its content.
                        type: string
                    required:
                    - bytes
                    - name
                    - sha256
                    type: object
                  type: array
                message:
                  description: Why, for people, then the target container if the pod
                    has several, and warnings about the answer. Never the command's
                    output.
                  type: string
                node:
                  description: The pod's node, if it had one.
                  type: string
                outcome:
                  description: Succeeded, Failed or Skipped.
                  enum:
                  - Succeeded
                  - Failed
                  - Skipped
                  type: string
                pod:
                  description: The pod's name.
                  type: string
                reason:
                  description: Why, in one word.
                  type: string
                stopped:
                  description: 'For a pod that was given up on, as at a deadline:
                    whether the command is known to have ended. If not, message says
                    why.'
                  type: boolean
                uid:
                  description: The pod's UID.
                  type: string
              required:
              - outcome
              - pod
              - reason
              - uid
              type: object
            type: array
        required:
        - journal
        - page
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: clusterephemeraljobs.ejob.dev
spec:
  group: ejob.dev
  names:
    kind: ClusterEphemeralJob
    plural: clusterephemeraljobs
    shortNames:
    - cejob
    - cejobs
    singular: clusterephemeraljob
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: STATUS
      type: string
    - jsonPath: .status.match
      name: MATCH
      type: integer
    - jsonPath: .status.succeeded
      name: SUCCEED
      type: integer
    - jsonPath: .status.failed
      name: FAILED
      type: integer
    - jsonPath: .status.running
      name: RUNNING
      type: integer
    - jsonPath: .status.waiting
      name: WAITING
      type: integer
    - jsonPath: .status.skipped
      name: SKIPPED
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Finished")].reason
      name: REASON
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Finished")].message
      name: MESSAGE
      priority: 1
      type: string
    - jsonPath: .spec.recipe.name
      name: RECIPE
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.ejob\.dev/author
      name: AUTHOR
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An EphemeralJob over the pods of many namespaces. Its limits
          hold across all of them.
        properties:
          spec:
            description: What to run, in which pods, and within which limits. The
              fields that choose pods and say what to run cannot be changed; the rest
              can be edited while the job runs.
            properties:
              activeDeadlineSeconds:
                description: Seconds from status.startTime until the job ends as Failed
                  (DeadlineExceeded). The default is no deadline.
                format: int64
                minimum: 1
                type: integer
              allContainers:
                description: A container with no targetContainerName runs once for
                  each running container of the pod, sidecars too, with that one as
                  its target. The pod still has one slot and one result. Cannot be
                  changed.
                type: boolean
              allNamespaces:
                description: Allows the empty namespaceSelector, which picks every
                  namespace but kube-system. Cannot be changed.
                type: boolean
              allPods:
                default: false
                description: Allows the empty selector, which picks every pod. Cannot
                  be changed.
                type: boolean
              cancel:
                default: false
                description: Ends the job as Failed (Cancelled), stops its containers
                  and keeps its results. Cannot be taken back.
                type: boolean
                x-kubernetes-validations:
                - message: cannot be taken back
                  rule: self || !oldSelf
              captureLogs:
                description: Keeps the end of each container's log with its result,
                  16 MiB a job at most. {} is enough to turn it on. A log that is
                  cut or cannot be fetched never changes an outcome.
                properties:
                  tailBytes:
                    default: 4096
                    description: 'How much of the end of each log to keep: 1 to 65536
                      bytes. The default is 4096.'
                    format: int32
                    maximum: 65536
                    minimum: 1
                    type: integer
                type: object
              defaultTarget:
                description: 'A container with no targetContainerName targets each
                  pod''s own default container: the one that the annotation kubectl.kubernetes.io/default-container
                  names, or else the first. Cannot be changed.'
                type: boolean
              files:
                description: Keeps what the command leaves in the folder $EJOB_FILES,
                  for as long as the job. {} is enough to turn it on. It needs an
                  operator that has a store, and sh, dd, mkdir, rm, sleep and stat
                  in the image. Cannot be changed.
                properties:
                  maxBytes:
                    description: The most that is kept from one pod, such as 2Gi.
                      The default is 1Gi, and the most is 48Gi.
                    minimum: 1
                    pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                    x-kubernetes-int-or-string: true
                type: object
              inherit:
                description: 'What to take from each pod''s target container: User
                  (runAsUser, runAsGroup, runAsNonRoot), SecurityContext (that user,
                  and its capabilities and profiles, but never privileged), VolumeMounts
                  (but for subPath mounts), Env (env and envFrom) and Process (the
                  variables TARGET_PID and TARGET_ROOT: its first process and its
                  root folder). What the template sets wins. Needs targetContainerName
                  or defaultTarget. Cannot be changed.'
                items:
                  enum:
                  - User
                  - VolumeMounts
                  - Process
                  - Env
                  - SecurityContext
                  type: string
                maxItems: 5
                type: array
                x-kubernetes-list-type: set
              keep:
                default: false
                description: Never delete the job, whatever its TTL. A GitOps tool
                  would create a deleted job again, and so rerun it.
                type: boolean
              maxFailures:
                description: 'How many pods may fail: a number, or a percentage of
                  status.match such as 10%, rounded down. With one more the job starts
                  nothing new, lets those in flight end, and fails (TooManyFailures).
                  Without it, only an app that is killed for memory does that, or
                  three pods in a row that fail to start (CannotStart).'
                maximum: 2147483647
                minimum: 0
                pattern: ^(100|[1-9]?[0-9])%$
                x-kubernetes-int-or-string: true
              maxPerNode:
                description: The most pods in flight on one node. The default is no
                  limit.
                format: int32
                maximum: 2147483647
                minimum: 1
                type: integer
              maxUnavailable:
                description: 'A Ready pod is entered only while fewer than this many
                  pods are in flight or not Ready: a number, or a percentage that
                  is rounded down, to at least 1. It counts all the pods of selector
                  and owners, whatever podNames and nodeNames say. The default is
                  no limit.'
                maximum: 2147483647
                minimum: 1
                pattern: ^(100|[1-9][0-9]?)%$
                x-kubernetes-int-or-string: true
              minReadySeconds:
                description: How long a pod must stay Ready. The default is long enough
                  for its readiness and liveness probes to notice a fault. Needs readyTimeoutSeconds.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              namespaceSelector:
                description: Picks namespaces by label, as they are at each moment.
                  kube-system is left out unless the selector names it, by the label
                  kubernetes.io/metadata.name. Required, and not empty, unless allNamespaces
                  is true. Cannot be changed.
                properties:
                  matchExpressions:
                    description: Further requirements, all of which must be met.
                    items:
                      properties:
                        key:
                          description: The label's name.
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also
                            matches where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: In and NotIn need values; Exists and DoesNotExist take
                        none
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(it, (it.operator in ['In',
                        'NotIn']) == (has(it.values) && size(it.values) > 0))
                  matchLabels:
                    additionalProperties:
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, each with exactly this
                      value.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key is not a valid label name, so no pod could match
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              nodeNames:
                description: Narrows the selector to the pods on these nodes, 1 to
                  5000 of them. Cannot be changed.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 5000
                minItems: 1
                type: array
              order:
                default: Oldest
                description: 'Which pods go first: Oldest (the default), Newest, Ordinal
                  (web-2 before web-10) or ReverseOrdinal. Ties go by name, and a
                  pod with no ordinal goes last.'
                enum:
                - Oldest
                - Newest
                - Ordinal
                - ReverseOrdinal
                type: string
              owners:
                description: Narrows the selector to the pods that one of these workloads
                  owns, 1 to 16 of them. A Deployment's pods are those of the ReplicaSets
                  that it has made, or makes while the job runs. Cannot be changed.
                items:
                  properties:
                    apiGroup:
                      description: The workload's API group, such as apps or batch.
                      maxLength: 253
                      pattern: ^[-a-z0-9.]*$
                      type: string
                    kind:
                      description: Its kind, such as Deployment, StatefulSet, DaemonSet,
                        ReplicaSet or Job.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    name:
                      description: Its name, in its pods' namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                  required:
                  - apiGroup
                  - kind
                  - name
                  type: object
                maxItems: 16
                minItems: 1
                type: array
              parallelism:
                default: 1
                description: The most pods in flight at once. A pod is in flight from
                  its patch until its result, so also while it pulls the image. 0
                  holds the job. The default is 1.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              paused:
                default: false
                description: Start nothing new. Running containers go on, their results
                  are collected, and the deadline keeps counting.
                type: boolean
              podNames:
                description: 'Narrows the selector to these pods, 1 to 5000 of them:
                  NAMESPACE/NAME, or NAME in any. Cannot be changed.'
                items:
                  maxLength: 317
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                maxItems: 5000
                minItems: 1
                type: array
              podTimeoutSeconds:
                description: The longest that the command may run in one pod. It is
                  then stopped, and the pod fails (PodTimeout). The default is no
                  limit.
                format: int64
                minimum: 1
                type: integer
              podUids:
                description: Narrows the selector to the pods of these UIDs, 1 to
                  64 of them, and not to later ones of the same names. The first goes
                  first. If none can be entered within 30 s, the job fails (NoTargets).
                  Cannot be changed.
                items:
                  maxLength: 64
                  type: string
                maxItems: 64
                minItems: 1
                type: array
              readyTimeoutSeconds:
                description: After its command has succeeded, a pod keeps its slot
                  until it has stayed Ready. It fails if it has not within this many
                  seconds (NotReady), or if one of its containers restarts (Restarted).
                  The default is not to wait.
                format: int64
                minimum: 1
                type: integer
              recipe:
                description: Runs an EphemeralJobRecipe, as it is when the job starts,
                  within its selector and its limits. The job then has no template,
                  inherit, defaultTarget, volumesOnly, captureLogs or files. Cannot
                  be changed.
                properties:
                  name:
                    description: The name of an EphemeralJobRecipe. The job's author
                      needs the verb use on it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  parameters:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: Values for the recipe's parameters. Each reaches
                      the container as an environment variable, exactly as it is here.
                    maxProperties: 32
                    type: object
                  target:
                    description: The container to target in place of each pod's default
                      one. Only for a recipe that has defaultTarget.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              replicas:
                description: The most pods to run in. A pod that is deleted after
                  it was entered still counts. The default is every match; more than
                  match is fine; 0 succeeds at once.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              requireAll:
                description: Fails the job (PodsSkipped) if it skips a matching pod
                  that has not finished and is not being deleted, or, with allContainers,
                  a container that is down.
                type: boolean
              selector:
                default: {}
                description: Picks pods by label. Pods that come to match while the
                  job is unfinished are taken too. Required, and not empty, unless
                  allPods is true. Cannot be changed.
                properties:
                  matchExpressions:
                    description: Further requirements, all of which must be met.
                    items:
                      properties:
                        key:
                          description: The label's name.
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also
                            matches where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: In and NotIn need values; Exists and DoesNotExist take
                        none
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(it, (it.operator in ['In',
                        'NotIn']) == (has(it.values) && size(it.values) > 0))
                  matchLabels:
                    additionalProperties:
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, each with exactly this
                      value.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key is not a valid label name, so no pod could match
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              slowStart:
                default: false
                description: 'Start with one pod, and allow one more at once for each
                  that succeeds, up to parallelism. With maxFailures: 0, the first
                  pod is a canary.'
                type: boolean
              startTimeoutSeconds:
                default: 300
                description: Seconds that an injected container has to start, image
                  pull included, before its pod counts as failed. The kubelet may
                  still start it later. The default is 300.
                format: int64
                minimum: 1
                type: integer
              stopPolicy:
                default: Stop
                description: What happens to running containers at a deadline, timeout,
                  cancel or deletion. Stop (the default) sends TERM, and KILL after
                  10 s, from a second ephemeral container; that needs targetContainerName
                  or a shared PID namespace, and sh in the image. Leave lets them
                  run.
                enum:
                - Stop
                - Leave
                type: string
              template:
                description: What to run in each pod. A job has either this or recipe.
                  Cannot be changed.
                properties:
                  ephemeralContainers:
                    description: 1 to 16 containers, added to each pod together. A
                      pod has succeeded when all of them have exited with 0.
                    items:
                      properties:
                        args:
                          description: Arguments that follow the command or the image's
                            entrypoint.
                          items:
                            type: string
                          type: array
                        command:
                          description: The program and its first arguments, in place
                            of the image's entrypoint. No shell is involved unless
                            you name one. Exit code 0 is success.
                          items:
                            type: string
                          type: array
                        env:
                          description: Environment variables, as in any pod's container.
                            The operator adds KRUISE_EJOB_ID, the job's UID.
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                              valueFrom:
                                properties:
                                  configMapKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  fileKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      optional:
                                        type: boolean
                                      path:
                                        type: string
                                      volumeName:
                                        type: string
                                    required:
                                    - key
                                    - path
                                    - volumeName
                                    type: object
                                  resourceFieldRef:
                                    properties:
                                      containerName:
                                        type: string
                                      divisor:
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        envFrom:
                          description: ConfigMaps and Secrets whose keys become environment
                            variables.
                          items:
                            properties:
                              configMapRef:
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                              prefix:
                                type: string
                              secretRef:
                                properties:
                                  name:
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - name
                                type: object
                            type: object
                          type: array
                        image:
                          description: The image to run. Its pull counts towards startTimeoutSeconds.
                          pattern: ^\S+$
                          type: string
                        imagePullPolicy:
                          description: Always, IfNotPresent or Never. The default
                            is Always for the tag latest or no tag, else IfNotPresent.
                          enum:
                          - Always
                          - IfNotPresent
                          - Never
                          type: string
                        lifecycle:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        livenessProbe:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: The container's name in each pod. An ephemeral
                            container is never removed, so a pod that already has
                            one of this name is skipped (NameTaken).
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        ports:
                          description: Not allowed for an ephemeral container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        readinessProbe:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resizePolicy:
                          description: Not allowed for an ephemeral container.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        resources:
                          default: {}
                          description: 'Must be empty: an ephemeral container uses
                            what the pod already has.'
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        securityContext:
                          description: The user, capabilities and other privileges.
                            Pod Security admission judges them for each pod.
                          properties:
                            allowPrivilegeEscalation:
                              type: boolean
                            appArmorProfile:
                              properties:
                                localhostProfile:
                                  type: string
                                type:
                                  type: string
                              required:
                              - type
                              type: object
                            capabilities:
                              properties:
                                add:
                                  items:
                                    type: string
                                  type: array
                                drop:
                                  items:
                                    type: string
                                  type: array
                              type: object
                            privileged:
                              type: boolean
                            procMount:
                              type: string
                            readOnlyRootFilesystem:
                              type: boolean
                            runAsGroup:
                              format: int64
                              type: integer
                            runAsNonRoot:
                              type: boolean
                            runAsUser:
                              format: int64
                              type: integer
                            seLinuxOptions:
                              properties:
                                level:
                                  type: string
                                role:
                                  type: string
                                type:
                                  type: string
                                user:
                                  type: string
                              type: object
                            seccompProfile:
                              properties:
                                localhostProfile:
                                  type: string
                                type:
                                  type: string
                              required:
                              - type
                              type: object
                            windowsOptions:
                              properties:
                                gmsaCredentialSpec:
                                  type: string
                                gmsaCredentialSpecName:
                                  type: string
                                hostProcess:
                                  type: boolean
                                runAsUserName:
                                  type: string
                              type: object
                          type: object
                        startupProbe:
                          description: Not allowed for an ephemeral container.
                          maxProperties: 0
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        stdin:
                          description: Keep standard input open, for kubectl attach.
                          type: boolean
                        stdinOnce:
                          description: Close standard input when the first attached
                            client leaves.
                          type: boolean
                        targetContainerName:
                          description: 'A container or init container of the pod whose
                            processes this one sees. With inherit: [Process] its files
                            are under $TARGET_ROOT. The job enters a pod only while
                            that container runs, and skips pods that do not have it.'
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        terminationMessagePath:
                          description: The file whose content is kept with the result,
                            up to 4096 bytes. The default is /dev/termination-log.
                          type: string
                        terminationMessagePolicy:
                          description: File, or FallbackToLogsOnError to keep the
                            end of the log when the command fails and wrote no message.
                          enum:
                          - File
                          - FallbackToLogsOnError
                          type: string
                        tty:
                          description: Give the container a terminal.
                          type: boolean
                        volumeDevices:
                          description: Block volumes of the pod to attach.
                          items:
                            properties:
                              devicePath:
                                type: string
                              name:
                                type: string
                            required:
                            - devicePath
                            - name
                            type: object
                          type: array
                        volumeMounts:
                          description: Volumes of the pod to mount. A pod that lacks
                            one refuses the container. subPath is not allowed.
                          items:
                            properties:
                              bindMountOptions:
                                items:
                                  type: string
                                type: array
                              mountPath:
                                type: string
                              mountPropagation:
                                type: string
                              name:
                                type: string
                              readOnly:
                                type: boolean
                              recursiveReadOnly:
                                type: string
                              subPath:
                                type: string
                              subPathExpr:
                                type: string
                            required:
                            - mountPath
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        workingDir:
                          description: The directory to start in, in place of the
                            image's.
                          type: string
                      required:
                      - image
                      - name
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .ports
                        message: not allowed for an ephemeral container
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.ports) || size(self.ports)
                          == 0
                      - fieldPath: .resizePolicy
                        message: not allowed for an ephemeral container
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.resizePolicy) || size(self.resizePolicy)
                          == 0
                      - fieldPath: .env
                        message: KRUISE_EJOB_ID is set by the operator
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.env) || self.env.all(it,
                          it.name != 'KRUISE_EJOB_ID')
                      - fieldPath: .volumeMounts
                        message: subPath is not allowed for an ephemeral container
                        optionalOldSelf: true
                        rule: oldSelf.hasValue() || !has(self.volumeMounts) || self.volumeMounts.all(it,
                          (!has(it.subPath) || it.subPath == '') && (!has(it.subPathExpr)
                          || it.subPathExpr == ''))
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - ephemeralContainers
                type: object
              ttlSecondsAfterFailed:
                description: Takes the place of ttlSecondsAfterFinished if the job
                  has failed.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              ttlSecondsAfterFinished:
                default: 1800
                description: Seconds from status.completionTime until the job and
                  its results are deleted. 0 is at once. Can be edited until then.
                  The default is 1800.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              uniqueNames:
                default: false
                description: Adds a suffix from the job's UID to each container's
                  name, so that the same manifest can run again in the same pods.
                  A name that is too long for it is cut. Cannot be changed.
                type: boolean
              volumesOnly:
                description: 'For a target that may be down. The command sees none
                  of its processes: it runs as the target''s user, with the target''s
                  volumes read-only under $TARGET_ROOT. It needs sh and sleep in the
                  image, and ends itself at podTimeoutSeconds, or after 600. The target
                  is each pod''s default container, unless targetContainerName names
                  one. Cannot be changed.'
                type: boolean
            type: object
            x-kubernetes-validations:
            - fieldPath: .selector
              message: 'is missing or empty; to run in every pod of the namespace,
                set allPods: true'
              optionalOldSelf: true
              rule: oldSelf.hasValue() || self.allPods || has(self.selector.matchLabels)
                && size(self.selector.matchLabels) > 0 || has(self.selector.matchExpressions)
                && size(self.selector.matchExpressions) > 0
            - fieldPath: .template
              message: is required, unless the job has a recipe
              optionalOldSelf: true
              rule: oldSelf.hasValue() || has(self.template) || has(self.recipe)
            - fieldPath: .inherit
              message: needs targetContainerName in every container, or defaultTarget
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.inherit) || size(self.inherit)
                == 0 || has(self.defaultTarget) && self.defaultTarget || has(self.allContainers)
                && self.allContainers || has(self.volumesOnly) && self.volumesOnly
                || !has(self.template) || self.template.ephemeralContainers.all(it,
                has(it.targetContainerName))
            - fieldPath: .inherit
              message: Process sets TARGET_PID and TARGET_ROOT, so no container may
                have them in env
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.inherit) || !('Process' in self.inherit)
                || !has(self.template) || self.template.ephemeralContainers.all(it,
                !has(it.env) || it.env.all(variable, variable.name != 'TARGET_PID'
                && variable.name != 'TARGET_ROOT'))
            - fieldPath: .allContainers
              message: needs a container with no targetContainerName
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.allContainers) || !self.allContainers
                || !has(self.template) || self.template.ephemeralContainers.exists(it,
                !has(it.targetContainerName))
            - fieldPath: .volumesOnly
              message: needs a command in every container
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.volumesOnly) || !self.volumesOnly
                || !has(self.template) || self.template.ephemeralContainers.all(it,
                has(it.command) && size(it.command) > 0)
            - fieldPath: .files
              message: needs a command in every container
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !has(self.files) || !has(self.template)
                || self.template.ephemeralContainers.all(it, has(it.command) && size(it.command)
                > 0)
            - fieldPath: .minReadySeconds
              message: needs readyTimeoutSeconds
              rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
            - fieldPath: .template
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.template)'
            - fieldPath: .inherit
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.inherit)'
            - fieldPath: .defaultTarget
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.defaultTarget)'
            - fieldPath: .volumesOnly
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.volumesOnly)'
            - fieldPath: .captureLogs
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.captureLogs)'
            - fieldPath: .files
              message: cannot go with recipe, which says what runs and what is kept
              rule: '!has(self.recipe) || !has(self.files)'
            - fieldPath: .stopPolicy
              message: must be Stop in a job that has a recipe, or the recipe's timeout
                would not hold
              rule: '!has(self.recipe) || self.stopPolicy == ''Stop'''
            - fieldPath: .startTimeoutSeconds
              message: must be at least 300 in a job that has a recipe
              rule: '!has(self.recipe) || self.startTimeoutSeconds >= 300'
            - fieldPath: .namespaceSelector
              message: 'is missing or empty; to run in every namespace but kube-system,
                set allNamespaces: true'
              optionalOldSelf: true
              rule: oldSelf.hasValue() || has(self.allNamespaces) && self.allNamespaces
                || has(self.namespaceSelector) && (has(self.namespaceSelector.matchLabels)
                && size(self.namespaceSelector.matchLabels) > 0 || has(self.namespaceSelector.matchExpressions)
                && size(self.namespaceSelector.matchExpressions) > 0)
          status:
            description: How far the job has come. Counts are of pods. Each pod's
              own result is in the job's EphemeralJobResult objects.
            properties:
              completionTime:
                description: When the job finished, with every result stored. The
                  TTL counts from here.
                format: date-time
                type: string
              conditions:
                description: Finished is true at either end and gives the reason;
                  until then it says what the job is waiting for. Also Initialized,
                  MatchedEmpty, JobSucceeded, JobFailed, Reconciling, and Stalled,
                  which is true while something keeps the job from going on and once
                  it has failed.
                items:
                  properties:
                    lastProbeTime:
                      description: Written by OpenKruise only.
                      format: date-time
                      type: string
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                maxItems: 32
                type: array
              failed:
                description: Ended any other way. failures says why.
                format: int32
                minimum: 0
                type: integer
              failures:
                description: The first ten distinct causes of failure.
                items:
                  properties:
                    count:
                      description: How many pods failed this way.
                      format: int32
                      minimum: 0
                      type: integer
                    message:
                      description: What the kubelet or the API server said about that
                        pod. Never the command's output.
                      type: string
                    pod:
                      description: The first of them.
                      type: string
                    reason:
                      description: The reason in these pods' results.
                      type: string
                  type: object
                type: array
              filesService:
                description: For a job that keeps files, the Service that serves them,
                  as NAMESPACE/NAME.
                type: string
              match:
                description: Targets past, present and to come, capped by replicas.
                  Skipped pods are not among them.
                format: int32
                minimum: 0
                type: integer
              observedGeneration:
                description: The metadata.generation that this status answers to.
                format: int64
                type: integer
              phase:
                description: Waiting (nothing has started), Running, Paused, Succeeded
                  or Failed. Only completionTime means that the job has finished.
                type: string
              recipe:
                description: Which version of spec.recipe the job runs.
                properties:
                  captureLogs:
                    description: The recipe's captureLogs.
                    properties:
                      tailBytes:
                        description: 'How much of the end of each log to keep: 1 to
                          65536 bytes. The default is 4096.'
                        format: int32
                        maximum: 65536
                        minimum: 1
                        type: integer
                    type: object
                  containers:
                    description: The names in the recipe's template.
                    items:
                      type: string
                    type: array
                  digest:
                    description: The SHA-256 of the recipe's spec, without its description.
                    type: string
                  files:
                    description: The recipe's files.
                    properties:
                      maxBytes:
                        description: The most that is kept from one pod, such as 2Gi.
                          The default is 1Gi, and the most is 48Gi.
                        minimum: 1
                        pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                        x-kubernetes-int-or-string: true
                    type: object
                  generation:
                    description: The recipe's metadata.generation when the job started.
                    format: int64
                    type: integer
                  limits:
                    description: The recipe's ceilings. The job runs with the lower
                      of each and its own.
                    properties:
                      maxUnavailable:
                        description: The most pods that may be in flight or not Ready.
                        maximum: 2147483647
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      minReadySeconds:
                        description: The least time that a pod must stay Ready. Needs
                          readyTimeoutSeconds.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      parallelism:
                        description: The most pods that one job may have in flight
                          at once.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      podTimeoutSeconds:
                        description: The longest that the command may run in one pod.
                        format: int64
                        minimum: 1
                        type: integer
                      readyTimeoutSeconds:
                        description: Each pod is waited for until it has stayed Ready.
                          A job may wait longer, but not give up sooner.
                        format: int64
                        minimum: 1
                        type: integer
                      replicas:
                        description: The most pods that one job may run in.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .minReadySeconds
                      message: needs readyTimeoutSeconds
                      rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
                type: object
              running:
                description: Started, and not ended yet.
                format: int32
                minimum: 0
                type: integer
              skipped:
                description: Match the selector but cannot be entered. Final only
                  once the job has finished.
                format: int32
                minimum: 0
                type: integer
              startTime:
                description: When the operator took the job up. The deadline counts
                  from here.
                format: date-time
                type: string
              succeeded:
                description: Every container exited with 0.
                format: int32
                minimum: 0
                type: integer
              waiting:
                description: Injected, and not started yet.
                format: int32
                minimum: 0
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.selector
          message: cannot be changed; create a new job
          rule: has(self.spec.selector) == has(oldSelf.spec.selector) && (!has(self.spec.selector)
            || self.spec.selector == oldSelf.spec.selector) || has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.allPods
          message: cannot be changed; create a new job
          rule: has(self.spec.allPods) == has(oldSelf.spec.allPods) && (!has(self.spec.allPods)
            || self.spec.allPods == oldSelf.spec.allPods) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.podNames
          message: cannot be changed; create a new job
          rule: has(self.spec.podNames) == has(oldSelf.spec.podNames) && (!has(self.spec.podNames)
            || self.spec.podNames == oldSelf.spec.podNames) || has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.podUids
          message: cannot be changed; create a new job
          rule: has(self.spec.podUids) == has(oldSelf.spec.podUids) && (!has(self.spec.podUids)
            || self.spec.podUids == oldSelf.spec.podUids) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.nodeNames
          message: cannot be changed; create a new job
          rule: has(self.spec.nodeNames) == has(oldSelf.spec.nodeNames) && (!has(self.spec.nodeNames)
            || self.spec.nodeNames == oldSelf.spec.nodeNames) || has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.owners
          message: cannot be changed; create a new job
          rule: has(self.spec.owners) == has(oldSelf.spec.owners) && (!has(self.spec.owners)
            || self.spec.owners == oldSelf.spec.owners) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.template
          message: cannot be changed; create a new job
          rule: has(self.spec.template) == has(oldSelf.spec.template) && (!has(self.spec.template)
            || self.spec.template == oldSelf.spec.template) || has(self.status) &&
            has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.recipe
          message: cannot be changed; create a new job
          rule: has(self.spec.recipe) == has(oldSelf.spec.recipe) && (!has(self.spec.recipe)
            || self.spec.recipe == oldSelf.spec.recipe) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.defaultTarget
          message: cannot be changed; create a new job
          rule: has(self.spec.defaultTarget) == has(oldSelf.spec.defaultTarget) &&
            (!has(self.spec.defaultTarget) || self.spec.defaultTarget == oldSelf.spec.defaultTarget)
            || has(self.status) && has(self.status.conditions) && self.status.conditions.exists(it,
            has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.allContainers
          message: cannot be changed; create a new job
          rule: has(self.spec.allContainers) == has(oldSelf.spec.allContainers) &&
            (!has(self.spec.allContainers) || self.spec.allContainers == oldSelf.spec.allContainers)
            || has(self.status) && has(self.status.conditions) && self.status.conditions.exists(it,
            has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.volumesOnly
          message: cannot be changed; create a new job
          rule: has(self.spec.volumesOnly) == has(oldSelf.spec.volumesOnly) && (!has(self.spec.volumesOnly)
            || self.spec.volumesOnly == oldSelf.spec.volumesOnly) || has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.uniqueNames
          message: cannot be changed; create a new job
          rule: has(self.spec.uniqueNames) == has(oldSelf.spec.uniqueNames) && (!has(self.spec.uniqueNames)
            || self.spec.uniqueNames == oldSelf.spec.uniqueNames) || has(self.status)
            && has(self.status.conditions) && self.status.conditions.exists(it, has(it.reason)
            && it.reason == 'InvalidSpec')
        - fieldPath: .spec.inherit
          message: cannot be changed; create a new job
          rule: has(self.spec.inherit) == has(oldSelf.spec.inherit) && (!has(self.spec.inherit)
            || self.spec.inherit == oldSelf.spec.inherit) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.files
          message: cannot be changed; create a new job
          rule: has(self.spec.files) == has(oldSelf.spec.files) && (!has(self.spec.files)
            || self.spec.files == oldSelf.spec.files) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.namespaceSelector
          message: cannot be changed; create a new job
          rule: has(self.spec.namespaceSelector) == has(oldSelf.spec.namespaceSelector)
            && (!has(self.spec.namespaceSelector) || self.spec.namespaceSelector ==
            oldSelf.spec.namespaceSelector) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')
        - fieldPath: .spec.allNamespaces
          message: cannot be changed; create a new job
          rule: has(self.spec.allNamespaces) == has(oldSelf.spec.allNamespaces) &&
            (!has(self.spec.allNamespaces) || self.spec.allNamespaces == oldSelf.spec.allNamespaces)
            || has(self.status) && has(self.status.conditions) && self.status.conditions.exists(it,
            has(it.reason) && it.reason == 'InvalidSpec')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: clusterephemeraljobresults.ejob.dev
spec:
  group: ejob.dev
  names:
    kind: ClusterEphemeralJobResult
    plural: clusterephemeraljobresults
    shortNames:
    - cejobresult
    - cejobresults
    singular: clusterephemeraljobresult
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.ownerReferences[0].name
      name: JOB
      type: string
    - jsonPath: .page
      name: PAGE
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One page of a job's per-pod results. Find a job's pages by the
          label ejob.dev/job-uid. Only the operator writes them, and they are deleted
          with the job.
        properties:
          journal:
            description: The operator's own notes, from which it carries on after
              a restart.
            properties:
              awaitUntil:
                description: When the one wait for pods that are not running yet is
                  over.
                format: date-time
                type: string
              claims:
                description: Pods that the operator may inject, in this order. A claim
                  lasts until a result or a release.
                items:
                  properties:
                    namespace:
                      description: The pod's namespace.
                      type: string
                    node:
                      description: The pod's node.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    sentAt:
                      description: When the patch was first sent. Noted for slow starters,
                        so that a restart does not reset their timeout.
                      format: date-time
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                  required:
                  - pod
                  - uid
                  type: object
                type: array
              failedStarts:
                description: How many pods in a row have failed to start.
                format: int32
                minimum: 0
                type: integer
              recipe:
                description: Which version of its recipe the job runs.
                properties:
                  captureLogs:
                    description: The recipe's captureLogs.
                    properties:
                      tailBytes:
                        description: 'How much of the end of each log to keep: 1 to
                          65536 bytes. The default is 4096.'
                        format: int32
                        maximum: 65536
                        minimum: 1
                        type: integer
                    type: object
                  containers:
                    description: The names in the recipe's template.
                    items:
                      type: string
                    type: array
                  digest:
                    description: The SHA-256 of the recipe's spec, without its description.
                    type: string
                  files:
                    description: The recipe's files.
                    properties:
                      maxBytes:
                        description: The most that is kept from one pod, such as 2Gi.
                          The default is 1Gi, and the most is 48Gi.
                        minimum: 1
                        pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                        x-kubernetes-int-or-string: true
                    type: object
                  generation:
                    description: The recipe's metadata.generation when the job started.
                    format: int64
                    type: integer
                  limits:
                    description: The recipe's ceilings. The job runs with the lower
                      of each and its own.
                    properties:
                      maxUnavailable:
                        description: The most pods that may be in flight or not Ready.
                        maximum: 2147483647
                        minimum: 1
                        pattern: ^(100|[1-9][0-9]?)%$
                        x-kubernetes-int-or-string: true
                      minReadySeconds:
                        description: The least time that a pod must stay Ready. Needs
                          readyTimeoutSeconds.
                        format: int32
                        maximum: 2147483647
                        minimum: 0
                        type: integer
                      parallelism:
                        description: The most pods that one job may have in flight
                          at once.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                      podTimeoutSeconds:
                        description: The longest that the command may run in one pod.
                        format: int64
                        minimum: 1
                        type: integer
                      readyTimeoutSeconds:
                        description: Each pod is waited for until it has stayed Ready.
                          A job may wait longer, but not give up sooner.
                        format: int64
                        minimum: 1
                        type: integer
                      replicas:
                        description: The most pods that one job may run in.
                        format: int32
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .minReadySeconds
                      message: needs readyTimeoutSeconds
                      rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
                type: object
              released:
                description: Claims given up without an injection, by pod UID. They
                  apply before this page's claims.
                items:
                  type: string
                type: array
              state:
                description: 'Open: the page is still being written. Full: the next
                  page continues it. Last: the job has no more to say.'
                enum:
                - Open
                - Full
                - Last
                type: string
              unreached:
                description: How many targets were left when the job ended.
                format: int32
                minimum: 0
                type: integer
              verdict:
                description: Why the job ends. Once there is one, nothing more is
                  injected.
                properties:
                  message:
                    description: The cause, for people.
                    type: string
                  reason:
                    description: The cause, in one word.
                    enum:
                    - Completed
                    - PodsFailed
                    - DeadlineExceeded
                    - TooManyFailures
                    - CannotStart
                    - Cancelled
                    - NoTargets
                    - InvalidSpec
                    - PodsSkipped
                    - ResultsLost
                    - RecipeChanged
                    - PolicyMissing
                    type: string
                required:
                - reason
                type: object
              writer:
                description: The operator process that wrote the page last.
                type: string
              writtenAt:
                description: When it did.
                format: date-time
                type: string
            required:
            - state
            - writer
            type: object
          page:
            description: This page's number, from 0.
            format: int32
            minimum: 0
            type: integer
          results:
            description: One record a pod. A pod is on one page only, and its record
              never changes.
            items:
              properties:
                containers:
                  description: What is known of each injected container. Absent for
                    a pod that was not entered.
                  items:
                    properties:
                      exitCode:
                        description: Absent if the container was not seen to end.
                        format: int32
                        type: integer
                      finishedAt:
                        description: When the container ended, by its node's clock.
                        format: date-time
                        type: string
                      log:
                        description: With captureLogs, the end of the container's
                          log, from the start of a line. Bytes that are not UTF-8
                          are replaced.
                        type: string
                      logError:
                        description: Why the log, or a part of it, could not be fetched.
                        type: string
                      logTruncated:
                        description: True if log is not the whole log.
                        type: boolean
                      name:
                        description: The container's name in the pod. Empty if none
                          was injected, because the target was down.
                        type: string
                      reason:
                        description: The kubelet's word for how the container ended,
                          or for why it had not started.
                        type: string
                      startedAt:
                        description: When the container started, by its node's clock.
                        format: date-time
                        type: string
                      target:
                        description: With allContainers, which of the pod's own containers
                          this is about.
                        type: string
                      terminationMessage:
                        description: What the command wrote to its terminationMessagePath.
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                files:
                  description: With spec.files, the files that the store has whole.
                    kubectl ejob files fetches them.
                  items:
                    properties:
                      bytes:
                        description: Its length.
                        format: int64
                        minimum: 0
                        type: integer
                      name:
                        description: Its path below $EJOB_FILES. Where a pod gets
                          several containers, it begins with a folder for the container.
                        type: string
                      sha256:
                        description: The SHA-256 of its content.
                        type: string
                    required:
                    - bytes
                    - name
                    - sha256
                    type: object
                  type: array
                message:
                  description: Why, for people, then the target container if the pod
                    has several, and warnings about the answer. Never the command's
                    output.
                  type: string
                namespace:
                  description: The pod's namespace.
                  type: string
                node:
                  description: The pod's node, if it had one.
                  type: string
                outcome:
                  description: Succeeded, Failed or Skipped.
                  enum:
                  - Succeeded
                  - Failed
                  - Skipped
                  type: string
                pod:
                  description: The pod's name.
                  type: string
                reason:
                  description: Why, in one word.
                  type: string
                stopped:
                  description: 'For a pod that was given up on, as at a deadline:
                    whether the command is known to have ended. If not, message says
                    why.'
                  type: boolean
                uid:
                  description: The pod's UID.
                  type: string
              required:
              - outcome
              - pod
              - reason
              - uid
              type: object
            type: array
        required:
        - journal
        - page
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobrecipes.ejob.dev
spec:
  group: ejob.dev
  names:
    kind: EphemeralJobRecipe
    plural: ephemeraljobrecipes
    shortNames:
    - ejobrecipe
    - ejobrecipes
    singular: ephemeraljobrecipe
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.job.template.ephemeralContainers[0].image
      name: IMAGE
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A command that people may run in pods on which they have no right.
          They need the verb use on it.
        properties:
          spec:
            description: What runs, which values its users may give, and the limits
              that they may not exceed.
            properties:
              description:
                description: What it answers, and with which privileges. kubectl ejob
                  recipes lists the first line.
                type: string
              job:
                description: What runs. These are the fields of the same names in
                  an EphemeralJob's spec.
                properties:
                  captureLogs:
                    description: Keeps the end of each log. Without it, the recipe's
                      users get only exit codes and termination messages.
                    properties:
                      tailBytes:
                        default: 4096
                        description: 'How much of the end of each log to keep: 1 to
                          65536 bytes. The default is 4096.'
                        format: int32
                        maximum: 65536
                        minimum: 1
                        type: integer
                    type: object
                  defaultTarget:
                    description: A container with no targetContainerName targets each
                      pod's default container, or the one that the job names.
                    type: boolean
                  files:
                    description: Keeps what the command leaves in the folder $EJOB_FILES.
                      Whoever may use the recipe may download those files.
                    properties:
                      maxBytes:
                        description: The most that is kept from one pod, such as 2Gi.
                          The default is 1Gi, and the most is 48Gi.
                        minimum: 1
                        pattern: ^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$
                        x-kubernetes-int-or-string: true
                    type: object
                  inherit:
                    description: What to take from each pod's target container.
                    items:
                      enum:
                      - User
                      - VolumeMounts
                      - Process
                      - Env
                      - SecurityContext
                      type: string
                    maxItems: 5
                    type: array
                    x-kubernetes-list-type: set
                  template:
                    description: The containers. Each gets every parameter as an environment
                      variable, and a suffix to its name.
                    properties:
                      ephemeralContainers:
                        description: 1 to 16 containers, added to each pod together.
                          A pod has succeeded when all of them have exited with 0.
                        items:
                          properties:
                            args:
                              description: Arguments that follow the command or the
                                image's entrypoint.
                              items:
                                type: string
                              type: array
                            command:
                              description: The program and its first arguments, in
                                place of the image's entrypoint. No shell is involved
                                unless you name one. Exit code 0 is success.
                              items:
                                type: string
                              type: array
                            env:
                              description: Environment variables, as in any pod's
                                container. The operator adds KRUISE_EJOB_ID, the job's
                                UID.
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      fileKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          volumeName:
                                            type: string
                                        required:
                                        - key
                                        - path
                                        - volumeName
                                        type: object
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              maxItems: 1000
                              type: array
                            envFrom:
                              description: ConfigMaps and Secrets whose keys become
                                environment variables.
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - name
                                    type: object
                                type: object
                              type: array
                            image:
                              description: The image to run. Its pull counts towards
                                startTimeoutSeconds.
                              pattern: ^\S+$
                              type: string
                            imagePullPolicy:
                              description: Always, IfNotPresent or Never. The default
                                is Always for the tag latest or no tag, else IfNotPresent.
                              enum:
                              - Always
                              - IfNotPresent
                              - Never
                              type: string
                            lifecycle:
                              description: Not allowed for an ephemeral container.
                              maxProperties: 0
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            livenessProbe:
                              description: Not allowed for an ephemeral container.
                              maxProperties: 0
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            name:
                              description: The container's name in each pod. An ephemeral
                                container is never removed, so a pod that already
                                has one of this name is skipped (NameTaken).
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            ports:
                              description: Not allowed for an ephemeral container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            readinessProbe:
                              description: Not allowed for an ephemeral container.
                              maxProperties: 0
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            resizePolicy:
                              description: Not allowed for an ephemeral container.
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                            resources:
                              default: {}
                              description: 'Must be empty: an ephemeral container
                                uses what the pod already has.'
                              maxProperties: 0
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            securityContext:
                              description: The user, capabilities and other privileges.
                                Pod Security admission judges them for each pod.
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              description: Not allowed for an ephemeral container.
                              maxProperties: 0
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            stdin:
                              description: Keep standard input open, for kubectl attach.
                              type: boolean
                            stdinOnce:
                              description: Close standard input when the first attached
                                client leaves.
                              type: boolean
                            targetContainerName:
                              description: 'A container or init container of the pod
                                whose processes this one sees. With inherit: [Process]
                                its files are under $TARGET_ROOT. The job enters a
                                pod only while that container runs, and skips pods
                                that do not have it.'
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            terminationMessagePath:
                              description: The file whose content is kept with the
                                result, up to 4096 bytes. The default is /dev/termination-log.
                              type: string
                            terminationMessagePolicy:
                              description: File, or FallbackToLogsOnError to keep
                                the end of the log when the command fails and wrote
                                no message.
                              enum:
                              - File
                              - FallbackToLogsOnError
                              type: string
                            tty:
                              description: Give the container a terminal.
                              type: boolean
                            volumeDevices:
                              description: Block volumes of the pod to attach.
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                            volumeMounts:
                              description: Volumes of the pod to mount. A pod that
                                lacks one refuses the container. subPath is not allowed.
                              items:
                                properties:
                                  bindMountOptions:
                                    items:
                                      type: string
                                    type: array
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              maxItems: 1000
                              type: array
                            workingDir:
                              description: The directory to start in, in place of
                                the image's.
                              type: string
                          required:
                          - image
                          - name
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .ports
                            message: not allowed for an ephemeral container
                            optionalOldSelf: true
                            rule: oldSelf.hasValue() || !has(self.ports) || size(self.ports)
                              == 0
                          - fieldPath: .resizePolicy
                            message: not allowed for an ephemeral container
                            optionalOldSelf: true
                            rule: oldSelf.hasValue() || !has(self.resizePolicy) ||
                              size(self.resizePolicy) == 0
                          - fieldPath: .env
                            message: KRUISE_EJOB_ID is set by the operator
                            optionalOldSelf: true
                            rule: oldSelf.hasValue() || !has(self.env) || self.env.all(it,
                              it.name != 'KRUISE_EJOB_ID')
                          - fieldPath: .volumeMounts
                            message: subPath is not allowed for an ephemeral container
                            optionalOldSelf: true
                            rule: oldSelf.hasValue() || !has(self.volumeMounts) ||
                              self.volumeMounts.all(it, (!has(it.subPath) || it.subPath
                              == '') && (!has(it.subPathExpr) || it.subPathExpr ==
                              ''))
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    required:
                    - ephemeralContainers
                    type: object
                  volumesOnly:
                    description: The command gets its target's volumes, read-only,
                      and not its processes, so the target may be down.
                    type: boolean
                required:
                - template
                type: object
              limits:
                description: Ceilings for a job's fields of the same names, and their
                  defaults.
                properties:
                  maxUnavailable:
                    description: The most pods that may be in flight or not Ready.
                    maximum: 2147483647
                    minimum: 1
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                  minReadySeconds:
                    description: The least time that a pod must stay Ready. Needs
                      readyTimeoutSeconds.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  parallelism:
                    description: The most pods that one job may have in flight at
                      once.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  podTimeoutSeconds:
                    description: The longest that the command may run in one pod.
                    format: int64
                    minimum: 1
                    type: integer
                  readyTimeoutSeconds:
                    description: Each pod is waited for until it has stayed Ready.
                      A job may wait longer, but not give up sooner.
                    format: int64
                    minimum: 1
                    type: integer
                  replicas:
                    description: The most pods that one job may run in.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .minReadySeconds
                  message: needs readyTimeoutSeconds
                  rule: '!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)'
              parameters:
                description: The values that a job may give, 32 at most.
                items:
                  properties:
                    default:
                      description: The value if a job gives none. Without it the parameter
                        is required.
                      type: string
                    description:
                      description: What it is for.
                      type: string
                    name:
                      description: 'The name of the environment variable that brings
                        the value: capitals, digits and underscores.'
                      maxLength: 63
                      pattern: ^[A-Z][A-Z0-9_]*$
                      type: string
                    pattern:
                      description: A regular expression in RE2's syntax that must
                        match the whole value. Whatever it says, a value has 1024
                        bytes at most, no control character, and no dash at its start.
                      maxLength: 1024
                      type: string
                  required:
                  - name
                  - pattern
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              selector:
                description: The only pods that it may enter. The default is any.
                properties:
                  matchExpressions:
                    description: Further requirements, all of which must be met.
                    items:
                      properties:
                        key:
                          description: The label's name.
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also
                            matches where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: In and NotIn need values; Exists and DoesNotExist take
                        none
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(it, (it.operator in ['In',
                        'NotIn']) == (has(it.values) && size(it.values) > 0))
                  matchLabels:
                    additionalProperties:
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, each with exactly this
                      value.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key is not a valid label name, so no pod could match
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
            required:
            - job
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobdownloads.ejob.dev
spec:
  group: ejob.dev
  names:
    kind: EphemeralJobDownload
    plural: ephemeraljobdownloads
    shortNames:
    - ejobdownload
    singular: ephemeraljobdownload
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.user
      name: USER
      type: string
    - jsonPath: .spec.namespace
      name: NAMESPACE
      type: string
    - jsonPath: .spec.job
      name: JOB
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A request to download a job's files. kubectl ejob files makes
          one. It lasts a minute, and the operator then deletes it.
        properties:
          spec:
            description: Which job's files are asked for, and by whom. Cannot be changed.
            properties:
              job:
                description: The job's name.
                maxLength: 253
                pattern: ^[a-z0-9][-a-z0-9.]*$
                type: string
              jobUid:
                description: The job's UID.
                maxLength: 64
                type: string
              namespace:
                description: The job's namespace. Empty for a ClusterEphemeralJob.
                maxLength: 63
                pattern: ^[-a-z0-9]*$
                type: string
              recipe:
                description: The recipe that the job names. Empty if it names none.
                maxLength: 253
                type: string
              secretSha256:
                description: The SHA-256 of the secret that each request for a file
                  presents.
                maxLength: 64
                pattern: ^[0-9a-f]{64}$
                type: string
              user:
                description: The name of the user who creates this object.
                maxLength: 1024
                type: string
            required:
            - job
            - jobUid
            - namespace
            - recipe
            - secretSha256
            - user
            type: object
            x-kubernetes-validations:
            - message: cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: ejob
  name: ephemeraljobtriggers.ejob.dev
spec:
  group: ejob.dev
  names:
    kind: EphemeralJobTrigger
    plural: ephemeraljobtriggers
    shortNames:
    - ejobtrigger
    - ejobtriggers
    singular: ephemeraljobtrigger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: READY
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: REASON
      type: string
    - jsonPath: .spec.recipe.name
      name: RECIPE
      type: string
    - jsonPath: .status.fired
      name: FIRED
      type: integer
    - jsonPath: .status.held
      name: HELD
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: MESSAGE
      priority: 1
      type: string
    - jsonPath: .metadata.annotations.ejob\.dev/author
      name: AUTHOR
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Runs a recipe in a pod as soon as that pod goes bad, within limits.
          Each firing is an EphemeralJob. It needs the annotation ejob.dev/author,
          with your user name.
        properties:
          spec:
            description: Which pods to watch, for what, and which recipe to run in
              one that goes bad.
            properties:
              healthyPods:
                description: Ask this many Ready pods of the selector too, for comparison.
                  The default is 0.
                format: int32
                maximum: 5
                minimum: 0
                type: integer
              limits:
                description: How often it may fire. The operator may have tighter
                  limits, which the condition Ready then names.
                properties:
                  cooldownSeconds:
                    description: After it has fired for a pod, it does not for that
                      pod again within this time. The default is 600.
                    format: int32
                    maximum: 604800
                    minimum: 0
                    type: integer
                  perHour:
                    description: The most firings in any 60 minutes. The default is
                      10.
                    format: int32
                    maximum: 300
                    minimum: 1
                    type: integer
                  perPod:
                    description: The most jobs in one pod, as the sick one or as a
                      healthy one, in the pod's whole life. The default is 3.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                type: object
              recipe:
                description: What to run, as in a job. Without a target, a recipe
                  that has defaultTarget runs in the container that failed.
                properties:
                  name:
                    description: The name of an EphemeralJobRecipe. The job's author
                      needs the verb use on it.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  parameters:
                    additionalProperties:
                      maxLength: 1024
                      type: string
                    description: Values for the recipe's parameters. Each reaches
                      the container as an environment variable, exactly as it is here.
                    maxProperties: 32
                    type: object
                  target:
                    description: The container to target in place of each pod's default
                      one. Only for a recipe that has defaultTarget.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              selector:
                description: Picks pods by label. It cannot be empty.
                properties:
                  matchExpressions:
                    description: Further requirements, all of which must be met.
                    items:
                      properties:
                        key:
                          description: The label's name.
                          pattern: ^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist. NotIn also
                            matches where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-validations:
                    - message: In and NotIn need values; Exists and DoesNotExist take
                        none
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(it, (it.operator in ['In',
                        'NotIn']) == (has(it.values) && size(it.values) > 0))
                  matchLabels:
                    additionalProperties:
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, each with exactly this
                      value.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key is not a valid label name, so no pod could match
                      optionalOldSelf: true
                      rule: oldSelf.hasValue() || self.all(key, key.matches('^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              suspend:
                description: Fire nothing. What happens meanwhile is held back, and
                  does not fire later.
                type: boolean
              ttlSecondsAfterFinished:
                description: For its jobs. The default is 604800, a week.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              when:
                description: The causes to fire for. Any one of them is enough.
                properties:
                  alert:
                    description: Alertmanager sends a firing alert whose labels namespace
                      and pod name the pod.
                    properties:
                      name:
                        description: The alert's label alertname.
                        maxLength: 200
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  livenessFailing:
                    description: A liveness probe has failed, so the kubelet counts
                      towards a restart. This comes from events, which can be lost.
                    type: object
                  notReady:
                    description: A pod that has been Ready no longer is.
                    properties:
                      forSeconds:
                        description: For how long. The default is 5.
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                    type: object
                  restarted:
                    description: A container has ended, and is or will be restarted.
                    properties:
                      reasons:
                        description: OOMKilled, Error or Completed. The default is
                          any. OOMKilled includes exit code 137 under a memory limit,
                          which is all that some runtimes report.
                        items:
                          enum:
                          - OOMKilled
                          - Error
                          - Completed
                          type: string
                        maxItems: 3
                        type: array
                    type: object
                type: object
            required:
            - recipe
            - selector
            - when
            type: object
            x-kubernetes-validations:
            - fieldPath: .selector
              message: cannot be empty
              rule: has(self.selector.matchLabels) && size(self.selector.matchLabels)
                > 0 || has(self.selector.matchExpressions) && size(self.selector.matchExpressions)
                > 0
            - fieldPath: .when
              message: 'needs notReady, livenessFailing, restarted or alert. Write
                one that has no options as notReady: {}'
              rule: has(self.when.notReady) || has(self.when.livenessFailing) || has(self.when.restarted)
                || has(self.when.alert)
          status:
            description: What the trigger has done. Its limits are counted from this,
              so do not edit it.
            properties:
              conditions:
                description: Ready is false while the trigger could not fire, and
                  says why.
                items:
                  properties:
                    lastProbeTime:
                      description: Written by OpenKruise only.
                      format: date-time
                      type: string
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                type: array
              fired:
                description: How often it has fired.
                format: int64
                type: integer
              firings:
                description: 'The latest firings, newest first: ten, or all those
                  of the last hour.'
                items:
                  properties:
                    cause:
                      description: NotReady, LivenessFailing, Restarted or Alert.
                      type: string
                    job:
                      description: The name of the job.
                      type: string
                    message:
                      description: The cause, for people, or why there is no job.
                      type: string
                    outcome:
                      description: Pending, Created, Refused, or Lost if the job could
                        not be found afterwards.
                      type: string
                    pod:
                      description: The pod that had gone bad.
                      type: string
                    time:
                      description: When it fired.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - job
                  - message
                  - outcome
                  - pod
                  - time
                  type: object
                type: array
              held:
                description: How many causes it has held back.
                format: int64
                type: integer
              heldBack:
                description: The causes that were held back, by the reason.
                items:
                  properties:
                    count:
                      description: How many causes were held back for it.
                      format: int64
                      type: integer
                    lastPod:
                      description: The pod of the latest.
                      type: string
                    lastTime:
                      description: When that was.
                      format: date-time
                      type: string
                    reason:
                      description: Cooldown, PerPod, PerHour, Suspended, OwnJob, PodGone,
                        CannotEnter, NotRunning or StatusFull.
                      type: string
                  type: object
                type: array
              judged:
                description: The causes that have fired or been held back, so that
                  none does again.
                items:
                  properties:
                    causes:
                      description: A digest of each.
                      type: string
                    time:
                      description: When these causes began.
                      format: date-time
                      type: string
                  required:
                  - causes
                  - time
                  type: object
                type: array
              judgedBefore:
                description: A cause from before this time fires nothing, since judged
                  no longer goes back that far.
                format: date-time
                type: string
              observedGeneration:
                description: The metadata.generation that this status answers to.
                format: int64
                type: integer
              pods:
                description: The pods that its jobs have asked, for as long as they
                  exist.
                items:
                  properties:
                    cooldownFrom:
                      description: When its cooldown began.
                      format: date-time
                      type: string
                    jobs:
                      description: How many jobs have asked it.
                      format: int32
                      minimum: 0
                      type: integer
                    lastJobUid:
                      description: The UID of the latest, if that is known.
                      type: string
                    name:
                      description: The pod's name.
                      type: string
                    uid:
                      description: The pod's UID.
                      type: string
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a trigger's name has at most 63 characters, since it is a label
            of its jobs
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "ejob-system:ejob"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames:
      - ephemeraljobs.apps.kruise.io
      - ephemeraljobresults.ejob.dev
      - clusterephemeraljobs.ejob.dev
      - clusterephemeraljobresults.ejob.dev
      - ephemeraljobrecipes.ejob.dev
    verbs: [get]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    verbs: [get, list]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    verbs: [watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [ephemeraljobs.apps.kruise.io, ephemeraljobtriggers.ejob.dev]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [ephemeraljobs.apps.kruise.io]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps.kruise.io]
    resources: [ephemeraljobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [apps.kruise.io]
    resources: [ephemeraljobs/status]
    verbs: [patch]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobresults]
    verbs: [get, list, create, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobtriggers]
    verbs: [get, list, watch]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobtriggers/status]
    verbs: [patch]
  - apiGroups: [apps.kruise.io]
    resources: [ephemeraljobs]
    verbs: [create]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    verbs: [use]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs/status]
    verbs: [patch]
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobresults]
    verbs: [get, list, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ejob-runner
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [apps.kruise.io]
    resources: [ephemeraljobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobresults, ephemeraljobtriggers]
    verbs: [get, list, watch]
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobrecipes]
    verbs: [use]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
---
# The cluster kinds and namespaces take a ClusterRoleBinding, of this role and of the one above.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ejob-cluster-runner
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobresults]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ejob-viewer
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [apps.kruise.io]
    resources: [ephemeraljobs]
    verbs: [get, list, watch]
  - apiGroups: [ejob.dev]
    resources: [clusterephemeraljobs, ephemeraljobtriggers]
    verbs: [get, list, watch]
---
# It is of use only beside a role that can create jobs and use the trigger's recipe.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ejob-trigger-editor
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [ejob.dev]
    resources: [ephemeraljobtriggers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "ejob-system:ejob"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "ejob-system:ejob"
subjects:
  - kind: ServiceAccount
    name: "ejob"
    namespace: "ejob-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ejob-lease
  namespace: "ejob-system"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["ejob"]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ejob-lease
  namespace: "ejob-system"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: ejob-lease
subjects:
  - kind: ServiceAccount
    name: "ejob"
    namespace: "ejob-system"
---
apiVersion: v1
kind: Service
metadata:
  name: ejob-metrics
  namespace: "ejob-system"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
spec:
  # Each replica is scraped by itself.
  clusterIP: None
  selector:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "ejob"
  namespace: "ejob-system"
  labels:
    app.kubernetes.io/name: "ejob"
    app.kubernetes.io/instance: "ejob"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "ejob"
      app.kubernetes.io/instance: "ejob"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: ejob
        app.kubernetes.io/name: ejob
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: "ejob"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: "ejob"
                    app.kubernetes.io/instance: "ejob"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "ejob-operator:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - --leader-elect
            - --lease-name=ejob
            - --listen=:8080
            - --api-group=apps.kruise.io
            - --log-level=info
            - --log-format=text
            - --trigger-min-cooldown=10
            - --trigger-max-per-pod=10
            - --trigger-max-per-hour=60
          ports:
            - name: metrics
              containerPort: 8080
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
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
