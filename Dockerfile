# The one image, for tests and releases. BASE needs Node and a shell; see docs/install.md.
ARG BASE=node:24-alpine

FROM ${BASE} AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
# A build without a network mounts node_modules.
RUN [ -d node_modules ] || npm ci --ignore-scripts --no-audit --no-fund
COPY LICENSE tsconfig.json ./
COPY scripts scripts
COPY src src
# "optional" leaves out the SDKs for ECR, ACR and Google's registries.
ARG OMIT=
RUN node scripts/build.js && node scripts/stage.js /opt/lockstep ${OMIT}

FROM ${BASE}
# Each entry is a program and the Alpine package that has it. On another base, bring the programs.
RUN set -eu; \
    tools='tini:tini git:git ssh:openssh-client ssh-keygen:openssh-keygen gpg:gnupg kustomize:kustomize helm:helm'; \
    lacking() { for tool in $tools; do command -v "${tool%:*}" >/dev/null || echo "${tool#*:}"; done; }; \
    if [ -n "$(lacking)" ] && command -v apk >/dev/null; then apk add --no-cache $(lacking); fi; \
    if [ -n "$(lacking)" ]; then echo 'The base image lacks:' $(lacking) >&2; exit 1; fi; \
    git version | awk -F '[ .]' '$3 * 1000 + $4 < 2038 { print "git 2.38 or later is needed"; exit 1 }'; \
    echo 'lockstep:x:65532:65532:Lockstep:/home/lockstep:/bin/sh' >>/etc/passwd; \
    echo 'lockstep:x:65532:' >>/etc/group; \
    mkdir -p /home/lockstep /usr/local/bin; \
    ln -s /opt/lockstep/dist/bin.js /usr/local/bin/lockstep
COPY --from=build /opt/lockstep /opt/lockstep

# Only /tmp must be writable.
ENV HOME=/home/lockstep LOCKSTEP_CACHE_DIR=/tmp/cache
USER 65532:65532
RUN lockstep --version

# git leaves orphans when a request fails, and Node does not reap them. So set `args` in a pod, never `command`.
ENTRYPOINT ["tini", "--", "lockstep"]
CMD ["--help"]
