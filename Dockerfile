# The operator is linked statically, so the image has no shell and no libc. The certificates are for a store of files.
ARG BUILDER_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=scratch

FROM ${BUILDER_IMAGE} AS builder
# release or dev
ARG PROFILE=release
WORKDIR /src
COPY . .
RUN deploy/build-static "${PROFILE}" /out ejob-operator

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="ejob-operator" \
      org.opencontainers.image.description="Runs a container inside many running pods and keeps each pod's result" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=builder /out/ejob-operator /usr/local/bin/ejob-operator
COPY --from=builder /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# By number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/ejob-operator"]
