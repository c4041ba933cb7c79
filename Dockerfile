# Untested: no container engine has built or run this. docs/installing.md explains the flags.
#
#   docker build -t probekit .
#   docker run --rm -it --pid=host --cgroupns=host --security-opt apparmor=unconfined \
#       --cap-add BPF --cap-add PERFMON --cap-add SYS_PTRACE --cap-add CHECKPOINT_RESTORE \
#       --cap-add SYS_NICE --cap-add SYS_ADMIN probekit httpsnoop -p PID

FROM debian:13-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make deb

FROM debian:13-slim
COPY --from=build /src/build/dist/probekit_*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/probekit_*.deb \
	&& rm -rf /tmp/probekit_*.deb /var/lib/apt/lists/*
CMD ["httpsnoop", "--check"]
