# From the repository's root: docker build -f deploy/Dockerfile -t sayso .
FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --profile dist --locked

FROM debian:bookworm-slim
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/sayso
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/target/dist/sayso /usr/local/bin/
USER 10001:10001
ENV SAYSO_STATE_DIR=/var/lib/sayso/state
ENTRYPOINT ["sayso"]
CMD ["serve"]
