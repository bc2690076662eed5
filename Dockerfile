# Two images, both with an init and a user that is not root:
#   docker build --target minimal .   the program alone: the webhook, and hooks reached by URL
#   docker build .                    adds OpenTofu and git, for Workspaces
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim
ARG TOFU_IMAGE=ghcr.io/opentofu/opentofu:1.11.5-minimal

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY scripts/lib.sh scripts/setup scripts/
RUN scripts/setup build package
COPY . .
RUN cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Release \
 && cmake --build build \
 && cpack -G DEB --config build/CPackConfig.cmake -B /packages

# The .deb alone, for scripts/package.
FROM scratch AS packages
COPY --from=build /packages/*.deb /

FROM ${BASE_IMAGE} AS minimal
# The package names the libraries that the program needs.
RUN --mount=type=bind,from=build,source=/packages,target=/packages \
    apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates tini /packages/*.deb \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 65532 shardfleet \
 && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-log-init shardfleet
USER 65532:65532
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/bin/shardfleet"]

FROM ${TOFU_IMAGE} AS opentofu

FROM minimal AS tofu
USER 0
RUN apt-get update \
 && apt-get install -y --no-install-recommends git openssh-client \
 && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY --from=opentofu /usr/local/bin/tofu /usr/local/bin/tofu
USER 65532:65532
