apiVersion: v2
name: ejob
description: Runs a container inside many running pods, keeps each pod's result, and deletes finished things on time
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [operator, ephemeral-containers, ttl]
