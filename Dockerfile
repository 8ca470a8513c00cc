# Both bases are arguments, so that they can come from a mirror or be pinned by digest.
ARG BUILD_IMAGE=docker.io/library/node:24-slim
ARG RUNTIME_IMAGE=gcr.io/distroless/nodejs24-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY src src
# A release gives the name under which it publishes this image, as the default for `kubereach inject --image`.
ARG KUBEREACH_RELEASE_IMAGE=
# Distroless has no /usr/bin/env, so the command names Node by its path there.
RUN node scripts/build.js \
  && rm dist/*.v8-* \
  && mkdir -p /out/opt /out/usr/local/bin \
  && mv dist /out/opt/kubereach \
  && sed -i '1s|.*|#!/nodejs/bin/node|' /out/opt/kubereach/kubereach.cjs \
  && ln -s /opt/kubereach/kubereach.cjs /out/usr/local/bin/kubereach \
  && chmod -R a+rX /out

FROM ${RUNTIME_IMAGE}
COPY --from=build /out/ /
# V8's code cache must come from the very Node that will use it.
USER 0
RUN ["/nodejs/bin/node", "-e", "require('/opt/kubereach/kubereach.cjs').precompile()"]
ENV PATH=/usr/local/bin:/usr/bin:/bin
# A number, so that the kubelet can verify runAsNonRoot. Any other uid works too.
USER 65532:65532
WORKDIR /
EXPOSE 9740
ENTRYPOINT ["/usr/local/bin/kubereach"]
CMD ["check"]
